import gzip
import json
import unicodedata

import numpy as np
import pytest

from nmt_nas.text.data_folder import DataFolder
from nmt_nas.text.tokenizer import Tokenizer

GERMAN = ["Ein Mädchen läuft, ein Hund läuft.", "Der Hund & der Mann.", "", "Ein Mann läuft."]
ENGLISH = ["A girl runs, a dog runs.", "The man's dog & he.", "Alone.", "A man runs."]
MESSES = {
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "joined": lambda text: text.replace("\n", "\n\ufeff").replace(" ", " \ufeff").encode(),
    "decomposed": lambda text: unicodedata.normalize("NFD", text).encode(),
    "spaces": lambda text: text.replace(" ", " \u00a0\t\u2028").encode(),
    "blank_end": lambda text: (text + "\n" * text.count("ä")).encode(),
    "no_last_newline": lambda text: text.rstrip().encode(),
}


@pytest.fixture
def prepare(cli, tmp_path):
    def run(name, *flags, encode=str.encode, suffix="", status=0, english=ENGLISH):
        prefix = tmp_path / f"{name} [é]"
        for language, lines in (("de", GERMAN), ("en", english)):
            text = "".join(f"{line}\n" for line in lines)
            (tmp_path / f"{prefix.name}.{language}{suffix}").write_bytes(encode(text))
        prefixes = [f"--{split}_prefix={prefix}" for split in ("train", "dev")]
        folder = f"--data_dir={tmp_path / name}"
        return cli("prepare", "--src=de", "--tgt=en", folder, *prefixes, *flags, status=status)

    return run


def text_files(folder):
    return {
        path.name: path.read_text() for path in folder.iterdir() if path.suffix in (".de", ".en")
    }


def test_words(prepare, tmp_path):
    summary = json.loads(prepare("data", "--lowercase", "--min_count=3").out)
    files = text_files(tmp_path / "data")
    assert (
        files["train.en"]
        == "a girl runs , a dog runs .\nthe man &apos;s dog &amp; he .\na man runs .\n"
    )
    assert files["vocab.de"].split() == ["<unk>", "<s>", "</s>", ".", "ein", "läuft"]
    assert (summary["train"]["pairs"], summary["train"]["dropped_for_an_empty_side"]) == (3, 1)
    assert summary["dev"]["unknown_rate"]["de"] == 0.5


def test_tokenized_text_is_left_alone(prepare, tmp_path):
    prepare("data", "--tokenized")
    assert text_files(tmp_path / "data")["dev.en"].splitlines() == [ENGLISH[i] for i in (0, 1, 3)]


@pytest.mark.parametrize(("option", "mark"), [("", " "), ("bpe", "@@"), ("spm", "▁")])
def test_the_saved_tokenizer_repeats_the_folder_and_undoes_itself(prepare, tmp_path, option, mark):
    prepare("data", f"--subword_option={option}", "--vocab_size=40")
    folder = DataFolder.open(tmp_path / "data")
    tokenizer, (source, target) = (
        Tokenizer.read(folder.path, folder.config),
        list(folder.pairs("train"))[1],
    )
    assert mark in target
    assert tokenizer.encode(GERMAN[1]) == source.split()
    assert tokenizer.decode(target.split()) == ENGLISH[1]


@pytest.mark.parametrize("mess", [*MESSES, "gzip"])
def test_messy_files_give_the_clean_files_folder(prepare, tmp_path, mess):
    clean = prepare("clean")
    packed = {"encode": lambda text: gzip.compress(text.encode()), "suffix": ".gz"}
    messy = prepare("messy", **(packed if mess == "gzip" else {"encode": MESSES[mess]}))
    assert messy.out == clean.out
    assert text_files(tmp_path / "messy") == text_files(tmp_path / "clean")


def test_bad_input_is_named_and_leaves_nothing_behind(prepare, tmp_path):
    assert ".de has 4 lines and " in prepare("data", english=ENGLISH[:2], status=2).err
    assert (
        ".de, line 1: not UTF-8"
        in prepare("data", encode=lambda t: t.encode("cp1252"), status=2).err
    )
    assert "nowhere.de: No such file" in prepare("data", "--test_prefix=nowhere", status=2).err
    assert "No word is left" in prepare("data", "--min_count=99", status=2).err
    assert not list((tmp_path / "data").iterdir())


