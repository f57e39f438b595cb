# Sweep: the paper's Table 4, the four ways to fuse prototypes with relation texts.
# raps sweep --config table4
base: fewrel
grid:
  model.fusion: [uas, cas, uam, cam]
  episodes.ways: [5, 10]
  episodes.shots: [1, 5]
  seed: [1, 2, 3]
