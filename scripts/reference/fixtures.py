"""What the fixture scripts share. They compute in float64 from float32 weights, and store float32."""

import json
import random
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor
from transformers import PretrainedConfig

from scripts.reference.batches import Ids

FIXTURES = Path(__file__).parents[2] / "test" / "fixtures"
FIRST_WORD_ID = 5

# One parameter of each kind, for fixtures that have no need of every gradient.
SAMPLED_PARAMETERS = (
    "embeddings.word_embeddings.weight",
    "encoder.layer.0.attention.self.query.weight",
    "encoder.layer.0.output.LayerNorm.weight",
    "encoder.layer.1.output.dense.bias",
)


def write_json(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, separators=(",", ":"), ensure_ascii=False, allow_nan=False) + "\n", "utf-8")


def write_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    """Stores float32; a scalar gets the shape [1]."""
    path.parent.mkdir(parents=True, exist_ok=True)
    stored = {name: torch.atleast_1d(value.detach()).float().contiguous() for name, value in tensors.items()}
    save_file(stored, path, metadata={"format": "pt"})


def gradients(loss: Tensor, parameters: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Fails if the loss does not depend on one of the parameters."""
    values = torch.autograd.grad(loss, list(parameters.values()))
    return {f"grad.{name}": value for name, value in zip(parameters, values, strict=True)}


@torch.no_grad()
def randomise(parameters: Mapping[str, Tensor]) -> None:
    """Leaves nothing at 0 or 1, where a forgotten bias or scale would go unseen, and keeps attention uneven."""
    for name, value in parameters.items():
        value.normal_(mean=1.0 if name.lower().endswith("norm.weight") else 0.0, std=0.2)


def random_sequence(rng: random.Random, config: PretrainedConfig, length: int) -> Ids:
    words = [rng.randrange(FIRST_WORD_ID, config.vocab_size) for _ in range(length - 2)]
    first, last = (2, 3) if config.bos_token_id is None else (config.bos_token_id, config.eos_token_id)
    return [first, *words, last]
