"""Loads a `humset export` folder in the `adapters` library, and compares its probabilities with `humset predict`'s."""

import argparse
import json
import sys
from pathlib import Path
from typing import NamedTuple

import torch
from adapters import AdapterSetup, AutoAdapterModel
from adapters.composition import Fuse
from safetensors.torch import load_file
from transformers import AutoTokenizer, PreTrainedModel

TOLERANCE = 1e-4

Probabilities = dict[str, dict[str, float]]  # By category, then by label.


class Route(NamedTuple):
    """What answers for one category."""

    adapters: Fuse | str
    head: str


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("export", type=Path, help="the folder that `humset export` wrote")
    parser.add_argument("--encoder", required=True, help="a hub id or a folder")
    parser.add_argument("--input", required=True, type=Path, help="the rows, as JSON lines")
    parser.add_argument("--predictions", required=True, type=Path, help="what `humset predict` printed for them")
    parser.add_argument("--text", default="excerpt", help="the column that holds the text (default: %(default)s)")
    parser.add_argument("--max-length", default=100, type=int, help="longer rows are skipped (default: %(default)s)")
    return parser.parse_args()


def read_rows(path: Path) -> list[dict]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines if line.strip()]


def load_fusion(model: PreTrainedModel, folder: Path) -> Fuse:
    model.load_adapter_fusion(str(folder), set_active=True, use_safetensors=True)
    return model.active_adapters


def load_export(model: PreTrainedModel, export: Path) -> dict[str, Route]:
    """Loads every part into the model, and gives each category's route."""
    adapters = {path.name: model.load_adapter(str(path), use_safetensors=True) for path in export.glob("adapters/*/")}
    fusions = {path.name: load_fusion(model, path) for path in export.glob("fusions/*/")}
    heads = {path.name: model.load_head(str(path), use_safetensors=True)[1] for path in export.glob("heads/*/")}
    setups = dict.fromkeys(heads, fusions["multi"]) if "multi" in fusions else fusions or adapters
    return {category: Route(setups[category], head) for category, head in heads.items()}


def check_weight_names(model: PreTrainedModel, encoder_names: set[str], export: Path) -> None:
    """The library passes in silence over weights that it misses or cannot place."""
    wanted = model.state_dict().keys() - encoder_names
    found = {name for path in export.glob("*/*/*.safetensors") for name in load_file(path)}
    if wanted != found:
        sys.exit(f"{export} lacks the weights {sorted(wanted - found)} and has the unused {sorted(found - wanted)}.")


@torch.inference_mode()
def predict(model: PreTrainedModel, route: Route, ids: list[int]) -> dict[str, float]:
    with AdapterSetup(route.adapters):
        values = model(torch.tensor([ids]), head=route.head).logits[0].sigmoid().tolist()
    return {label: values[index] for index, label in model.get_labels_dict(route.head).items()}


def differences(expected: Probabilities, actual: Probabilities) -> list[float]:
    wanted, found = ({(name, label) for name in side for label in side[name]} for side in (expected, actual))
    if wanted != found:
        sys.exit(f"These labels are in only one of the export and the predictions: {sorted(wanted ^ found)}.")
    return [abs(expected[category][label] - actual[category][label]) for category, label in wanted]


def main() -> None:
    arguments = parse_arguments()
    rows, predictions = read_rows(arguments.input), read_rows(arguments.predictions)
    if len(rows) != len(predictions):
        sys.exit(f"{arguments.input} has {len(rows)} rows, but {arguments.predictions} has {len(predictions)}.")

    tokenizer = AutoTokenizer.from_pretrained(arguments.encoder)
    sequences = [tokenizer(row[arguments.text]).input_ids for row in rows]
    fitting = [
        (ids, line) for ids, line in zip(sequences, predictions, strict=True) if len(ids) <= arguments.max_length
    ]
    if not fitting:
        sys.exit(f"No row of {arguments.input} fits in {arguments.max_length} tokens.")

    model = AutoAdapterModel.from_pretrained(arguments.encoder)
    encoder_names = set(model.state_dict())
    routes = load_export(model, arguments.export)
    check_weight_names(model, encoder_names, arguments.export)
    model.eval()

    gaps = []
    for ids, line in fitting:
        expected = {category: predict(model, route, ids) for category, route in routes.items()}
        gaps += differences(expected, line["probabilities"])
    largest = torch.tensor(gaps).max().item()  # Unlike Python's max, this keeps a NaN.
    print(f"Rows compared: {len(fitting)} of {len(rows)}. Largest difference: {largest:.2e}.")
    sys.exit(0 if largest <= TOLERANCE else 1)


if __name__ == "__main__":
    main()
