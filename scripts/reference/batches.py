"""Token ids to padded model inputs."""

import torch
from torch import Tensor

Ids = list[int]


def pad(
    sequences: list[Ids], pad_id: int, length: int | None = None, device: torch.device | str = "cpu"
) -> dict[str, Tensor]:
    """Pads on the right, to `length` or else to the longest sequence."""
    width = length or max(map(len, sequences))
    input_ids = [ids + [pad_id] * (width - len(ids)) for ids in sequences]
    attention_mask = [[1] * len(ids) + [0] * (width - len(ids)) for ids in sequences]
    return {
        "input_ids": torch.tensor(input_ids, device=device),
        "attention_mask": torch.tensor(attention_mask, device=device),
    }
