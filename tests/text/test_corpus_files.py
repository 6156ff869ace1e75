"""`prepare --corpus_file`, on files as people have them."""

import bz2
import gzip
import json
import lzma
import re

import pytest

from nmt_nas.errors import InputError
from nmt_nas.text.config import TextConfig
from nmt_nas.text.lines import normalize
from nmt_nas.text.prepare_config import PrepareConfig
from nmt_nas.text.sources import training_source

PAIRS = [('Er sagt "ja", oder?', 'He says "yes"; no?'), ("Tee & Käse", "Tea & cheese")]
TSV = "".join(f"{german}\t{english}\n" for german, english in PAIRS)
REVERSED = "".join(f"{english}\t{german}\n" for german, english in PAIRS)
CSV = '"He says ""yes""; no?","Er sagt ""ja"",\noder?"\r\nTea & cheese,Tee & Käse\r\n'
TMX = """<?xml version="1.0" encoding="{}"?>
<!DOCTYPE tmx SYSTEM "tmx14.dtd">
<tmx version="1.4"><header srclang="en-US"/><body>
<tu><note>A note</note>
  <tuv xml:lang="EN-US"><seg>He <bpt i="1">&lt;b></bpt>says<ept i="1">&lt;/b></ept> "yes";
    no?</seg></tuv>
  <tuv xml:lang="fr"><seg>Oui</seg></tuv>
  <tuv xml:lang="de-DE"><seg>Er sagt "<hi>ja</hi>", oder?</seg></tuv></tu>
<tu><tuv lang="de_DE"><seg>Tee &amp; Käse</seg></tuv>
  <tuv lang="en-US"><seg><![CDATA[Tea & cheese]]></seg></tuv></tu>
</body></tmx>
"""


def json_lines(record):
    return "".join(json.dumps(record(*pair)) + "\n" for pair in PAIRS)


def with_ids(table):
    return "".join(f"{n}\t{line}\tCC-BY\n" for n, line in enumerate(table.splitlines()))


@pytest.fixture
def read(tmp_path):
    def run(name, content, text=None, **settings):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        config = PrepareConfig(corpus_file=str(path), **settings)
        source = training_source(text or TextConfig("de", "en"), config)
        return [tuple(map(normalize, pair)) for pair in source.pairs()]

    return run


HEADERS = [
    "en\tde",
    "English\tGerman",
    "ENGLISH \t Deutsch",
    "en-US\tde-DE",
    "eng_Latn\tdeu_Latn",
    "text_en\ttext_de",
    "Source (English)\tTarget (German)",
    "target\tsource",
    "My corpus\n\nen\tde",
    "My corpus\tversion 2\nen\tde",
]
READABLE = [
    *((".tsv", f"{header}\n{REVERSED}", "") for header in HEADERS),
    (".txt", TSV, ""),
    (".tsv", f"de\ten\n{TSV}".replace("\nTee", "\n\ufeffde\ten\nTee"), ""),
    (".tsv", with_ids(f"en\tde\n{REVERSED}"), ""),
    (".tsv", with_ids(REVERSED), "3,2"),
    (".tsv", f"English\tGerman\n{REVERSED}", "2,1"),
    (".tsv", f"a\tb\n{REVERSED}", " B, a"),
    (".tsv", f"a\tb\n{REVERSED}", "b,1"),
    (".TSV.gz", gzip.compress(TSV.encode("utf-8-sig")), ""),
    (".tsv.bz2", bz2.compress(TSV.encode()), ""),
    (".tsv.xz", lzma.compress(TSV.encode()), ""),
    (".csv", f"\ufeffen,de\r\n{CSV},\r\n", ""),
    (".csv", CSV, "2,1"),
    (".csv", "Title\nen;de\n" + CSV.replace('","', '";"').replace("e,T", "e;T"), ""),
    (".csv", "sep=|\n" + TSV.replace("\t", "|"), ""),
    (".jsonl", json_lines(lambda de, en: {"id": 1, "translation": {"en": en, "de": de}}), ""),
    (".json", "\ufeff" + json_lines(lambda de, en: {"English": en, "de": de}) + "\r\n", ""),
    (".jsonl", json_lines(lambda de, en: {"tgt": en, "src": de}), ""),
    (".jsonl", json_lines(lambda de, en: {"x": {"b": en, "a": de}}), "x.a,b"),
    (".tmx", TMX.format("UTF-8"), ""),
    (".tmx", TMX.format("UTF-16").encode("utf-16"), "de-DE,en-US"),
    (".tmx.gz", gzip.compress(TMX.format("UTF-8").encode()), ""),
]


@pytest.mark.parametrize(("suffix", "content", "columns"), READABLE, ids=range(len(READABLE)))
def test_each_form_gives_the_same_pairs(read, suffix, content, columns):
    assert read(f"pairs{suffix}", content, columns=columns) == PAIRS


