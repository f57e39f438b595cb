"""RAPS from the paper's equations. E episodes, N ways, K shots, Q queries; D is twice the encoder's width."""

from typing import NamedTuple, TypedDict

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from scripts.reference.batches import Ids, pad


class Marked(TypedDict):
    ids: Ids
    head: int
    tail: int


class Episode(TypedDict):
    support: list[list[Marked]]
    queries: list[Marked]
    relations: list[Ids]
    labels: list[int]


class Vectors(NamedTuple):
    support: Tensor  # [E, N, K, D]
    queries: Tensor  # [E, Q, D]
    relations: Tensor  # [E, N, D]


def instances_of(episodes: list[Episode]) -> list[Marked]:
    """Every support instance, then every query."""
    support = [instance for episode in episodes for shots in episode["support"] for instance in shots]
    return support + [query for episode in episodes for query in episode["queries"]]


def relations_of(episodes: list[Episode]) -> list[Ids]:
    return [ids for episode in episodes for ids in episode["relations"]]


def by_episode(episodes: list[Episode], instances: Tensor, relations: Tensor) -> Vectors:
    """Regroups vectors that are in the order of `instances_of` and `relations_of`."""
    count, ways, shots = len(episodes), len(episodes[0]["support"]), len(episodes[0]["support"][0])
    support, queries = instances.tensor_split([count * ways * shots])
    return Vectors(
        support.unflatten(0, (count, ways, shots)),
        queries.unflatten(0, (count, -1)),
        relations.unflatten(0, (count, ways)),
    )


def instance_vectors(encoder: PreTrainedModel, instances: list[Marked], length: int | None = None) -> Tensor:
    """The states of the two start markers, side by side."""
    inputs = pad([instance["ids"] for instance in instances], encoder.config.pad_token_id, length, encoder.device)
    markers = torch.tensor([[instance["head"], instance["tail"]] for instance in instances], device=encoder.device)
    rows = torch.arange(len(instances), device=encoder.device)[:, None]
    return encoder(**inputs).last_hidden_state[rows, markers].flatten(1)


def relation_vectors(encoder: PreTrainedModel, relations: list[Ids], length: int | None = None) -> Tensor:
    """The first token's state beside the mean over real tokens."""
    inputs = pad(relations, encoder.config.pad_token_id, length, encoder.device)
    hidden = encoder(**inputs).last_hidden_state
    real = inputs["attention_mask"][..., None]
    return torch.cat([hidden[:, 0], (hidden * real).sum(1) / real.sum(1)], dim=1)


def attention_prototypes(support: Tensor, queries: Tensor) -> Tensor:
    """Equations 2 and 3. PyTorch gives the norm a zero subgradient at zero."""
    distances = torch.linalg.vector_norm(support[:, :, :, None] - queries[:, None, None], dim=-1)  # [E, N, K, Q]
    weights = torch.softmax(-distances.mean(-1), dim=-1)
    return (weights[..., None] * support).sum(2)


class Raps(nn.Module):
    """Everything after the encoder. `weights` holds the fusion's w1 and w2, as far as its kind has them."""

    def __init__(self, prototype: str, kind: str, weights: dict[str, Tensor]) -> None:
        super().__init__()
        self.prototype = prototype
        self.kind = kind
        self.fusion = nn.ParameterDict(weights)

    def forward(self, vectors: Vectors) -> Tensor:
        """Logits, [E, Q, N]."""
        support, queries, relations = vectors
        prototypes = attention_prototypes(support, queries) if self.prototype == "attention" else support.mean(2)
        if self.kind == "none":
            return -(queries[:, :, None] - prototypes[:, None]).square().sum(-1)
        return queries @ self.fuse(prototypes, relations).mT

    def fuse(self, p: Tensor, r: Tensor) -> Tensor:
        """Equation 4 and its variants."""
        w = self.fusion
        match self.kind:
            case "uas":
                return w["w1"] * p + w["w2"] * r
            case "cas":
                return w["w1"] * p + (1 - w["w1"]) * r
            case "uam":
                return p @ w["w1"].T + r @ w["w2"].T
            case "cam":
                return p @ w["w1"].T + r - r @ w["w1"].T
            case "sum":
                return p + r
        raise ValueError(f"Unknown fusion: {self.kind}")


def mean_loss(logits: Tensor, episodes: list[Episode]) -> Tensor:
    labels = torch.tensor([episode["labels"] for episode in episodes], device=logits.device)
    return nn.functional.cross_entropy(logits.flatten(0, 1), labels.flatten())
