import gzip
import io
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt_nas.errors import InputError
from nmt_nas.text import lines
from nmt_nas.text.config import BatchConfig
from nmt_nas.text.corpus import BatchOrder, Corpus, bucket_of
from nmt_nas.text.vectors import read_vectors
from nmt_nas.text.vocabulary import Vocabulary


class Trickle(io.BytesIO):
    def read1(self, size):
        return super().read1(3)


@given(
    st.lists(st.text("aé語 \u2028\x85\x0c\ufeff", max_size=6), max_size=5),
    st.sampled_from(["\n", "\r\n"]),
)
def test_lines_end_at_a_newline_wherever_the_chunks_end(expected, newline):
    stream = Trickle(newline.join([*expected, "last"]).encode("utf-8-sig"))
    assert sum(lines.line_groups(stream, "x"), []) == [*expected, "last"]


def test_bad_bytes_and_endless_lines_name_the_line():
    with pytest.raises(InputError, match="x, line 2: not UTF-8"):
        list(lines.line_groups(io.BytesIO("ok\nschön\n".encode("latin-1")), "x"))
    with pytest.raises(InputError, match="x, line 2: over 1,048,576 bytes"):
        list(lines.line_groups(io.BytesIO(b"ok\n" + b"a" * 2**21), "x"))


def test_a_file_whose_lines_end_in_cr_alone_is_not_read_as_one_line():
    with pytest.raises(InputError, match="x ends its lines with CR alone"):
        list(lines.line_groups(io.BytesIO(b"# Flags\r--dropout=0\r"), "x"))


def zipped(*names):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in names:
            archive.writestr(name, "Ja\tYes\n")
    return buffer.getvalue()


OTHER_KINDS = {
    r"a spreadsheet \(.xlsx\)": zipped("[Content_Types].xml", "_rels/.rels", "xl/workbook.xml"),
    "a zip archive": zipped("pairs.tsv"),
    "a Parquet file": b"PAR1\x15\x04\x15\x10\x00\nPAR1",
    r"a document \(.pdf\)": b"%PDF-1.7\n%\xe2\xe3\xcf\xd3\n",
    r"compressed \(gz\)": gzip.compress(b"Ja\n"),
    "UTF-16 text": "你好".encode("utf-16"),
    "UTF-16 text, not": "Ja\tYes\n".encode("utf-16-le"),
    "UTF-32 text": "Ja\n".encode("utf-32"),
}


@pytest.mark.parametrize("kind", OTHER_KINDS)
def test_every_reader_names_a_file_of_another_kind(kind, tmp_path):
    path = tmp_path / "text.de"
    path.write_bytes(OTHER_KINDS[kind])
    for read in (lambda path: list(lines.read_lines(path)), lines.read_text, Vocabulary.read):
        with pytest.raises(InputError, match=f"text.de is {kind}"):
            read(path)


def test_text_that_begins_as_a_signature_does_is_text():
    for line in (
        "BMW fährt.",
        "PAR1 ist ein Gen.",
        "A stray \0 in a line of text is no other kind.",
    ):
        assert list(lines.line_groups(io.BytesIO(line.encode()), "x")) == [[line]]
    with pytest.raises(InputError, match="line 1: not UTF-8"):
        list(lines.line_groups(io.BytesIO("BMW fährt.".encode("cp1252")), "x"))


@pytest.mark.parametrize(
    "content",
    [
        "the 1234\n7 20\n, 3\n",
        "the\t1234\r\n7\t20\r\n,\t3\r\n\r\n",
        "<unk>\n<s>\n</s>\nthe 1234\n7 20\n, 3\n",
        "<unk>\t0\n<s>\t0\n</s>\t0\nthe\t-3.5\n7\t-4\n,\t-1e-05\n",
        "   1234 the\n     20 7\n      3 ,\n",
    ],
)
def test_a_vocabulary_with_counts(content, tmp_path):
    (tmp_path / "vocab").write_text(content)
    assert Vocabulary.read(tmp_path / "vocab").tokens == ("<unk>", "<s>", "</s>", "the", "7", ",")


def test_a_vocabulary_with_counts_on_some_lines(tmp_path):
    path = tmp_path / "vocab"
    path.write_text("the\nApollo 11\na\n")
    assert Vocabulary.read(path).tokens[3:] == ("the", "Apollo 11", "a")
    path.write_text("the 3\nof\na 1\n")
    with pytest.raises(InputError, match="line 2: 'of' is not a token and a count"):
        Vocabulary.read(path)


def test_only_blank_last_lines_may_go_unpaired():
    assert list(lines.pair_lines(["a", "", " "], ["b"], ("x", "y"))) == [("a", "b")]
    with pytest.raises(InputError, match="x has 3 lines and y has 1"):
        list(lines.pair_lines(["a", "", "c", ""], ["b"], ("x", "y")))


def test_vocabulary_file_as_windows_saves_it(tmp_path):
    path = tmp_path / "vocab"
    path.write_bytes("<unk>\r\n<s>\r\n</s>\r\n\u200b\r\na \r\n\r\n".encode("utf-8-sig"))
    assert Vocabulary.read(path).tokens == ("<unk>", "<s>", "</s>", "\u200b", "a")
    path.write_text("b\na\n\ufeffa\n")
    assert Vocabulary.read(path).tokens[-2:] == ("a", "\ufeffa")
    path.write_text("a\nb\na\n")
    with pytest.raises(InputError, match="line 3: 'a' is already on line 1"):
        Vocabulary.read(path)


def test_vectors_skip_other_widths_and_name_a_missing_word(tmp_path):
    path = tmp_path / "vectors"
    path.write_text("2 2\nb 3 4\n\nc 1 2 3\na 1 2 \n")
    vectors = read_vectors(path, Vocabulary(["<unk>", "<s>", "</s>", "a", "b"]))
    assert vectors[3:].tolist() == [[1, 2], [3, 4]]
    with pytest.raises(InputError, match="no vector for 1 .* 'c'"):
        read_vectors(path, Vocabulary(["<unk>", "<s>", "</s>", "c"]))


@given(st.lists(st.integers(1, 30), min_size=1, max_size=60), st.integers(1, 9))
def test_each_epoch_reads_every_pair_once_from_any_starting_step(lengths, batch_size):
    corpus = Corpus([("a " * n, "a") for n in lengths], [Vocabulary(["<unk>", "<s>", "</s>"])] * 2)
    config = BatchConfig(batch_size)
    order = BatchOrder(corpus.lengths, config, 3)
    buckets = bucket_of(*corpus.lengths, config)
    steps = order.steps_per_epoch
    batches = [order.rows(step) for step in range(2 * steps)]
    for epoch in (batches[:steps], batches[steps:]):
        assert sorted(np.concatenate(epoch)) == list(range(len(lengths)))
    assert all(len(rows) <= batch_size and len(set(buckets[rows])) == 1 for rows in batches)
    resumed = BatchOrder(corpus.lengths, config, 3)
    np.testing.assert_array_equal(resumed.rows(2 * steps - 1), batches[-1])
