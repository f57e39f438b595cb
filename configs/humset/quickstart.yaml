# A small multilingual pretrained encoder on the packaged examples: a 470 MB download and a few minutes.
# humset fuse --heads multi --config quickstart
extends: example
encoder: { model: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2, init: pretrained }
training: { epochs: 6, learning_rate: 3e-3 }
adapters: { reduction: 16 }
fusion: { training: { epochs: 3, learning_rate: 2e-4 } }
evaluation: { every: 24 }
