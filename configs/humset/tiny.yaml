# The example, cut to a few steps: checks an installation in seconds. It should end with a mean macro F1 above 0.6.
# humset fuse --heads multi --config tiny
extends: example
training: { epochs: 10 }
fusion: { training: { epochs: 4 } }
