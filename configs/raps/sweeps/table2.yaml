# Sweep: the paper's Table 2 with BERT, beside Proto-BERT.
# raps sweep --config table2
base: fewrel
grid:
  method:
    raps: {}
    proto-bert: { model.prototype: mean, model.fusion: none }
  episodes.ways: [5, 10]
  episodes.shots: [1, 5]
  seed: [1, 2, 3]
