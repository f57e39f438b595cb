"""Scores `humset predict`'s JSON Lines against the labels that its input carried, with scikit-learn.

    python scripts/tagger/accuracy.py PREDICTED.jsonl

A label that the model lacks scores 0.
"""

import json
import sys
from pathlib import Path

import numpy as np
from sklearn.metrics import precision_recall_fscore_support

with Path(sys.argv[1]).open(encoding="utf-8") as lines:
    rows = [json.loads(line) for line in lines]

figures, by_category = {}, []
for category in rows[0]["labels"]:
    labels = sorted({label for row in rows for label in row[category]})
    truth = np.array([[label in row[category] for label in labels] for row in rows])
    given = np.array([[label in row["labels"][category] for label in labels] for row in rows])
    _, _, f1, support = precision_recall_fscore_support(truth, given, average=None, zero_division=0)
    by_category.append(f1.mean())
    for index, label in enumerate(labels):
        figures[category, label] = {"rows": support[index], "given": given[:, index].sum()}

ratio = sum(own["given"] for own in figures.values()) / sum(own["rows"] for own in figures.values())
worst = max(own["given"] / own["rows"] for own in figures.values())
print(f"mean macro F1 {np.mean(by_category):.3f}; given / true {ratio:.2f}, and {worst:.1f} for the worst label")
