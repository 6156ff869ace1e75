"""Text in, the same text out: in Python, and in the graph of an export."""

import io
import sys
import unicodedata

import pytest
import sentencepiece
import tensorflow as tf
from hypothesis import example, given, settings
from hypothesis import strategies as st

from nmt_nas.errors import InputError
from nmt_nas.text import metrics, subwords
from nmt_nas.text.config import TextConfig
from nmt_nas.text.data_folder import DataFolder
from nmt_nas.text.graph_text import GraphText
from nmt_nas.text.preparation import PrepareConfig, prepare
from nmt_nas.text.tokenizer import Tokenizer
from nmt_nas.text.vocabulary import SPECIAL_TOKENS, UNKNOWN_ID, Vocabulary
from tests.paths import ROOT

INPUTS = ROOT / "tests" / "inputs"
PAIRS = [
    ("punctuation", "de", "en"),
    ("chinese", "en", "zh"),
    ("thai", "en", "th"),
    ("persian", "en", "fa"),
    ("yoruba", "en", "yo"),
]
TRAPS = ["▁", " ", "<s>", "</s>", "<unk>", "<0x41>", "<0x1F>", "\x1f", "\0", "▅", "⁇", "\ufffd"]
LINES = st.lists(st.sampled_from(TRAPS) | st.text(max_size=5), max_size=8).map("".join)


def tidy(line):
    return " ".join(unicodedata.normalize("NFC", line.replace("\ufeff", "")).split())


