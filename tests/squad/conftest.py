import functools
import json

import numpy as np
import pytest

from squad.__main__ import main

PEOPLE = {"Ada": "Paris", "Bo": "Zürich", "Cy": "東京", "Di": "Oslo"}
WORDS = ["lives", "in", ".", "where", "does", "live", "?", "paris", "oslo", "new york", "ada"]


def _document():
    articles = []
    for number, (name, town) in enumerate(PEOPLE.items()):
        context = f" Some say so.\n{name} lives in {town}, far away."
        answer = {"text": town, "answer_start": context.index(town)}
        asked = [
            {"id": f"{number}{form}", "question": f"Where {form} {name} live?", "answers": [answer]}
            for form in ("does", "did")
        ]
        articles.append({"paragraphs": [{"context": context, "qas": asked}]})
    return {"data": articles}


@pytest.fixture
def document():
    return _document()


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """Invented questions and vectors, and their data folder."""
    folder = tmp_path_factory.mktemp("squad")
    (folder / "questions.json").write_text(json.dumps(_document()))
    vectors = np.random.default_rng(0).normal(size=(len(WORDS), 5)).round(3)
    lines = (" ".join([word, *map(str, row)]) for word, row in zip(WORDS, vectors, strict=True))
    (folder / "glove.txt").write_text("\n".join(lines))
    flags = [f"--{split}_file={folder}/questions.json" for split in ("train", "dev")]
    assert not main(
        ["prepare", *flags, f"--glove_file={folder}/glove.txt", f"--data_dir={folder}/data"]
    )
    return folder


@pytest.fixture
def squad(cli):
    return functools.partial(cli, main=main)
