# Sweep: five shots with and without query attention, at a size for a CPU.
# raps sweep --config small-5-shot
base: small
set: { episodes.shots: 5, training.batch_size: 1 }
grid:
  seed: [1, 2, 3]
  method:
    raps: {}
    without-qia: { model.prototype: mean }
