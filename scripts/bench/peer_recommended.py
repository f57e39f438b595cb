"""The training steps of the two recommended models. A batch of their jobs is the steps of a short run."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from scripts.bench.peer_models import Job, load_tuned_layers
from scripts.bench.peer_padding import Padding, Rows, in_input_order
from scripts.bench.peer_works import LabelledBatch, Optimiser, Work, padded_rows

VECTOR_LENGTH = 20**0.5


def joint_steps(job: Job, padding: Padding) -> Work:
    encoder = load_tuned_layers(job).train()
    # Each label's query, then each label's output.
    head = nn.Linear(encoder.config.hidden_size, 2 * sum(job["label_counts"]), device=job["device"])
    optimiser = Optimiser(encoder, head, clip_norm=1)

    def step(batch: LabelledBatch) -> None:
        targets = torch.tensor(batch["targets"], dtype=torch.float32, device=encoder.device)
        for rows in padding.passes(batch["sequences"]):
            inputs = padded_rows(encoder, batch, rows, padding)
            scores, outputs = head(functional.dropout(encoder(**inputs).last_hidden_state, 0.1)).chunk(2, -1)
            attention = scores.masked_fill(inputs["attention_mask"][..., None] == 0, -torch.inf).softmax(1)
            loss = functional.binary_cross_entropy_with_logits((attention * outputs).sum(1), targets[rows])
            (loss * len(rows) / len(targets)).backward()
        optimiser.step()

    return lambda steps: [step(batch) for batch in steps]


def pair_steps(job: Job, padding: Padding) -> Work:
    # The recommended model has no dropout in its encoder.
    encoder = load_tuned_layers(job).eval()
    optimiser = Optimiser(encoder, clip_norm=1)

    def encode(texts: list[dict[str, Any]], rows: Rows) -> Tensor:
        inputs = padded_rows(encoder, {"sequences": [text["ids"] for text in texts]}, rows, padding)
        states = encoder(**inputs).last_hidden_state
        pooling = torch.zeros(len(rows), 2, states.shape[1])
        for index, row in enumerate(rows):
            for half, positions in enumerate(texts[row]["halves"]):
                pooling[index, half, positions] = 1 / len(positions)
        return VECTOR_LENGTH * functional.normalize((pooling.to(states) @ states).flatten(1))

    def step(batch: dict[str, Any]) -> None:
        texts = batch["texts"]
        vectors = in_input_order(padding.passes([text["ids"] for text in texts]), lambda rows: encode(texts, rows))
        pair_loss(vectors, batch["loss"]).backward()
        optimiser.step()

    return lambda steps: [step(batch) for batch in steps]


def pair_loss(vectors: Tensor, arrays: dict[str, Any]) -> Tensor:
    """The loss of src/models/raps/pair-loss.ts, from the arrays that it collates."""

    def read(array: dict[str, list]) -> Tensor:
        return torch.tensor(array["values"], device=vectors.device).reshape(array["shape"])

    views, ways, _, shots = arrays["rows"]["padding"]["shape"]
    support, queries, relations = (vectors[read(arrays["rows"][name])] for name in ("support", "queries", "relations"))
    prototypes = (support.view(views, ways, shots, -1).mean(2) + relations.view(views, ways, -1)) / 2
    pairs = queries.unflatten(0, (views, -1))
    reversed_pairs = pairs.roll(pairs.shape[-1] // 2, -1)
    scores = [-torch.cdist(own, prototypes).square() / 2 for own in (pairs, reversed_pairs)]
    by_query, by_relation = torch.cat(scores, 2).log_softmax(2), torch.cat(scores, 1).mT.log_softmax(2)
    return -(read(arrays["targets"]) * by_query).sum() - (read(arrays["queryTargets"]) * by_relation).sum()


WORKS = {"joint-steps": joint_steps, "pair-steps": pair_steps}
