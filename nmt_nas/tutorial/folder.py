"""A model folder in the layout of tensorflow/nmt, whose settings are in `hparams`."""

import dataclasses
import functools
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

from nmt_nas.errors import InputError
from nmt_nas.formats import VERSION_KEY, Format
from nmt_nas.models.gnmt.settings import GnmtSettings
from nmt_nas.settings import Config, Values, setting
from nmt_nas.text.config import TextConfig
from nmt_nas.text.lines import read_lines, side_path
from nmt_nas.text.tokenizer import Tokenizer
from nmt_nas.text.vectors import read_vectors
from nmt_nas.text.vocabulary import Vocabulary
from nmt_nas.translation.model_folder import History, ModelFolder
from nmt_nas.translation.settings import TranslationSettings
from nmt_nas.translation.sides import Side, has_vectors

HPARAMS_FILE = "hparams"
FORMAT = Format()  # The original's files have no version, and count as version 1.
# Of each side's vocabulary. The original's files have none, and nor do our earliest.
DIGEST_KEYS = ("src_vocab_digest", "tgt_vocab_digest")


@dataclasses.dataclass(frozen=True)
class VocabConfig(Config):
    """Vocabularies"""

    src: str = setting("", "Source file suffix.")
    tgt: str = setting("", "Target file suffix.")
    vocab_prefix: str = setting("", "Vocabularies are in <prefix>.<suffix>.")
    sos: str = setting("<s>", "Start marker.")
    eos: str = setting("</s>", "End marker.")
    check_special_token: bool = setting(True, "Put <unk>, sos and eos first if they are not.")
    subword_option: str = setting("", "Subwords to undo in the output.", choices=("", "bpe", "spm"))
    num_embeddings_partitions: int = setting(0, "Sets a checkpoint's row order.", at_least=0)


def read_hparams(path: Path) -> dict[str, Any]:
    """Reads an hparams file, with its values spelt as our settings take them."""
    try:
        values = dict(json.loads("\n".join(read_lines(path))))
    except InputError:
        raise
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is not a JSON object: {error}") from None
    version = values.pop(VERSION_KEY, 1)
    return respell(FORMAT.upgrade(values, version, path))


def vocabulary_digest(vocabulary: Vocabulary) -> str:
    return hashlib.sha256("\n".join(vocabulary.tokens).encode()).hexdigest()


def respell(values: Values) -> dict[str, Any]:
    """The tutorial leaves unset values null or empty, and keeps its metrics in a list."""
    empty_means = {"sos": "<s>", "eos": "</s>", "attention_architecture": "standard"}
    result = {name: value for name, value in values.items() if value is not None}
    result |= {name: value for name, value in empty_means.items() if result.get(name) == ""}
    if isinstance(result.get("metrics"), list):
        result["metrics"] = ",".join(map(str, result["metrics"]))
    return result


def open_model_folder(path: Path, kind: type[TranslationSettings] | None = None) -> ModelFolder:
    """Opens a folder of either layout."""
    if (path / HPARAMS_FILE).is_file():
        return TutorialFolder.open(path, kind)
    return ModelFolder.open(path, kind)


