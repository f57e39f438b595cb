# For your own relations: RAPS with the changes that beat it at the same cost. 13 minutes on one core.
# raps train --config recommended
# For a file of your own, add --set data.train=FILE. Some of its relations are held out for validation.
task: raps
encoder: { model: sentence-transformers/all-MiniLM-L6-v2 }
data: { train: "fewrel:train_wiki.json", relations: "fewrel:pid2name.json" }
model:
  entities: spans
  scores: cosine
  negatives: batch
  frozen_embeddings: true
  encoder_dropout: false
  description_dropout: 0.5
  answers_none: true
training:
  {
    steps: 500,
    learning_rate: 1e-4,
    warmup_steps: 0.1,
    betas: [0.9, 0.98],
    epsilon: 1e-8,
    bias_correction: true,
    clip_norm: 1,
  }
evaluation: { every: 125, episodes: 2000, sentences: 100 }
