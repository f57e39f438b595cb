"""Write the tiny encoder's vocab.txt and config.json from the example training text.

Run it again after editing the examples: python scripts/tiny_vocabulary.py

Pieces come from merging the most frequent adjacent pair, with ties broken alphabetically. The `tokenizers`
library's trainer breaks ties by hash order, so its vocabulary changes from run to run.
"""

import json
import string
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

from tokenizers.normalizers import BertNormalizer
from tokenizers.pre_tokenizers import BertPreTokenizer

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
VOCABULARY_SIZE = 2000
SPECIAL_TOKENS = ["[PAD]", "[unused0]", "[unused1]", "[unused2]", "[unused3]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
CONTINUATION = "##"
CONFIG = {
    "model_type": "bert",
    "vocab_size": VOCABULARY_SIZE,
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 64,
    "max_position_embeddings": 128,
    "type_vocab_size": 2,
    "hidden_act": "gelu",
    "layer_norm_eps": 1e-12,
    "hidden_dropout_prob": 0.1,
    "attention_probs_dropout_prob": 0.1,
    "initializer_range": 0.1,
    "pad_token_id": 0,
}

Pieces = tuple[str, ...]
Pair = tuple[str, str]


def read_example(name: str) -> str:
    return (EXAMPLES / name).read_text(encoding="utf-8")


def training_texts() -> Iterator[str]:
    for instances in json.loads(read_example("relations/train.json")).values():
        for instance in instances:
            yield " ".join(instance["tokens"])
    for name_and_description in json.loads(read_example("relations/relations.json")).values():
        yield from name_and_description
    for line in read_example("humset/train.jsonl").splitlines():
        yield json.loads(line)["excerpt"]


def count_words(texts: Iterable[str]) -> Counter[str]:
    """Count words as uncased BERT sees them: lower case, without accents, split at punctuation."""
    normalised = BertNormalizer(lowercase=True).normalize_str(" ".join(texts))
    return Counter(word for word, _ in BertPreTokenizer().pre_tokenize_str(normalised))


def character_pieces(words: Iterable[str]) -> list[str]:
    characters = sorted(set(string.ascii_lowercase + string.digits + string.punctuation).union(*words))
    return characters + [CONTINUATION + character for character in characters]


def spell(word: str) -> Pieces:
    return (word[0], *(CONTINUATION + character for character in word[1:]))


def join(pair: Pair) -> str:
    return pair[0] + pair[1].removeprefix(CONTINUATION)


def commonest_pair(spellings: dict[Pieces, int]) -> Pair:
    counts: Counter[Pair] = Counter()
    for pieces, count in spellings.items():
        for pair in pairwise(pieces):
            counts[pair] += count
    if not counts:
        raise SystemExit(f"The examples hold too few words for {VOCABULARY_SIZE} pieces: lower VOCABULARY_SIZE.")
    return min(counts, key=lambda pair: (-counts[pair], pair))


def merge(pieces: Pieces, pair: Pair) -> Pieces:
    merged = [pieces[0]]
    for piece in pieces[1:]:
        if (merged[-1], piece) == pair:
            merged[-1] = join(pair)
        else:
            merged.append(piece)
    return tuple(merged)


def learn_vocabulary(words: Counter[str]) -> list[str]:
    vocabulary = SPECIAL_TOKENS + character_pieces(words)
    spellings = {spell(word): count for word, count in words.items()}
    while len(vocabulary) < VOCABULARY_SIZE:
        pair = commonest_pair(spellings)
        spellings = {merge(pieces, pair): count for pieces, count in spellings.items()}
        if join(pair) not in vocabulary:
            vocabulary.append(join(pair))
    return vocabulary


def main() -> None:
    vocabulary = learn_vocabulary(count_words(training_texts()))
    folder = EXAMPLES / "tiny-encoder"
    (folder / "vocab.txt").write_text("\n".join(vocabulary) + "\n", encoding="utf-8")
    (folder / "config.json").write_text(json.dumps(CONFIG, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
