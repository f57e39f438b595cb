# Sweep: the paper's Table 5, the ablations. Query attention does nothing at one shot, so five are run too.
# raps sweep --config table5
base: fewrel
grid:
  method:
    raps: {}
    without-qia: { model.prototype: mean }
    without-apf: { model.fusion: sum }
    without-both: { model.prototype: mean, model.fusion: sum }
  episodes.ways: [5, 10]
  episodes.shots: [1, 5]
  seed: [1, 2, 3]
