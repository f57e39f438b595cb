# Sweep: the paper's Table 3, FewRel 2.0, with CP weights.
# raps sweep --config table3-cp --set encoder.weights=PATH/TO/CP
base: fewrel2
set: { encoder.weights: PATH/TO/CP, training.learning_rate: 5e-6 }
grid:
  episodes.ways: [5, 10]
  episodes.shots: [1, 5]
  seed: [1, 2, 3]
