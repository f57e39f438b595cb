# The paper's method at a size for a CPU: three layers and 300 steps. PubMed's relations are the test set.
# raps train --config small
extends: fewrel
encoder: { model: sentence-transformers/paraphrase-MiniLM-L3-v2 }
data: { test: "fewrel:val_pubmed.json" }
training: { steps: 300, learning_rate: 5e-5, warmup_steps: 30 }
evaluation: { every: 100, episodes: 2000, sentences: 100 }
