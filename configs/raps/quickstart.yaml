# The recommended model on the packaged examples: a 90 MB download and under a minute.
# raps train --config quickstart
extends: recommended
data:
  train: ../../examples/relations/train.json
  validation: ../../examples/relations/validation.json
  relations: ../../examples/relations/relations.json
model: { made_up_relations: 6 }
training: { steps: 40, learning_rate: 2e-4 }
evaluation: { every: 40, episodes: 500 }
