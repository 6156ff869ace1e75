"""`prepare --dataset`, with invented files in each corpus's layout, from a server on loopback."""

import dataclasses
import functools
import gzip
import hashlib
import http.server
import io
import json
import tarfile
import threading

import pytest

from nmt_nas.text.catalog import DATASETS
from nmt_nas.text.downloads import Download

TEXT = "".join(f"Line {number} is here, here.\n" for number in range(1, 47))


def archive(members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        for name, text in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(text.encode())
            tar.addfile(member, io.BytesIO(text.encode()))
    return buffer.getvalue()


def both(members, languages=("de", "en")):
    return {name.format(language): text for name, text in members.items() for language in languages}


@pytest.fixture
def prepare(cli, tmp_path, monkeypatch):
    """Serves `files`, makes their checksums the dataset's, and prepares it."""
    served = tmp_path / "served"
    served.mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=served)
    server = http.server.HTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def run(name, files, *flags, status=0, keep_checksums=False):
        for path in served.iterdir():
            path.unlink()
        for file, content in files.items():
            (served / file).write_bytes(content)
        sums = (
            {}
            if keep_checksums
            else {f: f"sha256:{hashlib.sha256(c).hexdigest()}" for f, c in files.items()}
        )
        sources = [
            dataclasses.replace(
                source,
                downloads=[Download(d.url, sums.get(d.name, d.checksum)) for d in source.downloads],
            )
            for source in DATASETS[name].sources
        ]
        monkeypatch.setitem(DATASETS, name, dataclasses.replace(DATASETS[name], sources=sources))
        places = [f"--data_dir={tmp_path / 'data'}", f"--cache_dir={tmp_path / 'cache'}"]
        mirror = f"--mirror=http://127.0.0.1:{server.server_port}"
        return cli("prepare", f"--dataset={name}", mirror, *places, *flags, status=status)

    yield run
    server.shutdown()
    server.server_close()


def words(tmp_path, name):
    return (tmp_path / "data" / name).read_text().replace("@@ ", "").splitlines()


def test_multi30k_is_cached_and_works_in_either_direction(prepare, tmp_path):
    content = gzip.compress(TEXT.encode())
    files = both({f"{part}.{{}}.gz": content for part in ("train", "val", "test_2016_flickr")})
    first = prepare("multi30k", files, "--src=en", "--tgt=de")
    assert list(json.loads(first.out)["vocab_size"]) == ["en", "de"]
    assert words(tmp_path, "test.de")[0] == "Line 1 is here , here ."
    again = prepare("multi30k", {}, "--src=en", "--tgt=de")
    assert again.out == first.out and "Downloading" not in again.err


def test_a_mirror_takes_over_and_its_archives_cannot_escape(prepare, tmp_path):
    outside = {"../../../escaped": "x", str(tmp_path / "escaped"): "x", "._test.de": "\0"}
    files = {
        "training.tar.gz": archive(both({"../train.{}": TEXT + "\n"})),
        "validation.tar.gz": archive(both({"val.{}": TEXT})),
        "mmt16_task1_test.tar.gz": archive(both({"test.{}": TEXT}) | outside),
    }
    printed = prepare("multi30k", files)
    assert "404" in printed.err
    assert json.loads(printed.out)["train"]["pairs"] == 46
    assert {path.name for path in tmp_path.iterdir()} == {"served", "cache", "data"}
    assert not list(tmp_path.parent.rglob("escaped"))


def test_a_wrong_or_absent_file_is_named_with_where_to_put_it(prepare, tmp_path):
    errors = prepare("multi30k", {"train.de.gz": b"tampered"}, keep_checksums=True, status=1).err
    assert "checksum is not sha256:726e39b2" in errors
    assert f"Put these files in {tmp_path / 'cache' / 'multi30k'}" in errors
    assert errors.endswith("/raw/test_2016_flickr.en.gz\n")
    assert not list((tmp_path / "cache" / "multi30k").iterdir())


