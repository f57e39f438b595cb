# The example, cut to a few steps: checks an installation in seconds.
# humset fuse --heads multi --config tiny
extends: example
training: { epochs: 1 }
fusion: { training: { epochs: 1 } }
