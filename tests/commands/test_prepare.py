import gzip
import json
import unicodedata

import pytest

from nmt_nas.text.data_folder import DataFolder
from nmt_nas.text.tokenizer import Tokenizer

GERMAN = ["Ein Mädchen läuft, ein Hund läuft.", "Der Hund & der Mann.", "", "Ein Mann läuft."]
ENGLISH = ["A girl runs, a dog runs.", "The man's dog & he.", "Alone.", "A man runs."]
MESSES = {
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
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


def test_multi30k_has_the_tutorials_vocabulary_sizes(cli, real_data, tmp_path):
    train, dev = (
        real_data / "multi30k" / "tok" / f"{split}.lc.norm.tok" for split in ("train", "val")
    )
    flags = [f"--train_prefix={train}", f"--dev_prefix={dev}", f"--data_dir={tmp_path}"]
    printed = cli("prepare", "--src=de", "--tgt=en", "--tokenized", "--min_count=5", *flags)
    assert json.loads(printed.out)["vocab_size"] == {"de": 3552, "en": 3262}
