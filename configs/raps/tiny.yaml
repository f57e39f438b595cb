# A tiny encoder with random weights on the packaged examples: offline, in seconds.
# raps train --config tiny
# So few sentences teach it nothing about new relations, so it is validated on new sentences of the trained ones.
task: raps
encoder: { model: ../../examples/tiny-encoder, init: random, max_length: 64 }
data:
  train: ../../examples/relations/train.json
  validation: ../../examples/relations/seen.csv
  relations: ../../examples/relations/relations.json
episodes: { ways: 5, shots: 2 }
model: { encoder_dropout: false }
training: { steps: 100, batch_size: 2, learning_rate: 3e-3, warmup_steps: 10, bias_correction: true, clip_norm: 1 }
evaluation: { every: 50, episodes: 200 }
