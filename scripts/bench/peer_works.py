"""What the peer times. Each work takes one batch, and ends by reading its result back from the device."""

from collections.abc import Callable
from typing import Any, TypedDict

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from scripts.bench.peer_models import Job, adapter_model, baseline_model, fusion_model, plain_encoder
from scripts.bench.peer_padding import Padding, Rows, in_input_order
from scripts.reference import raps
from scripts.reference.batches import Ids, pad
from scripts.reference.optimisers import decay_groups
from scripts.reference.raps import Episode, Raps

PREDICT_BATCH_SIZE = 32

Work = Callable[[Any], object]


class TextBatch(TypedDict):
    sequences: list[Ids]


class LabelledBatch(TextBatch):
    targets: list[list[int]]


class Optimiser:
    """Clipping, where the product's defaults clip, then fused AdamW."""

    def __init__(self, model: PreTrainedModel, *others: nn.Module, clip_norm: float) -> None:
        parameters = nn.ModuleList([model, *others]).named_parameters()
        self.trained = {name: value for name, value in parameters if value.requires_grad}
        self.adamw = torch.optim.AdamW(decay_groups(self.trained, 0.01), lr=1e-5, fused=True)
        self.clip_norm = clip_norm
        # By default every backward pass builds a gradient for the whole vocabulary (768 MB for XLM-R), which would
        # handicap slices. So each adds its few rows to one lasting buffer.
        self.words = model.get_input_embeddings()
        if self.words.weight.requires_grad:
            self.words.sparse = True
            self.words.weight.grad = torch.zeros_like(self.words.weight)

    def step(self) -> None:
        if self.clip_norm:
            nn.utils.clip_grad_norm_(self.trained.values(), self.clip_norm, foreach=True)
        self.adamw.step()
        for value in self.trained.values():
            value.grad = value.grad.zero_() if value is self.words.weight else None


def raps_head(job: Job) -> Raps:
    return Raps("attention", "uas", {"w1": torch.tensor([0.5]), "w2": torch.tensor([0.5])}).to(job["device"])


def encode(encoder: PreTrainedModel, episodes: list[Episode], padding: Padding) -> raps.Vectors:
    instances, relations = raps.instances_of(episodes), raps.relations_of(episodes)
    instance_vectors = in_input_order(
        padding.passes([instance["ids"] for instance in instances]),
        lambda rows: raps.instance_vectors(encoder, [instances[row] for row in rows], padding.length),
    )
    relation_vectors = in_input_order(
        padding.passes(relations),
        lambda rows: raps.relation_vectors(encoder, [relations[row] for row in rows], padding.length),
    )
    return raps.by_episode(episodes, instance_vectors, relation_vectors)


def raps_step(job: Job, padding: Padding) -> Work:
    encoder, head = plain_encoder(job).train(), raps_head(job)
    optimiser = Optimiser(encoder, head, clip_norm=10.0)

    def step(episodes: list[Episode]) -> float:
        loss = raps.mean_loss(head(encode(encoder, episodes, padding)), episodes)
        loss.backward()
        optimiser.step()
        return loss.item()

    return step


def raps_eval(job: Job, padding: Padding) -> Work:
    encoder, head = plain_encoder(job).eval(), raps_head(job)

    @torch.inference_mode()
    def answers(episodes: list[Episode]) -> list[list[int]]:
        """Each episode's sentences are encoded afresh, as in the released code."""
        return torch.cat([head(encode(encoder, [episode], padding)).argmax(-1) for episode in episodes]).tolist()

    return answers


def padded_rows(model: PreTrainedModel, batch: TextBatch, rows: Rows, padding: Padding) -> dict[str, Tensor]:
    return pad([batch["sequences"][row] for row in rows], model.config.pad_token_id, padding.length, model.device)


def classifier_step(
    model: PreTrainedModel, padding: Padding, penalty: Callable[[], Tensor] | None = None, clip_norm: float = 1.0
) -> Work:
    optimiser = Optimiser(model.train(), clip_norm=clip_norm)

    def backward(loss: Tensor) -> Tensor:
        loss.backward()
        return loss.detach()

    def step(batch: LabelledBatch) -> float:
        """Each slice runs backward at once, so only one slice's activations are alive at a time."""
        targets = torch.tensor(batch["targets"], dtype=torch.float32, device=model.device)
        loss = backward(penalty()) if penalty else 0
        for rows in padding.passes(batch["sequences"]):
            mean = model(**padded_rows(model, batch, rows, padding), labels=targets[rows]).loss
            loss += backward(mean * len(rows) / len(targets))
        optimiser.step()
        return loss.item()

    return step


def fusion_step(job: Job, padding: Padding) -> Work:
    model = fusion_model(job, head_count=1)
    return classifier_step(model, padding, model.base_model.get_fusion_regularization_loss)


def predict(job: Job, padding: Padding) -> Work:
    model = fusion_model(job, head_count=len(job["label_counts"])).eval()

    # The library also keeps the checkpoint's language-model head, as "default".
    heads = [head for name, head in model.heads.items() if name != "default"]

    def all_heads(inputs: dict[str, Tensor]) -> Tensor:
        encoded = model.base_model(**inputs)
        return torch.cat([head(encoded, return_dict=True).logits for head in heads], dim=1)

    @torch.inference_mode()
    def probabilities(batch: TextBatch) -> list[list[float]]:
        passes = padding.chunks(batch["sequences"], PREDICT_BATCH_SIZE)
        logits = in_input_order(passes, lambda rows: all_heads(padded_rows(model, batch, rows, padding)))
        return logits.sigmoid().tolist()

    return probabilities


WORKS: dict[str, Callable[[Job, Padding], Work]] = {
    "raps-step": raps_step,
    "raps-eval": raps_eval,
    "baseline-step": lambda job, padding: classifier_step(baseline_model(job), padding, clip_norm=0),
    "adapter-step": lambda job, padding: classifier_step(adapter_model(job), padding),
    "fusion-step": fusion_step,
    "predict": predict,
}
