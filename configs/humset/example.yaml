# What `humset fuse` runs by default: a tiny encoder with random weights on the packaged examples, offline.
# humset fuse --heads single
task: humset
encoder: { model: ../../examples/tiny-encoder, init: random, max_length: 64 }
data:
  train: ../../examples/humset/train.jsonl
  validation: ../../examples/humset/validation.jsonl
  test: ../../examples/humset/test.jsonl
  categories: [sectors, pillars_1d, pillars_2d, subpillars_1d, subpillars_2d]
training: { epochs: 10, batch_size: 16, learning_rate: 1e-2 }
adapters: { reduction: 2 }
fusion: { training: { epochs: 3, learning_rate: 1e-3 } }
evaluation: { every: 36 }
