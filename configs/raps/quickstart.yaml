# A small pretrained encoder on the packaged examples: a 90 MB download and about a minute.
# raps train --config quickstart
extends: tiny
encoder: { model: sentence-transformers/all-MiniLM-L6-v2, init: pretrained }
training: { steps: 100, learning_rate: 1e-5 }
evaluation: { every: 25, episodes: 500 }
