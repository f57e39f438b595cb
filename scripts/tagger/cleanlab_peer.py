"""Ranks the rows that `simulate.ts review` corrupted with cleanlab, on the same probabilities.

node scripts/tagger/simulate.ts review RUN POOL | python scripts/tagger/cleanlab_peer.py
"""

import json
import sys

import numpy as np
from cleanlab.multilabel_classification.rank import get_label_quality_scores

for line in sys.stdin:
    trial = json.loads(line)
    labels = [np.flatnonzero(row).tolist() for row in trial["truth"]]
    quality = get_label_quality_scores(labels, np.array(trial["probabilities"]))
    count = len(trial["corrupted"])
    found = np.isin(np.argsort(quality)[:count], trial["corrupted"]).sum()
    print(f"{trial['name']}: of {count}, review finds {trial['found']} and cleanlab {found}")
