"""Writes an invented parallel corpus that a small model cannot translate without attention.

A source sentence is up to 16 random words, far more than a small state can remember. Its
translation replaces each word from a fixed dictionary, and moves adjectives behind their nouns.
"""

import itertools
import random
import sys
from pathlib import Path

PAIRS = {"train": 6000, "dev": 200, "test": 200}
WORDS_A_CLASS = 30


def dictionary(generator: random.Random) -> list[tuple[str, str]]:
    def words(consonants: str) -> list[str]:
        spellings = list(map("".join, itertools.product(consonants, "aeiou", repeat=2)))
        return generator.sample(spellings, 2 * WORDS_A_CLASS)

    return list(zip(words("kptsh"), words("bdglm"), strict=True))


def write_corpus(folder: Path) -> None:
    generator = random.Random(0)
    entries = dictionary(generator)
    nouns = entries[:WORDS_A_CLASS]
    adjectives = entries[WORDS_A_CLASS:]
    folder.mkdir(parents=True, exist_ok=True)
    for split, count in PAIRS.items():
        sources = []
        targets = []
        for _ in range(count):
            phrases = [
                [*generator.sample(adjectives, generator.randint(0, 1)), noun]
                for noun in generator.sample(nouns, generator.randint(4, 8))
            ]
            sources.append(" ".join(word for phrase in phrases for word, _ in phrase))
            targets.append(" ".join(word for phrase in phrases for _, word in reversed(phrase)))
        for language, lines in (("xx", sources), ("yy", targets)):
            (folder / f"{split}.{language}").write_text("".join(f"{line}!\n" for line in lines))


if __name__ == "__main__":
    write_corpus(Path(sys.argv[1]))
