"""Raw text, damage, reuse, and folders of version 1."""

import dataclasses
import json
import shutil

import pytest

from nmt_nas import api
from nmt_nas.errors import InputError
from nmt_nas.text import sizing
from nmt_nas.text.config import TextConfig
from nmt_nas.text.data_folder import DataFolder
from nmt_nas.text.digests import check_digests, file_digests
from nmt_nas.text.preparation import PrepareConfig, prepare
from nmt_nas.text.tokenizer import Tokenizer
from tests.paths import ROOT, snapshot

PUNCTUATION = ROOT / "tests" / "inputs" / "punctuation"
# Version 1 made data/ from pairs.tsv with these settings, and took its header for a pair.
VERSION_1 = ROOT / "tests" / "text" / "version_1"
OLD_TEXT = TextConfig("en-US", "de", subword_option="bpe")
OLD_CONFIG = PrepareConfig(
    tsv_file=str(VERSION_1 / "pairs.tsv"), dev_size=2, test_size=2, vocab_size=20
)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folders = {"old": VERSION_1 / "data"}
    for option in ("bpe", "spm"):
        folders[option] = tmp_path_factory.mktemp(option)
        text = TextConfig("de", "en", lowercase=True, subword_option=option)
        config = PrepareConfig(str(PUNCTUATION), dev_size=3, max_length=8, vocab_size=60)
        prepare(folders[option], text, config)
    return folders


@pytest.fixture
def copy(made, tmp_path):
    return lambda name: shutil.copytree(made[name], tmp_path / name)


def test_raw_text_is_kept_line_for_line(made):
    folder = DataFolder.open(made["bpe"])
    tokenizer = folder.tokenizer()
    sides = [PUNCTUATION.with_suffix(suffix).read_text().splitlines() for suffix in (".de", ".en")]
    raw = [*folder.raw_pairs("train"), *folder.raw_pairs("dev")]
    assert folder.has_raw_text and set(raw) < set(zip(*sides, strict=True))
    encoded = [tuple(" ".join(tokenizer.encode(pair[s], s)) for s in (0, 1)) for pair in raw]
    assert encoded == [*folder.pairs("train"), *folder.pairs("dev")]


def test_raw_text_that_is_cut_is_refused(copy):
    folder = DataFolder.open(copy("spm"))
    for path in folder.raw_files("dev"):
        path.write_text("One line.\n")
    with pytest.raises(InputError, match="damaged: raw.dev.de and dev.de"):
        list(folder.raw_pairs("dev"))


def test_a_folder_of_version_1_reads_as_it_did(made):
    folder = DataFolder.open(made["old"])
    assert folder.fingerprint().startswith("493119ea6f6a1bbbd4768f4092ea0763")
    assert folder.test_fingerprint().startswith("44113d4d01dc111f9790161a1e99d74a")
    assert not folder.has_raw_text
    assert list(folder.raw_pairs("train"))[1] == ("I don 't know 0.", "Ich weiß 0 nicht, 0.")
    source, _ = list(folder.pairs("train"))[1]
    assert folder.tokenizer().encode("I don't know 0.") == source.split()


def test_the_command_that_made_a_folder_of_version_1_still_succeeds(copy, tmp_path):
    folder = copy("old")
    before = snapshot(folder)
    summary = json.loads((folder / "data.json").read_text())["summary"]
    assert prepare(folder, OLD_TEXT, OLD_CONFIG) == summary
    other = tmp_path / "other.tsv"
    other.write_text((VERSION_1 / "pairs.tsv").read_text().replace("11", "12"))
    for change in ({"vocab_size": 10}, {"dev_size": 3}, {"tsv_file": str(other)}):
        with pytest.raises(InputError, match="already holds other data"):
            prepare(folder, OLD_TEXT, dataclasses.replace(OLD_CONFIG, **change))
    assert snapshot(folder) == before


def test_a_new_folder_reads_its_tag_as_a_language(made, tmp_path):
    prepare(tmp_path, OLD_TEXT, OLD_CONFIG)
    tokenizer = DataFolder.open(tmp_path).tokenizer()
    assert tokenizer.words("I don't") == "I don &apos;t"
    assert not tokenizer.splits_like(Tokenizer(OLD_TEXT, tokenizer.subword_model))
    assert tokenizer.splits_like(
        Tokenizer(TextConfig("en", "de", False, False, "bpe"), *tokenizer.subword_models)
    )


