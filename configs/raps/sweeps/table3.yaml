# Sweep: the paper's Table 3, FewRel 2.0, with BERT.
# raps sweep --config table3
base: fewrel2
grid:
  episodes.ways: [5, 10]
  episodes.shots: [1, 5]
  seed: [1, 2, 3]