@pytest.mark.parametrize("row", [("es", "it"), ("Deutsch", "German"), ("Ja", "Yes"), ("in", "in")])
def test_a_first_pair_that_looks_like_languages_is_a_pair(read, row):
    assert read("pairs.tsv", "\t".join(row) + f"\n{TSV}") == [row, *PAIRS]


def test_two_variants_of_one_language(read):
    text = TextConfig("en-US", "en-GB")
    assert read("pairs.tsv", "en_gb\ten_us\ncolour\tcolor\n", text) == [("color", "colour")]


def test_a_record_that_lacks_a_side_has_an_empty_one(read):
    content = '{"de": "Ja"}\n{"de": 1.50, "en": null}\n{"de": NaN, "en": "No"}\n'
    assert read("pairs.jsonl", content) == [("Ja", ""), ("1.50", ""), ("", "No")]


def test_a_spreadsheets_tsv_may_have_a_newline_in_a_cell(read):
    assert read("pairs.tsv", '"a\nb"\t"c\td"\n', tsv_quoting="spreadsheet") == [("a b", "c d")]


def test_an_unclear_delimiter_is_asked_for(read):
    with pytest.raises(InputError, match="--csv_delimiter=';'"):
        read("pairs.csv", "Ja, gut;Yes\n")
    assert read("pairs.csv", "Ja, gut;Yes\n", csv_delimiter=";") == [("Ja, gut", "Yes")]


BOMB = '<!DOCTYPE tmx [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;">]><tmx>&b;</tmx>'
REFUSED = {
    "line 1 has 'English', 'French', where de and en": (".tsv", f"English\tFrench\n{TSV}", ""),
    "has 'English', 'Translation'": (".tsv", f"English\tTranslation\n{REVERSED}", ""),
    "pairs.jsonl has no text.": (".jsonl", "\n", ""),
    "where x and de are wanted": (".tsv", f"de\ten\n{TSV}", "x,de"),
    "more than two columns that fit": (".tsv", "de\ten-US\ten-GB\na\tb\tc\n", ""),
    "line 4 is a second header": (".tsv", f"de\ten\n{TSV}en\tde\n{REVERSED}", ""),
    "choose two columns, as in --columns=1,2": (".tsv", with_ids(TSV), ""),
    "none with the number 3": (".tsv", TSV, "1,3"),
    "must give two columns": (".tsv", TSV, "1"),
    "first column is number 1": (".tsv", TSV, "0,1"),
    "has no text": (".csv", "\n\n", ""),
    "line 2 has 3 columns, not 2. Look for a stray comma": (".csv", "de,en\nJa, gut,Yes\n", ""),
    "line 2: the quotes do not enclose": (".csv", 'de,en\n"Ja,Yes\nNein,No\n', ""),
    "line 1 starts a JSON array": (".json", '[{"de": "Ja", "en": "Yes"}]', ""),
    "line 2 is not JSON": (".jsonl", '{"de": "Ja", "en": "Yes"}\n{"de": "N', ""),
    "nested too deeply": (".jsonl", '{"de": ' + "[" * 10**5, ""),
    "'en' is not text": (".jsonl", '{"de": "Ja", "en": ["Yes"]}', ""),
    "half of a character": (".jsonl", '{"de": "\\ud83d", "en": "Yes"}', ""),
    "has 'a', 'b', where": (".jsonl", '{"a": "Ja", "b": "Yes"}', ""),
    "declares XML entities": (".tmx", BOMB, ""),
    "has a unit of over": (".tmx.gz", gzip.compress(b"<tmx><tu>" + b"a" * 2**24, 1), ""),
    "not well-formed TMX": (".tmx", TMX.format("UTF-8")[:-20], ""),
    "unknown encoding": (".tmx", TMX.format("nonesuch"), ""),
    "of the kind <xliff>": (".xml", "<xliff/>", ""),
    "is compressed (gz)": (".tmx", gzip.compress(b"<tmx/>"), ""),
    "Cannot read": (".tsv.xz", lzma.compress(TSV.encode())[:-9], ""),
    "is a Parquet file": (".parquet", b"PAR1\x15\x00", ""),
    "is a gettext catalogue": (".po", 'msgid "Yes"\n', ""),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_file_that_could_be_misread_is_explained(read, message):
    suffix, content, columns = REFUSED[message]
    with pytest.raises(InputError, match=re.escape(message)):
        read(f"pairs{suffix}", content, columns=columns)


def test_the_command_warns_of_rows_left_out_and_of_columns_against_the_header(cli, tmp_path):
    (tmp_path / "pairs.csv").write_text(f"Made by,Ada\nen,de\n{CSV}")
    files = [f"--corpus_file={tmp_path / 'pairs.csv'}", f"--data_dir={tmp_path / 'data'}"]
    flags = ["--src=de", "--tgt=en", "--tokenized", "--dev_every=2", "--columns=1,2"]
    errors = cli("prepare", *files, *flags).err
    assert re.search("warning: .*line 1 is above the header", errors)
    assert re.search("warning: .*line 2: by this header, --columns has the languages", errors)
    assert (tmp_path / "data" / "dev.de").read_text() == "Tea & cheese\n"