@dataclasses.dataclass(frozen=True)
class TutorialFolder(ModelFolder):
    """The folder's own copy of a vocabulary or of vectors comes before the file that it names."""

    settings: GnmtSettings
    vocab: VocabConfig
    trusts_copies: bool = True  # False when a flag names other files than the saved ones.
    vocabulary_digests: tuple[str, ...] = ()  # Those of the vocabularies that it was trained with.

    @classmethod
    def open(cls, path: Path, kind: type[TranslationSettings] | None = None) -> Self:
        if kind and kind.BINARY != GnmtSettings.BINARY:
            raise InputError(f"{path} is a model of the tutorial. Use `nmt-nas` commands on it.")
        values = read_hparams(path / HPARAMS_FILE)
        return cls.of(
            path, GnmtSettings.from_values(values), VocabConfig.from_values(values), values
        )

    @classmethod
    def of(
        cls, path: Path, settings: GnmtSettings, vocab: VocabConfig, trained_with: Values
    ) -> Self:
        """`trained_with` is the hparams of the folder's weights, if it has any."""
        if settings.model.language_model:
            vocab = dataclasses.replace(vocab, src=vocab.tgt)
        vocab.require("src", "tgt", "vocab_prefix")
        text = TextConfig(vocab.src, vocab.tgt, tokenized=True, subword_option=vocab.subword_option)
        digests = tuple(trained_with[key] for key in DIGEST_KEYS if key in trained_with)
        return cls(path, settings, text, History(), {}, vocab, vocabulary_digests=digests)

    @functools.cached_property
    def sides(self) -> list[Side]:
        sides = self._read_sides()
        for side, language, digest in zip(sides, self._languages, self.vocabulary_digests):  # noqa: B905
            if vocabulary_digest(side.vocabulary) != digest:
                raise InputError(
                    f"{self._vocabulary_path(language)} is damaged, or is not the vocabulary that "
                    f"{self.path} was trained with."
                )
        return sides

    def tokenizer(self) -> Tokenizer:
        """The tutorial keeps no subword model, so its input comes already split into subwords."""
        return Tokenizer(self.text)

    def read_checkpoint(self, prefix: Path) -> dict[str, np.ndarray]:
        return self._reorder(super().read_checkpoint(prefix), to_stored=False)

    def as_stored(self, tensors: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        return self._reorder(tensors, to_stored=True)

    def _reorder(self, tensors: Mapping[str, np.ndarray], to_stored: bool) -> dict[str, np.ndarray]:
        """Shard p of an embedding holds the ids p, p + partitions, ..., and shards are stacked."""
        result = dict(tensors)
        partitions = self.vocab.num_embeddings_partitions
        for name, tensor in tensors.items():
            if partitions > 1 and name.startswith("embeddings/") and "pretrain_" not in name:
                stored_ids = np.argsort(np.arange(len(tensor)) % partitions, kind="stable")
                result[name] = tensor[stored_ids if to_stored else np.argsort(stored_ids)]
        return result

    @property
    def _languages(self) -> tuple[str, str]:
        return self.text.src, self.text.src if self.settings.model.shares_vocab else self.text.tgt

    def vocabulary_copy(self, language: str) -> Path:
        return self.path / f"{Path(self.vocab.vocab_prefix).name}.{language}"

    def _find(self, prefix: str, language: str) -> Path:
        """A saved relative path may be from the folder, or from where training was started."""
        options = [side_path(prefix, language), side_path(self.path / prefix, language)]
        return next(filter(Path.exists, options), options[0])

    def _vocabulary_path(self, language: str) -> Path:
        copy = self.vocabulary_copy(language)
        if self.trusts_copies and copy.exists():
            return copy
        return self._find(self.vocab.vocab_prefix, language)

    def _read_vocabulary(self, language: str, path: Path | None = None) -> Vocabulary:
        vocab = self.vocab
        copy = self.vocabulary_copy(language)
        path = path or self._vocabulary_path(language)
        if not path.exists():
            raise InputError(
                f"There is no vocabulary {path}. Set --vocab_prefix, or copy it to {copy}."
            )
        return Vocabulary.read(path, vocab.sos, vocab.eos, vocab.check_special_token)

    def _write_vocabulary(self, vocabulary: Vocabulary, language: str) -> None:
        copy = self.vocabulary_copy(language)
        if not copy.exists():
            vocabulary.write(copy)
        elif self._read_vocabulary(language, copy).tokens != vocabulary.tokens:
            raise InputError(f"{copy} is another vocabulary. Choose a new --out_dir.")

    def _read_vectors(self, language: str, vocabulary: Vocabulary) -> np.ndarray | None:
        prefix = self.settings.model.embed_prefix
        if not prefix:
            return None
        if self.trusts_copies and any(self._vectors_path(x).exists() for x in self._languages):
            return super()._read_vectors(language, vocabulary)
        paths = {other: self._find(prefix, other) for other in self._languages}
        return read_vectors(paths[language], vocabulary) if has_vectors(paths, language) else None
