# The article's comparison on HumSet 1.0.0 with XLM-R base.
# humset train --config xlm-roberta --set method=baseline
# humset fuse --heads single --config xlm-roberta
# humset fuse --heads multi --config xlm-roberta
task: humset
seed: 42
encoder: { model: FacebookAI/xlm-roberta-base, max_length: 100 }
data:
  train: humset:train.jsonl
  validation: humset:validation.jsonl
  test: humset:test.jsonl
  text: excerpt
  categories: [sectors, pillars_1d, pillars_2d, subpillars_1d, subpillars_2d]
method: adapters
# Without a learning_rate here, the baseline takes 2e-5 and the adapters 3e-4.
training: { epochs: 3, batch_size: 32 }
adapters: { architecture: pfeiffer, reduction: 16 }
fusion: { training: { epochs: 2, learning_rate: 5e-5 } }
