# The paper's settings: BERT-base on FewRel 1.0, 5-way 1-shot.
# raps train --config fewrel
# Its other settings: --set episodes.ways=10 and --set episodes.shots=5, each with an --out of its own.
task: raps
seed: 42
encoder: { model: google-bert/bert-base-uncased, max_length: 128 }
data:
  train: fewrel:train_wiki.json
  validation: fewrel:val_wiki.json
  relations: fewrel:pid2name.json
episodes: { ways: 5, shots: 1, queries: 1 }
model: { prototype: attention, fusion: uas }
training: { steps: 30000, batch_size: 4, learning_rate: 1e-5, warmup_steps: 300 }
evaluation: { every: 1000, episodes: 4000 }