CUTS = {
    "nothing left": lambda content: b"",
    "inside a line": lambda content: content[: len(content) // 2].rstrip(b"\n"),
    "after a line": lambda content: content[: content.index(b"\n", len(content) // 3) + 1],
}


@pytest.mark.parametrize("cut", CUTS)
@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("bpe", "bpe.codes"),
        ("spm", "spm.model"),
        ("spm", "vocab.en"),
        ("old", "bpe.codes"),
        ("old", "vocab.de"),
    ],
)
def test_a_cut_file_is_named(copy, kind, name, cut):
    path = copy(kind) / name
    path.write_bytes(CUTS[cut](path.read_bytes()))
    with pytest.raises(InputError, match=f"{name} is damaged"):
        DataFolder.open(path.parent)


def test_a_cut_sentencepiece_model_is_refused_without_digests_too(copy):
    folder = DataFolder.open(copy("spm"))
    model = (folder.path / "spm.model").read_bytes()
    for length in [*range(60), len(model) - 3]:
        (folder.path / "spm.model").write_bytes(model[:length])
        with pytest.raises(InputError, match="spm.model is damaged"):
            check_digests(folder.path, folder.config, None)


def test_digests_ignore_line_ends_and_notice_a_swap(copy):
    folder = DataFolder.open(copy("bpe"))
    digests = file_digests(folder.path, folder.config)
    assert list(digests) == ["vocab.de", "vocab.en", "bpe.codes"]
    tokenizer = folder.tokenizer()
    for name in digests:
        path = folder.path / name
        path.write_text(path.read_text() + "\n", encoding="utf-8-sig", newline="\r\n")
    check_digests(folder.path, folder.config, digests)
    assert folder.tokenizer().splits_like(tokenizer)
    tokens = folder.vocabularies()[1].tokens
    (folder.path / "vocab.en").write_text("\n".join([*tokens[:3], *reversed(tokens[3:])]))
    with pytest.raises(InputError, match="vocab.en is damaged, or is not the one that"):
        check_digests(folder.path, folder.config, digests)


def test_a_tokenizer_that_is_written_replaces_the_one_before(made, tmp_path):
    joint = DataFolder.open(made["bpe"]).tokenizer()
    separate = Tokenizer(joint.config, joint.subword_model, b"#version: 0.2\na b\n")
    assert not separate.splits_like(joint)
    for tokenizer in (separate, joint, separate):
        tokenizer.write(tmp_path)
        assert Tokenizer.read(tmp_path, joint.config).splits_like(tokenizer)


@pytest.mark.parametrize("kind", ["spm", "old", "model"])
def test_tokenizer_from(made, kind, tmp_path):
    parent = ROOT / "tests" / "stored" / "v1" / "model" if kind == "model" else made[kind]
    (tmp_path / "new.tsv").write_text("I don't KNOW.\tNeu.\n" * 2)
    flags = {"corpus_file": tmp_path / "new.tsv", "dev_every": 2, "tokenizer_from": parent}
    api.prepare(data_dir=tmp_path / "data", **flags)
    folder = DataFolder.open(tmp_path / "data")
    for name in file_digests(parent, folder.config):
        assert (folder.path / name).read_bytes() == (parent / name).read_bytes()
    words = next(folder.pairs("dev"))[0].replace("@@ ", "")
    if kind == "spm":
        assert words.replace(" ", "") == "▁i▁don't▁know."
    else:  # Moses knows neither of these folders' suffixes.
        assert words == "I don &apos; t KNOW ."
    with pytest.raises(InputError, match="--tgt=fr does not fit --tokenizer_from"):
        api.prepare(data_dir=tmp_path / "other", tgt="fr", **flags)


@pytest.mark.parametrize(
    ("counts", "size"),
    [
        ({"a": 4_000_000}, 8000),
        ({"語": 3_000_000}, 12_000),
        ({"a": 10**10}, 32_000),
        (dict.fromkeys(map(chr, range(0x4E00, 0x4E00 + 950)), 1), 1100),
    ],
)
def test_the_rule_of_auto(counts, size):
    assert sizing.auto_size(sizing.Characters(counts)) == size
