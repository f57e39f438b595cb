# For your own labels: one multilingual model that tags every category in one pass. `humset train FILE` uses this.
# It fits a probe to a file of up to 2,000 rows, and fine-tunes the joint model on a larger one.
# Without a file, it trains on the packaged examples. For English alone, all-MiniLM-L6-v2 has half the layers.
task: humset
encoder: { model: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2 }
data: { train: ../../examples/humset/train.jsonl }
method: auto
