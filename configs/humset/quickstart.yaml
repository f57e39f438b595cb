# A small multilingual pretrained encoder on the packaged examples: a 470 MB download and a few minutes.
# humset fuse --heads multi --config quickstart
task: humset
encoder: { model: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2, max_length: 64 }
data:
  train: ../../examples/humset/train.jsonl
  validation: ../../examples/humset/validation.jsonl
  test: ../../examples/humset/test.jsonl
  categories: [sectors, pillars_1d, pillars_2d, subpillars_1d, subpillars_2d]
training: { epochs: 6, batch_size: 16, learning_rate: 3e-3 }
adapters: { reduction: 16 }
fusion: { training: { epochs: 3, learning_rate: 2e-4 } }
evaluation: { every: 24 }
