"""The peer for inference: ONNX Runtime with its default settings, on length-sorted batches.

The graph is transformers' encoder, from peer_onnx_export.py. The heads are random, and do no more work than ours.
"""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

BATCH_SIZE = 32

Ids = list[int]
Row = dict[str, Any]


class Encoder:
    def __init__(self, graph: str, tokenizer: str, max_length: int) -> None:
        self.session = onnxruntime.InferenceSession(graph)
        self.tokenizer = Tokenizer.from_file(tokenizer)
        self.max_length = max_length

    def pool(self, sequences: list[Ids], read: Callable[[int, np.ndarray], np.ndarray]) -> np.ndarray:
        """A vector for each sequence, which `read` makes from its number and its states."""
        order = sorted(range(len(sequences)), key=lambda row: -len(sequences[row]))
        vectors = {}
        for start in range(0, len(order), BATCH_SIZE):
            rows = order[start : start + BATCH_SIZE]
            ids, mask = np.zeros((2, len(rows), len(sequences[rows[0]])), dtype=np.int64)
            for place, row in enumerate(rows):
                ids[place, : len(sequences[row])] = sequences[row]
                mask[place, : len(sequences[row])] = 1
            (states,) = self.session.run(None, {"input_ids": ids, "attention_mask": mask})
            for place, row in enumerate(rows):
                vectors[row] = read(row, states[place, : len(sequences[row])])
        return np.stack([vectors[row] for row in range(len(sequences))])


def tag(encoder: Encoder, rows: list[Row], label_count: int) -> np.ndarray:
    """As in the product, a long text is read in passages that overlap by a quarter."""
    encoder.tokenizer.enable_truncation(encoder.max_length, stride=(encoder.max_length - 2) // 4)
    texts = [[text, *text.overflowing] for text in encoder.tokenizer.encode_batch([row["text"] for row in rows])]
    vectors = encoder.pool([passage.ids for own in texts for passage in own], lambda _, states: states.mean(axis=0))
    logits = vectors @ np.random.default_rng(0).standard_normal((vectors.shape[1], label_count), dtype=np.float32)
    starts = np.cumsum([0, *map(len, texts[:-1])])
    return 1 / (1 + np.exp(-np.maximum.reduceat(logits, starts)))


def encode_pairs(encoder: Encoder, rows: list[Row]) -> np.ndarray:
    """The mean states of the two entities, which are put in brackets."""
    sentences, spans = [], []
    for row in rows:
        words = list(row["tokens"])
        own = [(row[role][2][0][0], row[role][2][0][-1]) for role in ("h", "t")]
        for first, last in own:
            words[first] = f"[ {words[first]}"
            words[last] = f"{words[last]} ]"
        sentences.append(words)
        spans.append(own)
    encoder.tokenizer.enable_truncation(encoder.max_length)
    encodings = encoder.tokenizer.encode_batch(sentences, is_pretokenized=True)

    def read(row: int, states: np.ndarray) -> np.ndarray:
        def locate(word: int) -> tuple[int, int]:
            return encodings[row].word_to_tokens(word) or (0, len(states))

        return np.concatenate([states[locate(first)[0] : locate(last)[1]].mean(axis=0) for first, last in spans[row]])

    return encoder.pool([encoding.ids for encoding in encodings], read)


def classify(encoder: Encoder, rows: list[Row], way_count: int) -> np.ndarray:
    vectors = encode_pairs(encoder, rows)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    odds = np.exp(vectors @ vectors[:way_count].T)
    return odds / odds.sum(axis=1, keepdims=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", choices=["humset", "raps"])
    parser.add_argument("command", choices=["predict", "eval"])
    for name in ("graph", "tokenizer", "input"):
        parser.add_argument(f"--{name}", required=True)
    for name in ("max-length", "outputs"):
        parser.add_argument(f"--{name}", required=True, type=int)
    arguments = parser.parse_args()

    encoder = Encoder(arguments.graph, arguments.tokenizer, arguments.max_length)
    rows = [json.loads(line) for line in Path(arguments.input).read_text("utf-8").splitlines()]
    probabilities = {"humset": tag, "raps": classify}[arguments.program](encoder, rows, arguments.outputs)
    # Validation is given nothing to do but the passes through the model.
    if arguments.command == "predict":
        for row, own in zip(rows, probabilities.tolist(), strict=True):
            print(json.dumps({**row, "probabilities": own}))


if __name__ == "__main__":
    main()
