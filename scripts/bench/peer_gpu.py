"""The GPU check's PyTorch side: a training step in three ways.

published: float32, padded to the fixed length.
today: bfloat16 autocast, padded to the batch's longest.
best: that, with torch.compile and the whole step in one CUDA graph, on the batch of median length.

All have SDPA and fused AdamW. Batches are on the card beforehand, and no loss is read, so PyTorch never waits for the
host. Prints `ready` once it has compiled. Then, after a line on stdin, prints {mode: {milliseconds, peak_bytes}}.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from scripts.bench.peer_models import Job, adapter_model, baseline_model, fusion_model, plain_encoder
from scripts.bench.peer_works import raps_head
from scripts.reference import raps
from scripts.reference.batches import pad
from scripts.reference.optimisers import decay_groups

ROUNDS = 3
# Batches of a fixed length all cost the same, so a few are enough.
FIXED_BATCHES = 4

Batch = dict[str, Tensor]
Steps = list[Callable[[], object]]


class Learner(NamedTuple):
    model: nn.Module
    collate: Callable[[Any, int | None], Batch]
    loss: Callable[[Batch], Tensor]
    clip_norm: float


def raps_learner(job: Job) -> Learner:
    encoder, head = plain_encoder(job), raps_head(job)
    first = job["batches"][0]
    sentences = len(raps.instances_of(first))

    def collate(episodes: list[raps.Episode], length: int | None) -> Batch:
        """Sentences and relation texts share one pass, which halves the kernel launches."""
        instances = raps.instances_of(episodes)
        sequences = [instance["ids"] for instance in instances] + raps.relations_of(episodes)
        return pad(sequences, encoder.config.pad_token_id, length, job["device"]) | {
            "markers": torch.tensor([[each["head"], each["tail"]] for each in instances], device=job["device"]),
            "labels": torch.tensor([episode["labels"] for episode in episodes], device=job["device"]),
        }

    def loss(batch: Batch) -> Tensor:
        hidden = encoder(input_ids=batch["input_ids"], attention_mask=batch["attention_mask"]).last_hidden_state
        real = batch["attention_mask"].flatten(1)[sentences:, :, None]
        instances = hidden[:sentences].gather(1, batch["markers"][..., None].expand(-1, -1, hidden.shape[-1]))
        relations = torch.cat([hidden[sentences:, 0], (hidden[sentences:] * real).sum(1) / real.sum(1)], dim=1)
        logits = head(raps.by_episode(first, instances.flatten(1), relations))
        return nn.functional.cross_entropy(logits.flatten(0, 1), batch["labels"].flatten())

    return Learner(nn.ModuleList([encoder, head]), collate, loss, clip_norm=10)


def tagger_learner(job: Job) -> Learner:
    is_fusion = job["work"] == "fusion-step"
    builders = {"baseline-step": baseline_model, "adapter-step": adapter_model}
    model = fusion_model(job, head_count=1) if is_fusion else builders[job["work"]](job)

    def collate(rows: dict[str, Any], length: int | None) -> Batch:
        labels = torch.tensor(rows["targets"], dtype=torch.float32, device=job["device"])
        return pad(rows["sequences"], model.config.pad_token_id, length, job["device"]) | {"labels": labels}

    def loss(batch: Batch) -> Tensor:
        mean = model(**batch).loss
        return mean + model.base_model.get_fusion_regularization_loss() if is_fusion else mean

    return Learner(model, collate, loss, clip_norm=0 if job["work"] == "baseline-step" else 1)


def build_steps(job: Job, mode: str) -> Steps:
    model, collate, loss, clip_norm = (raps_learner if job["work"] == "raps-step" else tagger_learner)(job)
    trained = {name: value for name, value in model.train().named_parameters() if value.requires_grad}
    adamw = torch.optim.AdamW(decay_groups(trained, 0.01), lr=1e-5, fused=True, capturable=mode == "best")
    length, count = (job["max_length"], FIXED_BATCHES) if mode == "published" else (None, None)
    batches = [collate(batch, length) for batch in job["batches"][:count]]

    def mixed_loss(batch: Batch) -> Tensor:
        with torch.autocast(job["device"], torch.bfloat16, enabled=mode != "published", cache_enabled=mode != "best"):
            return loss(batch)

    forward = torch.compile(mixed_loss) if mode == "best" else mixed_loss

    def step(batch: Batch) -> None:
        adamw.zero_grad()
        forward(batch).backward()
        if clip_norm:
            nn.utils.clip_grad_norm_(trained.values(), clip_norm, foreach=True)
        adamw.step()

    if mode != "best":
        return [lambda batch=batch: step(batch) for batch in batches]
    batch = sorted(batches, key=lambda each: each["input_ids"].shape[1])[len(batches) // 2]
    # With a third axis transformers takes the mask as it is, where it would otherwise read it on the host.
    batch["attention_mask"] = batch["attention_mask"][:, None]
    return [capture(lambda: step(batch))] * len(batches)


def capture(step: Callable[[], None]) -> Callable[[], object]:
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        step()
    # The graph holds only addresses, so the step must outlive it.
    return lambda: (graph.replay(), step)


def time_steps(steps: Steps) -> float:
    """The mean milliseconds a step, in the median round after one to warm up."""
    rounds = []
    for _ in range(1 + ROUNDS):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for step in steps:
            step()
        torch.cuda.synchronize()
        rounds.append(1000 * (time.perf_counter() - start) / len(steps))
    return statistics.median(rounds[1:])


def main() -> None:
    job: Job = json.loads(Path(sys.argv[1]).read_text("utf-8"))
    modes = sys.argv[2:]
    results: dict[str, dict[str, object]] = {mode: {} for mode in modes}
    built: dict[str, Steps] = {}

    def attempt(mode: str, work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:
            results[mode]["error"] = str(error).strip().split("\n")[0]

    def measure(mode: str) -> None:
        milliseconds = time_steps(built.pop(mode, None) or build_steps(job, mode))
        results[mode] = {"milliseconds": milliseconds, "peak_bytes": torch.cuda.max_memory_allocated()}

    if "best" in modes:
        attempt("best", lambda: built.update(best=build_steps(job, "best")))
    torch.cuda.empty_cache()
    print("ready", flush=True)
    sys.stdin.readline()
    for mode in reversed(modes):
        if not results[mode]:
            attempt(mode, lambda mode=mode: measure(mode))
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    print(json.dumps(results), flush=True)


if __name__ == "__main__":
    main()
