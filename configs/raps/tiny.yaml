# A tiny encoder with random weights on the packaged examples: offline, in seconds.
# raps train --config tiny
task: raps
encoder: { model: ../../examples/tiny-encoder, init: random, max_length: 64 }
data:
  train: ../../examples/relations/train.json
  validation: ../../examples/relations/validation.json
  relations: ../../examples/relations/relations.json
episodes: { ways: 5, shots: 2 }
training: { steps: 100, batch_size: 2, learning_rate: 1e-3, warmup_steps: 10 }
evaluation: { every: 50, episodes: 200 }
