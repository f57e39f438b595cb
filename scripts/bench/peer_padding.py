"""How the peer cuts a batch into forward passes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from scripts.reference.batches import Ids

Rows = list[int]


@dataclass
class Padding:
    mode: Literal["fixed", "longest", "sorted"]
    max_length: int
    slice_size: int

    @property
    def length(self) -> int | None:
        """What a pass is padded to; None means its longest sequence."""
        return self.max_length if self.mode == "fixed" else None

    def chunks(self, sequences: list[Ids], size: int) -> list[Rows]:
        rows = list(range(len(sequences)))
        if self.mode == "sorted":
            rows.sort(key=lambda row: len(sequences[row]), reverse=True)
        return [rows[start : start + size] for start in range(0, len(rows), size)]

    def passes(self, sequences: list[Ids]) -> list[Rows]:
        return self.chunks(sequences, self.slice_size if self.mode == "sorted" else len(sequences))


def in_input_order(passes: list[Rows], compute: Callable[[Rows], Tensor]) -> Tensor:
    """Runs each pass, and puts the rows of the results back in place."""
    results = torch.cat([compute(rows) for rows in passes])
    return results[torch.tensor([row for rows in passes for row in rows], device=results.device).argsort()]
