"""Exports a transformers encoder for peer_onnx.py: `peer_onnx_export MODEL_FOLDER OUT.onnx`."""

import sys

import torch
from torch import Tensor, nn
from transformers import AutoModel


class HiddenStates(nn.Module):
    def __init__(self, folder: str) -> None:
        super().__init__()
        # Eager attention gives ONNX Runtime a slightly faster graph than SDPA does.
        self.encoder = AutoModel.from_pretrained(folder, attn_implementation="eager", add_pooling_layer=False)

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        return self.encoder(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state


def main() -> None:
    folder, out = sys.argv[1:]
    ids = torch.ones(2, 8, dtype=torch.int64)
    names = ["input_ids", "attention_mask"]
    torch.onnx.export(
        HiddenStates(folder).eval(),
        (ids, torch.ones_like(ids).tril(6)),
        out,
        input_names=names,
        output_names=["states"],
        dynamic_axes={name: {0: "batch", 1: "length"} for name in [*names, "states"]},
        opset_version=20,
        dynamo=False,
    )


if __name__ == "__main__":
    main()
