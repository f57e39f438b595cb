# Sweep: the four fusions, the plain sum and Proto-BERT, at a size for a CPU.
# raps sweep --config small-1-shot
base: small
grid:
  seed: [1, 2, 3]
  method:
    uas: {}
    cas: { model.fusion: cas }
    uam: { model.fusion: uam }
    cam: { model.fusion: cam }
    sum: { model.fusion: sum }
    proto-bert: { model.prototype: mean, model.fusion: none }
