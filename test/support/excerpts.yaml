# A few steps on the example excerpts, which have languages, documents and long rows, with an encoder that has dropout.
extends: quickstart
encoder: { model: ../../examples/tiny-encoder, init: random }
training: { epochs: 1, learning_rate: 1e-2 }
adapters: { reduction: 2 }
fusion: { training: { epochs: 1, learning_rate: 1e-3 } }
evaluation: { every: 36 }
