"""The benchmark's PyTorch side (Linux only).

Prints `ready`. Then, for each batch index on stdin, does that batch of the job and prints {seconds, peak_bytes}.
"""

import argparse
import json
import re
import sys
import time
from pathlib import Path

import torch

from scripts.bench import peer_recommended
from scripts.bench.peer_models import Job
from scripts.bench.peer_padding import Padding
from scripts.bench.peer_works import WORKS, Work

CPU_SLICE_SIZE = 8
CUDA_SLICE_SIZES = (8, 16, 32, 64, 128, 256)

# OpenMP's threads spin for up to 0.2 s after their last work. That must be over before the other side is timed.
SETTLE_SECONDS = 0.25


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", type=Path, help="a JSON file: see Job in peer_models.py")
    parser.add_argument("--padding", required=True, choices=["fixed", "longest", "sorted"])
    parser.add_argument(
        "--slice-size",
        type=int,
        help=f"sequences in a sorted slice (default: {CPU_SLICE_SIZE} on a CPU; on a card, the fastest on batch 0)",
    )
    return parser.parse_args()


def seconds_for(work: Work, batch: object) -> float:
    start = time.perf_counter()
    work(batch)
    return time.perf_counter() - start


def peak_bytes(job: Job) -> int:
    if job["device"] == "cuda":
        return torch.cuda.max_memory_allocated()
    # getrusage would count the memory of the process that started this one.
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[0])


def tune_slice_size(work: Work, batch: object, padding: Padding) -> None:
    """The best size depends on the card, where trying them all takes moments."""
    seconds = {}
    for size in CUDA_SLICE_SIZES:
        padding.slice_size = size
        seconds[size] = min(seconds_for(work, batch) for _ in range(3))
    padding.slice_size = min(seconds, key=seconds.__getitem__)


def reply(line: str) -> None:
    time.sleep(SETTLE_SECONDS)
    print(line, flush=True)


def main() -> None:
    arguments = parse_arguments()
    job: Job = json.loads(arguments.job.read_text("utf-8"))
    torch.manual_seed(0)
    torch.set_num_threads(job["threads"])
    padding = Padding(arguments.padding, job["max_length"], arguments.slice_size or CPU_SLICE_SIZE)
    work = (WORKS | peer_recommended.WORKS)[job["work"]](job, padding)
    if job["device"] == "cuda" and padding.mode == "sorted" and arguments.slice_size is None:
        tune_slice_size(work, job["batches"][0], padding)
        torch.cuda.reset_peak_memory_stats()

    reply("ready")
    for line in sys.stdin:
        seconds = seconds_for(work, job["batches"][int(line)])
        reply(json.dumps({"seconds": seconds, "peak_bytes": peak_bytes(job)}))


if __name__ == "__main__":
    main()
