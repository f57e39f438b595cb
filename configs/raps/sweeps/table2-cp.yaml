# Sweep: the paper's Table 2 with CP weights.
# raps sweep --config table2-cp --set encoder.weights=PATH/TO/CP
base: fewrel-cp
grid:
  episodes.ways: [5, 10]
  episodes.shots: [1, 5]
  seed: [1, 2, 3]
