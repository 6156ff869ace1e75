import pytest

from nmt_nas import api
from nmt_nas.text import rescaling, subwords
from nmt_nas.text.data_folder import DataFolder
from tests.paths import CASES


def prepared(folder, split):
    files = {"train_prefix": CASES / "corpus" / split, "dev_prefix": CASES / "corpus" / "batch"}
    api.prepare(data_dir=folder, src="src", tgt="tgt", subword_option="spm", vocab_size=60, **files)
    return DataFolder.open(folder)


def in_a_new_process(folder, scale):
    rescaling._rescaled.cache_clear()
    return rescaling.rescaled(folder, scale).tokenizer.subword_models


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_each_text_and_size_is_learnt_once(tmp_path, cache, monkeypatch):
    folders = [prepared(tmp_path / split, split) for split in ("train", "dev")]
    wanted = [(folder, scale) for folder in folders for scale in (0.7, 0.8)]
    learnt = [in_a_new_process(*one) for one in wanted]
    assert len(set(learnt)) == 4
    monkeypatch.delattr(subwords, "learn")
    assert [in_a_new_process(*one) for one in wanted] == learnt


def test_a_damaged_or_unusable_cache_changes_nothing(tmp_path, cache, monkeypatch):
    folder = prepared(tmp_path / "data", "train")
    learnt = in_a_new_process(folder, 0.7)
    (kept,) = cache.rglob("*.model")
    kept.write_bytes(kept.read_bytes()[:100])
    assert in_a_new_process(folder, 0.7) == learnt
    monkeypatch.setenv("XDG_CACHE_HOME", str(kept))  # A file, in which no folder can be made.
    assert in_a_new_process(folder, 0.7) == learnt
