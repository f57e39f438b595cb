# Sweep: the article's comparison on both encoders, with an adapter that trains as long as adapter and fusion together.
# humset sweep --config comparison
base: xlm-roberta
grid:
  encoder.model: [FacebookAI/xlm-roberta-base, microsoft/xtremedistil-l6-h256-uncased]
  model:
    baseline: { method: baseline }
    adapter: {}
    adapter-longer: { training.epochs: 5 }
    single: { heads: single }
    multi: { heads: multi }
  seed: [1, 2, 3]
