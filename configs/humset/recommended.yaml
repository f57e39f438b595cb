# For your own labels: one multilingual model that tags every category in one pass.
# humset train --config recommended --set data.train=FILE --set data.text=COLUMN
# Without a file, it trains on the packaged examples. For English alone, all-MiniLM-L6-v2 has half the layers.
task: humset
encoder: { model: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2 }
data: { train: ../../examples/humset/train.jsonl }
method: joint