def test_an_existing_folder_is_never_changed(prepare, tmp_path):
    prepare("data")
    before = text_files(tmp_path / "data")
    prepare("data")
    assert "already holds other data" in prepare("data", "--lowercase", status=2).err
    assert "holds other files" in prepare("data", f"--data_dir={tmp_path}", status=2).err
    assert text_files(tmp_path / "data") == before


def table(order=1):
    pairs = [("de", "EN"), *zip(GERMAN, ENGLISH, strict=True)]
    return "".join("\t".join(pair[::order]) + "\t\r\n" for pair in pairs)


@pytest.fixture
def prepare_table(cli, tmp_path):
    def run(name, text, *flags, status=0):
        (tmp_path / "pairs.tsv").write_text(text, encoding="utf-8-sig")
        files = [f"--tsv_file={tmp_path}/pairs.tsv", f"--data_dir={tmp_path / name}"]
        return cli("prepare", "--src=de", "--tgt=en", *files, *flags, status=status)

    return run


@pytest.mark.parametrize("text", [table(), table(-1), table().partition("\n")[2] + "\n\n"])
def test_a_table_gives_what_two_files_give(prepare, prepare_table, tmp_path, text):
    from_files = prepare("files").out
    assert prepare_table("table", text, f"--dev_prefix={tmp_path}/files [é]").out == from_files
    assert text_files(tmp_path / "table") == text_files(tmp_path / "files")


def test_a_table_that_could_be_misread_is_explained(prepare_table, tmp_path):
    quoted = 'a\tb\n"Er sagt ""ja"""\t"Yes, he says"\n'
    flags = ["--dev_every=2", "--tokenized"]
    for text, message in {
        "a\tb\nc\td\te\n": "line 2 has 3 columns",
        "a,b\n": "line 1 has no tab",
        quoted: 'line 2: "Er sagt',
    }.items():
        assert message in prepare_table("data", text, *flags, status=2).err
    for quoting, expected in (("spreadsheet", 'Er sagt "ja"'), ("none", '"Er sagt ""ja"""')):
        prepare_table(quoting, quoted, *flags, f"--tsv_quoting={quoting}")
        assert text_files(tmp_path / quoting)["dev.de"] == f"{expected}\n"


def test_splitting_and_the_summary(prepare_table, tmp_path):
    lines = [f"{'w ' * (n % 4)}s{n % 90}\tt{n}\n" for n in range(200)] + ["w " * 2001 + "\tlong\n"]
    flags = ["--tokenized", "--dev_size=30"]
    summary = json.loads(prepare_table("data", "".join(lines), *flags, "--test_size=20").out)
    files = {name: text.splitlines() for name, text in text_files(tmp_path / "data").items()}
    assert [summary[split]["pairs"] for split in ("train", "dev", "test")] == [150, 30, 20]
    assert summary["train"]["dropped_for_length"] == 1
    assert len({*files["train.en"], *files["dev.en"], *files["test.en"]}) == 200
    sources = [set(files[f"{split}.de"]) for split in ("train", "dev", "test")]
    assert sum(map(len, sources)) == len(set.union(*sources)) == 180
    assert summary["dev"]["sources_also_in_train"] == 0
    mean = round(sum(len(line.split()) for line in files["train.de"]) / 150, 1)
    assert summary["train"]["tokens_a_line"]["de"] == {
        "mean": mean,
        "99th_percentile": 4,
        "most": 4,
    }
    prepare_table("spaced", "\n".join(lines), *flags)
    assert text_files(tmp_path / "spaced")["dev.en"].splitlines() == files["dev.en"]
    assert "leave none" in prepare_table("few", lines[0], *flags, status=2).err


def test_groups_that_do_not_fit_the_size_are_not_broken_up(prepare_table):
    thrice = "".join(f"{word}{n}\tt\n" for n in range(9) for word in ("s", "S", " s"))
    flags = ["--tokenized", "--lowercase"]
    for wanted, expected in ((7, 6), (2, 3)):
        printed = prepare_table(f"data{wanted}", thrice, *flags, f"--dev_size={wanted}")
        assert json.loads(printed.out)["dev"]["pairs"] == expected
        assert f"Dev gets {expected} pairs, not {wanted}" in printed.err
    assert "leave none" in prepare_table("one", "s\tt\n" * 9, "--dev_size=1", status=2).err


