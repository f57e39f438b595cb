# The Proto-BERT baseline on FewRel 1.0: mean prototypes, and no relation texts.
# raps train --config proto-bert
extends: fewrel
model: { prototype: mean, fusion: none }