def test_iwslt15_keeps_its_tokens_and_vocabularies(prepare, tmp_path):
    texts = {
        "train.{}": TEXT,
        "tst2012.{}": TEXT,
        "tst2013.{}": TEXT,
        "vocab.{}": "<unk>\n<s>\n</s>\nz\nis\n",
    }
    prepare("iwslt15", {name: text.encode() for name, text in both(texts, ("en", "vi")).items()})
    assert words(tmp_path, "train.vi") == TEXT.splitlines()
    assert words(tmp_path, "vocab.en")[3:] == ["z", "is"]


def test_iwslt14_follows_fairseq(prepare, tmp_path):
    head = (
        "<url>u</url>\n<talkid>1</talkid>\n<keywords>k</keywords>\n"
        "<title>A Title</title>\n" + "w " * 176 + "\n"
    )
    members = {
        "de-en/train.tags.de-en.de": f"{head}a b\n{TEXT}",
        "de-en/train.tags.de-en.en": f"{head}a b c d\n{TEXT}",
    }
    sets = ["TED.dev2010", "TEDX.dev2012", "TED.tst2010", "TED.tst2011", "TED.tst2012"]
    for number, name in reversed(list(enumerate(sets))):
        document = f'<doc>\n<seg id="1"> It’s {number} </seg>\n</doc>\n'
        members |= both({f"de-en/IWSLT14.{name}.de-en.{{}}.xml": document})
    summary = json.loads(prepare("iwslt14", {"de-en.tgz": archive(members)}).out)
    assert (summary["train"]["pairs"], summary["train"]["dropped_for_length"]) == (45, 2)
    assert words(tmp_path, "train.en")[0] == "a title"
    assert words(tmp_path, "dev.en") == [f"line {n} is here , here ." for n in (22, 45)]
    assert words(tmp_path, "test.en") == [f"it &apos;s {number}" for number in range(5)]


def test_wmt16_joins_three_corpora(prepare, tmp_path):
    segment = '<p>\n<seg id="1">{}</seg>\n</p>\n'
    tests = {
        "dev/newstest2015-deen-src.de.sgm": segment.format("Ja."),
        "dev/newstest2015-deen-ref.en.sgm": segment.format("Yes."),
        "dev/newstest2014-deen-src.de.sgm": segment.format("Nein."),
        "dev/newstest2014-deen-ref.en.sgm": segment.format("No."),
    }
    files = {
        "training-parallel-europarl-v7.tgz": archive(both({"training/europarl-v7.de-en.{}": TEXT})),
        "training-parallel-commoncrawl.tgz": archive(
            both({"commoncrawl.de-en.{}": "w " * 81 + "\nWeb\n"})
        ),
        "training-parallel-nc-v11.tgz": archive(
            both({"nc/news-commentary-v11.de-en.{}": "Old\rNews\n"})
        ),
        "dev.tgz": archive(both({"dev/newstest2013.{}": "w " * 81}) | tests),
    }
    prepare("wmt16_de_en", files)
    assert words(tmp_path, "train.en")[45:] == ["Line 46 is here , here .", "Web", "Old News"]
    assert (len(words(tmp_path, "dev.de")), words(tmp_path, "test.en")) == (1, ["Yes ."])
    assert words(tmp_path, "vocab.de") == words(tmp_path, "vocab.en")
    assert words(tmp_path, "raw.newstest2014.de") == ["Nein."]
    assert words(tmp_path, "raw.newstest2014.en") == ["No."]


@pytest.mark.parametrize(
    "checksum",
    ["md5:b1946ac92492d2347c6235b4d2611184", "git:ce013625030ba8dba906f756967f9e9ca394464a"],
)
def test_other_kinds_of_checksum(tmp_path, checksum):
    for content in ("hello\n", "hallo\n"):
        (tmp_path / "file").write_text(content)
        assert Download("", checksum).matches(tmp_path / "file") == (content == "hello\n")