def test_a_corpus_without_repeats_is_split_by_one_seeded_permutation(prepare_table, tmp_path):
    text = "".join(f"s{n}\t{n}\n" for n in range(50))
    prepare_table("data", text, "--tokenized", "--dev_size=5", "--test_size=3")
    files = text_files(tmp_path / "data")
    order = np.random.RandomState(0).permutation(50)
    assert list(map(int, files["dev.en"].split())) == sorted(order[:5])
    assert list(map(int, files["test.en"].split())) == sorted(order[5:8])


def test_the_closing_lines_and_overlap_in_given_files(prepare):
    printed = prepare("data", "--lowercase")
    assert json.loads(printed.out)["dev"]["sources_also_in_train"] == 3
    assert "3 train, 3 dev.\nDropped for an empty side: 2.\n" in printed.err
    assert "  en: A girl runs, a dog runs.\n      a girl runs , a dog runs .\n" in printed.err
    assert printed.err.count("warning: ") == 1
    assert "warning: 3 of the 3 dev sources are also in train" in printed.err


def test_vocab_size_is_a_number_or_auto(prepare, tmp_path):
    for flag, saved in (("12", 12), ("Auto", "auto")):
        prepare(flag, f"--vocab_size={flag}")
        settings = json.loads((tmp_path / flag / "data.json").read_text())["settings"]
        assert settings["vocab_size"] == saved
    assert "whole number or auto" in prepare("data", "--vocab_size=8k", status=2).err
    assert "at least 0" in prepare("data", "--vocab_size=-1", status=2).err


def test_a_given_vocabulary_with_counts_and_one_that_does_not_fit(prepare, tmp_path):
    (tmp_path / "v.de").write_text("läuft 3\nEin 2\nHund 2\n")
    (tmp_path / "v.en").write_text("".join(f"{w}\t1\n" for w in set(" ".join(ENGLISH).split())))
    printed = prepare("data", "--tokenized", f"--vocab_prefix={tmp_path / 'v'}")
    assert json.loads(printed.out)["train"]["unknown_rate"] == {"de": round(10 / 14, 4), "en": 0}
    assert "warning: 71% of the de tokens in train are <unk>. Check that the vocab" in printed.err
    assert "of the en tokens" not in printed.err


@pytest.mark.parametrize("flags", [[], ["--tokenized"], ["--tokenized", "--subword_option=bpe"]])
def test_a_literal_marker_is_text(prepare, tmp_path, flags):
    prepare("data", *flags, english=["a </s> b <s>"] * 4)
    folder = DataFolder.open(tmp_path / "data")
    tokenizer, (_, target) = Tokenizer.read(folder.path, folder.config), next(folder.pairs("train"))
    assert not {"<s>", "</s>"} & {*target.split(), *tokenizer.encode("a </s> <s>")}
    assert tokenizer.decode(target.split()).replace(" ", "") == "a</s>b<s>"


def test_a_run_that_was_killed_while_moving_its_files_in_goes_on(prepare, tmp_path):
    summary, folder = prepare("data").out, tmp_path / "data"
    (folder / ".partial").mkdir()
    for name in ("data.json", "vocab.en"):
        (folder / name).rename(folder / ".partial" / name)
    assert prepare("data").out == summary
    assert not (folder / ".partial").exists() and len(text_files(folder)) == 10


def test_multi30k_has_the_tutorials_vocabulary_sizes(cli, real_data, tmp_path):
    train, dev = (
        real_data / "multi30k" / "tok" / f"{split}.lc.norm.tok" for split in ("train", "val")
    )
    flags = [f"--train_prefix={train}", f"--dev_prefix={dev}", f"--data_dir={tmp_path}"]
    printed = cli("prepare", "--src=de", "--tgt=en", "--tokenized", "--min_count=5", *flags)
    assert json.loads(printed.out)["vocab_size"] == {"de": 3552, "en": 3262}
