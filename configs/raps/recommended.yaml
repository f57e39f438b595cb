# For your own relations, also in raw text: RAPS that reads direction and answers "none". 9 minutes on one core.
# raps train --config recommended
# For a file of your own, add --set data.train=FILE. Some of its relations are held out for validation.
task: raps
encoder: { model: sentence-transformers/all-MiniLM-L6-v2 }
data: { train: "fewrel:train_wiki.json", relations: "fewrel:pid2name.json" }
model:
  prototype: mean
  entities: brackets
  scores: distance
  negatives: pairs
  made_up_relations: 10
  frozen_embeddings: true
  encoder_dropout: false
  description_dropout: 0.5
  starting_share: 0.35
  answers_none: true
training:
  {
    steps: 300,
    learning_rate: auto,
    warmup_steps: 0.1,
    betas: [0.9, 0.98],
    epsilon: 1e-8,
    bias_correction: true,
    clip_norm: 1,
  }
evaluation: { every: 300, episodes: 2000, sentences: 100 }
