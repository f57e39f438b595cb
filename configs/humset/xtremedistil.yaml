# The article's comparison on HumSet 1.0.0 with XtremeDistil (6 layers of width 256).
# humset fuse --heads single --config xtremedistil
extends: xlm-roberta
encoder: { model: microsoft/xtremedistil-l6-h256-uncased }
