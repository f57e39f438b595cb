# The paper's settings with CP weights, which you download from thunlp/RE-Context-or-Names.
# raps train --config fewrel-cp --set encoder.weights=PATH/TO/CP
extends: fewrel
encoder: { weights: PATH/TO/CP }
training: { learning_rate: 5e-6 }
