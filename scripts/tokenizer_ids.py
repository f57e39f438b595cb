"""Print the Rust tokenizers library's ids, for test/pretrained/tokenizer.test.ts.

Usage: tokenizer_ids.py FOLDER INPUT

FOLDER holds tokenizer.json, or an uncased BERT's vocab.txt. INPUT is a JSON file, {"texts": [...], "words": [...]}.
The output has the same shape, with a list of ids for each string, and the ids that frame a text as "frame".
"""

import json
import sys
from pathlib import Path

from tokenizers import BertWordPieceTokenizer, Tokenizer, pre_tokenizers


def load(folder: Path) -> Tokenizer:
    if not (folder / "tokenizer.json").exists():
        return Tokenizer.from_str(BertWordPieceTokenizer(str(folder / "vocab.txt")).to_str())
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


def main() -> None:
    tokenizer = load(Path(sys.argv[1]))
    strings = json.loads(Path(sys.argv[2]).read_text(encoding="utf-8"))
    texts = tokenizer.encode_batch(strings["texts"], add_special_tokens=False)
    if isinstance(tokenizer.pre_tokenizer, pre_tokenizers.ByteLevel):
        tokenizer.pre_tokenizer.add_prefix_space = True
    words = tokenizer.encode_batch(
        [[word] for word in strings["words"]], is_pretokenized=True, add_special_tokens=False
    )
    ids = {"texts": [text.ids for text in texts], "words": [word.ids for word in words]}
    print(json.dumps(ids | {"frame": tokenizer.encode("").ids}))


if __name__ == "__main__":
    main()