def prepared(folder, prefix, text, **settings):
    prepare(folder, text, PrepareConfig(str(prefix), str(prefix), **settings))
    return DataFolder.open(folder)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The traps are frequent in its training text, so that they could be learnt as pieces."""
    path = tmp_path_factory.mktemp("lossless")
    for suffix in ("de", "en"):
        traps = f"a{' '.join(TRAPS)} x▁y\n" * 20
        (path / f"t.{suffix}").write_text((INPUTS / f"punctuation.{suffix}").read_text() + traps)
    return prepared(path / "data", path / "t", TextConfig("de", "en", subword_option="spm"))


@pytest.fixture(scope="module")
def parts(folder):
    tokenizer = folder.tokenizer()
    vocabulary = folder.vocabularies()[0]
    return tokenizer, vocabulary, GraphText(tokenizer, vocabulary, vocabulary)


def decoded(graph, ids):
    return [line.decode() for line in graph.decode(ids).numpy()]


@settings(max_examples=40)
@given(lines=st.lists(LINES, min_size=1, max_size=8))
@example(lines=[*TRAPS, "▁a ▁ ▁▁b▁", "m² ½ ﬁ ，น้ำ", "e\u0301\u200c \ufeff\t𝒳"])
def test_any_text_comes_back(parts, lines):
    tokenizer, vocabulary, graph = parts
    ids = [vocabulary.encode(tokenizer.encode(line)) for line in lines]
    assert all(index >= len(SPECIAL_TOKENS) for row in ids for index in row)
    expected = list(map(tidy, lines))
    assert [tokenizer.decode(vocabulary.decode(row)) for row in ids] == expected
    assert [metrics.unsegment(" ".join(vocabulary.decode(row)), "spm") for row in ids] == expected
    found = graph.encode(tf.constant(lines))
    assert found.to_list() == ids
    assert decoded(graph, found.to_tensor(vocabulary.eos_id)) == expected


BYTES = [f"<0x{value:02X}>" for value in b"\0\n A\x80\x85\x96\xa0\xbb\xbf\xc2\xe2\xed\xef\xf0\xff"]


@settings(max_examples=25)
@given(rows=st.lists(st.lists(st.sampled_from([*BYTES, "▁", "a", "<unk>"])), min_size=1))
def test_any_output_of_a_model_is_one_line_and_the_same_in_the_graph(parts, rows):
    tokenizer, vocabulary, graph = parts
    expected = [tokenizer.decode(tokens) for tokens in rows]
    assert all(len(line.splitlines()) <= 1 for line in expected)
    ids = tf.ragged.constant(list(map(vocabulary.encode, rows)), tf.int32, ragged_rank=1)
    assert decoded(graph, ids.to_tensor(vocabulary.eos_id)) == expected


def test_sentencepiece_itself_decodes_the_tokens(parts):
    tokenizer = parts[0]
    processor = sentencepiece.SentencePieceProcessor(model_proto=tokenizer.subword_model)
    assert processor.decode(tokenizer.encode("a▁b 語")) == "a▁b 語"
    assert tokenizer.decode(["▁a", "<0xE8>", "▁b"]) == "a\ufffd b"


def test_the_graph_lowers_every_capital_as_python_does(parts):
    tokenizer, vocabulary, _ = parts
    lowering = Tokenizer(TextConfig("de", "en", False, True, "spm"), tokenizer.subword_model)
    line = "A\0B ΟΔΟΣ " + " ".join(filter(str.isupper, map(chr, range(sys.maxunicode // 8))))
    graph = GraphText(lowering, vocabulary, vocabulary)
    assert graph.encode(tf.constant([line])).to_list() == [vocabulary.encode(lowering.encode(line))]


def test_a_model_of_version_1_splits_and_joins_as_before():
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["m2 a b"] * 5), model_writer=model, vocab_size=8, minloglevel=2
    )
    assert subwords.is_well_formed("spm", model.getvalue())
    tokenizer = Tokenizer(TextConfig("de", "en", subword_option="spm"), model.getvalue())
    vocabulary = Vocabulary([*SPECIAL_TOKENS, *subwords.pieces(model.getvalue())])
    line = "m² a▁b 語"
    assert tokenizer.decode(tokenizer.encode(line)) == "m2 a b 語"
    graph = GraphText(tokenizer, vocabulary, vocabulary)
    ids = graph.encode(tf.constant([line]))
    assert ids.to_list() == [vocabulary.encode(tokenizer.encode(line))]
    assert ids[0, -1] == UNKNOWN_ID
    assert decoded(graph, ids.to_tensor()) == ["m2 a b <unk>"]


@pytest.mark.parametrize(("name", "source", "target"), PAIRS)
def test_pieces_return_each_input_and_words_say_that_they_do_not(
    name, source, target, tmp_path, cli
):
    lines = (INPUTS / f"{name}.{target}").read_text().splitlines()
    for option in ("spm", ""):
        data = tmp_path / f"data{option}"
        prefixes = [f"--{split}_prefix={INPUTS / name}" for split in ("train", "dev")]
        flags = [f"--src={source}", f"--tgt={target}", f"--subword_option={option}"]
        errors = cli("prepare", f"--data_dir={data}", *prefixes, *flags).err
        tokenizer = DataFolder.open(data).tokenizer()
        returned = [tokenizer.decode(tokenizer.encode(line, 1)) for line in lines]
        changed = [pair for pair in zip(lines, returned, strict=True) if pair[0] != pair[1]]
        assert not (option and changed)
        assert (f"warning: The tokeniser changes {len(changed)} of" in errors) == bool(changed)
        assert not changed or any(f"{a}\n  returned: {b}\n" in errors for a, b in changed)
        is_warned = f"The {target} text has no spaces" in errors
        assert is_warned == (not option and target in ("zh", "th"))
        assert ("too small for 8000 subwords" in errors) == bool(option)


def test_long_lines_are_learnt_from():
    lines = ["short", "lengthy " * 600, "語彙" * 900, "▅ quiz"]
    assert {"▁lengthy", "語", "z"} <= set(subwords.pieces(subwords.learn("spm", lines, 60)))


def test_the_bytes_come_on_top_of_the_size(tmp_path):
    text = TextConfig("de", "en", subword_option="spm")
    folder = prepared(tmp_path / "data", INPUTS / "punctuation", text, vocab_size=70, min_count=9)
    assert [len(vocabulary) for vocabulary in folder.vocabularies()] == [70 + 256] * 2
    content = "".join(path.read_text() for path in INPUTS.glob("punctuation.*"))
    least = len(set(content) - {"\n"}) + len(SPECIAL_TOKENS)
    with pytest.raises(InputError, match=f"characters alone need {least}. "):
        prepared(tmp_path / "small", INPUTS / "punctuation", text, vocab_size=10)


@pytest.mark.parametrize(
    ("pair", "sides", "names"),
    [
        (PAIRS[0], "", ["spm.model"]),
        (PAIRS[0], "separate", ["spm.de.model", "spm.en.model"]),
        (PAIRS[1], "", ["spm.en.model", "spm.zh.model"]),
        (PAIRS[1], "joint", ["spm.model"]),
    ],
)
def test_auto_gives_each_side_its_own_pieces_if_they_share_little(pair, sides, names, tmp_path):
    name, source, target = pair
    text = TextConfig(source, target, subword_option="spm")
    folder = prepared(tmp_path, INPUTS / name, text, vocab_size="auto", subword_sides=sides)
    tokenizer = folder.tokenizer()
    assert tokenizer.file_names == names == sorted(path.name for path in tmp_path.glob("spm.*"))
    vocabularies = folder.vocabularies()
    assert (vocabularies[0].tokens == vocabularies[1].tokens) == (len(names) == 1)
    for tokens, raw in zip(folder.pairs("dev"), folder.raw_pairs("dev"), strict=True):
        for side in (0, 1):
            assert tokenizer.encode(raw[side], side) == tokens[side].split()
            assert UNKNOWN_ID not in vocabularies[side].encode(tokens[side].split())
    graph = GraphText(tokenizer, *vocabularies)
    expected = vocabularies[0].encode(tokens[0].split())
    assert graph.encode(tf.constant([raw[0]])).to_list() == [expected]
