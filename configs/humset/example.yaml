# What `humset fuse` runs by default: a tiny encoder with random weights, on rows of keywords that it can learn. Offline.
# humset fuse --heads single
task: humset
encoder: { model: ../../examples/keyword-encoder, init: random, max_length: 64 }
data:
  train: ../../examples/humset/keywords/train.jsonl
  validation: ../../examples/humset/keywords/validation.jsonl
  test: ../../examples/humset/keywords/test.jsonl
  categories: [sectors, pillars_1d, pillars_2d, subpillars_1d, subpillars_2d]
training: { epochs: 30, batch_size: 45, learning_rate: 1e-2 }
adapters: { reduction: 2 }
fusion: { training: { epochs: 8, learning_rate: 2e-3 } }
evaluation: { every: 30 }
