import gzip
import hashlib
import json
import zipfile

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import example, given, settings
from hypothesis import strategies as st

from squad import download
from squad.config import ExampleConfig
from squad.data_folder import DataFolder
from squad.examples import Examples
from squad.glove import Glove
from squad.questions import Answer, Question, read_questions
from squad.tokens import Column, Tokenizer

TOKENIZER = Tokenizer(["the", "Bill", "bill", "café"])


def tokens_of(text):
    found, raw = TOKENIZER(tf.constant(["Before. It", text])), text.encode()
    pairs = zip(found.starts[1].numpy(), found.ends[1].numpy(), strict=True)
    return [raw[start:end].decode() for start, end in pairs], found.columns[1].numpy()


@settings(max_examples=40)
@given(st.text(st.characters(codec="utf-8"), max_size=30))
@example("\ufeff a\u200bb\n東京は、ก่อน 🙂 e\u0301")
def test_offsets_cut_out_every_letter_in_any_script(text):
    words, _ = tokens_of(text)
    assert all(words) and not any(character.isspace() for character in "".join(words))
    assert list(filter(str.isalnum, "".join(words))) == list(filter(str.isalnum, text))


def test_words_ids_and_sentences():
    words, columns = tokens_of("THE Bill's cafe\u0301 cost 1,000.5 in the U.S. now. 東京 BILL")
    assert words[:6] == ["THE", "Bill", "'s", "cafe\u0301", "cost", "1,000.5"]
    assert words[-3:] == ["東", "京", "BILL"]
    assert columns[[0, 1, 3, -1], Column.ID].tolist() == [0, 1, 3, 2]
    assert columns[:, Column.SENTENCE].tolist() == [0] * (len(words) - 3) + [1] * 3


def test_a_window_holds_every_token_that_the_answer_touches():
    context = " ".join(f"é{number}x" for number in range(30))
    questions = [
        Question(str(n), "?", context, (Answer(f"x é{n + 1}", context.index(f"x é{n + 1}x")),))
        for n in range(29)
    ]
    batch = Examples(questions, TOKENIZER, ExampleConfig(max_context_tokens=6)).batch(np.arange(29))
    hashes = tokens_of(context)[1][:, Column.WORD]
    assert set(batch.context_length) == {6} and len(set(batch.span[:, 0])) > 2
    for number, (window, (first, last)) in enumerate(zip(batch.context, batch.span, strict=True)):
        assert (
            window[first : last + 1, Column.WORD].tolist() == hashes[number : number + 2].tolist()
        )


@pytest.fixture
def prepare(squad, files, tmp_path):
    def run(questions=None, vectors=None, status=0, suffix=""):
        paths = {"train": files / "questions.json", "glove": files / "glove.txt"}
        for name, content in (("train", questions), ("glove", vectors)):
            if content is not None:
                paths[name] = tmp_path / f"{name}{suffix}"
                raw = content if isinstance(content, bytes) else json.dumps(content).encode()
                paths[name].write_bytes(raw)
        flags = [f"--{name}_file={path}" for name, path in {**paths, "dev": paths["train"]}.items()]
        return squad("prepare", *flags, f"--data_dir={tmp_path}/data", status=status)

    return run


def test_files_as_users_save_them_give_the_same_folder(prepare, files, document, tmp_path):
    def saved(text):
        return gzip.compress(f"\ufeff{text}\n\n".replace("\n", " \r\n").encode())

    vectors = "11 5\n" + (files / "glove.txt").read_text()
    prepare(saved(json.dumps(document, indent=1, ensure_ascii=False)), saved(vectors), suffix=".gz")
    assert DataFolder(tmp_path / "data").fingerprint() == DataFolder(files / "data").fingerprint()
    assert "new york" in Glove.read(tmp_path / "data").words


def test_wrong_offsets_and_unanswerable_questions_are_counted(prepare, document, tmp_path):
    first, second = (article["paragraphs"][0]["qas"] for article in document["data"][:2])
    first[0]["answers"] = [{"text": "Paris", "answer_start": 3}]
    first[1]["answers"] = [{"text": "Rome", "answer_start": 3}]
    second[0] |= {"answers": [], "is_impossible": True}
    printed = prepare(document)
    counts = {"unanswerable": 1, "wrong_offsets": 2, "answer_not_in_context": 1}
    assert json.loads(printed.out)["train"] == {"questions": 6, **counts}
    assert json.loads(printed.out)["dev"] == {"questions": 7, **counts}
    assert "2 answers are not at their answer_start" in printed.err
    assert read_questions(tmp_path / "data/train.json")[0].answers == (Answer("Paris", 27),)


