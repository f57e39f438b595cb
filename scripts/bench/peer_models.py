"""The peer's models, as transformers and the `adapters` library build them."""

from typing import Any, Literal, TypedDict

from adapters import AutoAdapterModel, SeqBnConfig
from adapters.composition import Fuse
from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification, PreTrainedModel

REDUCTION = 16


class Job(TypedDict):
    work: str
    encoder: str
    random_weights: bool
    device: Literal["cpu", "cuda"]
    threads: int
    max_length: int
    label_counts: list[int]  # One a category; single-head work is on the first.
    batches: list[Any]


def load(job: Job, auto_class: type, config_changes: dict[str, object], **options: object) -> PreTrainedModel:
    config = AutoConfig.from_pretrained(job["encoder"], **config_changes)
    options |= {"attn_implementation": "sdpa", "dtype": "float32"}
    if job["random_weights"]:
        return auto_class.from_config(config, **options)
    return auto_class.from_pretrained(job["encoder"], config=config, **options)


def plain_encoder(job: Job) -> PreTrainedModel:
    return load(job, AutoModel, {}, add_pooling_layer=False).to(job["device"])


def load_tuned_layers(job: Job) -> PreTrainedModel:
    """An encoder whose embeddings are frozen."""
    encoder = plain_encoder(job)
    encoder.embeddings.requires_grad_(False)
    return encoder


def baseline_model(job: Job) -> PreTrainedModel:
    changes = {"num_labels": job["label_counts"][0], "problem_type": "multi_label_classification"}
    return load(job, AutoModelForSequenceClassification, changes).to(job["device"])


def with_adapters(job: Job, adapter_count: int, head_count: int) -> tuple[PreTrainedModel, list[str]]:
    """An encoder with Pfeiffer adapters and heads for the first categories, and the adapters' names."""
    model = load(job, AutoAdapterModel, {})
    names = [f"category{index}" for index in range(adapter_count)]
    for name in names:
        model.add_adapter(name, SeqBnConfig(reduction_factor=REDUCTION))
    for index in range(head_count):
        model.add_classification_head(names[index], num_labels=job["label_counts"][index], multilabel=True)
    return model, names


def adapter_model(job: Job) -> PreTrainedModel:
    model, names = with_adapters(job, adapter_count=1, head_count=1)
    model.train_adapter(names[0])
    return model.to(job["device"])


def fusion_model(job: Job, head_count: int) -> PreTrainedModel:
    model, names = with_adapters(job, len(job["label_counts"]), head_count)
    model.add_adapter_fusion(Fuse(*names), "dynamic")
    model.train_adapter_fusion(Fuse(*names))
    return model.to(job["device"])