def paragraph(context, *asked):
    return {"data": [{"paragraphs": [{"context": context, "qas": list(asked)}]}]}


ASKED = {"id": "a", "question": "?"}


@pytest.mark.parametrize(
    ("questions", "vectors", "message"),
    [
        (b'{"data":\n[', None, "not JSON: Expecting value: line 2"),
        (b'{\n"\xe9"', None, "line 2: not UTF-8"),
        ([], None, 'needs "data"'),
        (paragraph("c", {"id": "a"}), None, 'data[0].paragraphs[0].qas[0] needs "question"'),
        (paragraph("c", ASKED, ASKED), None, "Two questions have the id 'a'"),
        (paragraph("c" * 100_001, ASKED), None, "the limit is 100,000"),
        (paragraph("\ud83d", ASKED), None, "half of a character"),
        (paragraph("c", ASKED), None, "no question with an answer"),
        (None, b"a 1 2\nb 1\n", "line 2: 'b' has too few numbers"),
        (None, b"a 1 2\nb 1 x\n", "line 2: expected numbers"),
        (None, b"\n", "no word vectors"),
    ],
)
def test_bad_files_are_explained(prepare, tmp_path, questions, vectors, message):
    assert message in prepare(questions, vectors, status=2).err
    assert not list((tmp_path / "data").iterdir())


def test_downloads_are_checked(squad, files, tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "glove.6B.zip", "w") as archive:
        archive.write(files / "glove.txt", "glove.6B.300d.txt")
    for split in ("train", "dev"):
        (tmp_path / f"{split}-v1.1.json").write_bytes((files / "questions.json").read_bytes())
    flags = ["--dataset=squad", f"--mirror={tmp_path.as_uri()}", f"--cache_dir={tmp_path}/cache"]
    flags.append(f"--data_dir={tmp_path}/data")
    assert "its checksum is not" in squad("prepare", *flags, status=1).err
    for name, known in download.DOWNLOADS.items():
        digest = hashlib.sha256((tmp_path / known.name).read_bytes()).hexdigest()
        monkeypatch.setitem(download.DOWNLOADS, name, known._replace(checksum=f"sha256:{digest}"))
    squad("prepare", *flags)
    assert DataFolder(tmp_path / "data").fingerprint() == DataFolder(files / "data").fingerprint()


def test_held_out_articles_are_not_trained_on(files):
    train, scored = DataFolder(files / "data").split(0.25)
    assert [{q.article for q in part} for part in (train, scored)] == [{0, 1, 3}, {2}]


@pytest.mark.parametrize(
    ("system", "exact_match", "f1", "missing"),
    [
        ("bert-ensemble", 86.20624408703878, 92.19557978351145, 0),
        ("match-lstm-ensemble", 67.63481551561021, 76.75556184979695, 0),
        ("logistic-regression", 40.14191106906339, 50.98153647324461, 13),
    ],
)
def test_published_predictions_get_their_scores(squad, real_data, system, exact_match, f1, missing):
    predictions = f"--predictions_file={real_data}/squad/predictions-dev-v1.1/{system}.json"
    printed = squad("evaluate", predictions, f"--reference_file={real_data}/squad/dev-v1.1.json.gz")
    scores = json.loads(printed.out)
    assert (scores["exact_match"], scores["f1"]) == pytest.approx((exact_match, f1), abs=1e-9)
    assert scores["without_a_prediction"] == missing


def test_scores_say_what_they_left_out(squad, document, tmp_path):
    document["data"][1]["paragraphs"][0]["qas"][0] |= {"is_impossible": True}
    (tmp_path / "reference").write_text(json.dumps(document))
    (tmp_path / "predictions").write_text('{"0does": "the Paris!", "0did": "in Paris", "x": ""}')
    flags = [f"--{name}_file={tmp_path / name}" for name in ("reference", "predictions")]
    assert json.loads(squad("evaluate", *flags).out) == pytest.approx(
        {"exact_match": 100 / 7, "f1": 100 * (1 + 2 / 3) / 7, "questions": 7}
        | {"without_a_prediction": 5, "skipped_as_unanswerable": 1}
    )
