"""Translates text with a trained model, or with several as an ensemble."""

import itertools
import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, overload

from nmt_nas.console import counted
from nmt_nas.errors import InputError
from nmt_nas.text import sentences
from nmt_nas.text.config import MAX_TOKENS, SOURCE, TARGET
from nmt_nas.text.lines import normalize, split_tokens
from nmt_nas.text.metrics import unsegment
from nmt_nas.text.vocabulary import UNKNOWN_ID
from nmt_nas.training.devices import count_lanes
from nmt_nas.translation.config import expand_beam
from nmt_nas.translation.data import HeldOut
from nmt_nas.translation.ensemble import load_ensemble
from nmt_nas.translation.inference import Inference
from nmt_nas.translation.scoring import Scorer
from nmt_nas.translation.settings import TranslationSettings
from nmt_nas.tutorial.folder import open_model_folder

_log = logging.getLogger(__name__)
_FAR_LONGER = 1.5  # Times the longest source in training.


class Translation(NamedTuple):
    text: str
    score: float  # The log-probability, with beam search's penalties; 0 for a blank line.


class Translator:
    def __init__(
        self,
        model_dir: str | Path,
        tokenized: bool | None = None,
        *,
        kind: type[TranslationSettings] | None = None,
        ensemble_with: Sequence[str | Path] = (),
        split_sentences: bool = False,
        replace_unknown: bool = False,
        **decoding: Any,
    ) -> None:
        """Loads the newest checkpoint or, after early stopping, the best.

        Args:
          model_dir: a model folder, ours or the tutorial's. Nothing is written to it.
          tokenized: whether text goes in and out as tokens; by default, as in the training data.
          kind: refuses a model of another family. One of `transga` needs `transga.config` imported.
          ensemble_with: more models of the same vocabularies. The first one's settings apply.
          split_sentences: translates each sentence of a line on its own, and joins the results.
          replace_unknown: for each <unk>, copies the source token that the model attended to.
          **decoding: settings of `DecodeConfig`, or `beam`, which override the saved ones.
        """
        if isinstance(ensemble_with, str | Path):
            ensemble_with = [ensemble_with]
        folders = [open_model_folder(Path(path), kind) for path in (model_dir, *ensemble_with)]
        folder = folders[0]
        settings = folder.settings.with_decoding(expand_beam(decoding))
        if replace_unknown and not all(one.settings.has_alignments for one in folders):
            raise InputError("--replace_unknown needs a model with attention.")
        self._folder = folder
        self._settings = settings
        self._splits_sentences = split_sentences
        self._replaces_unknown = replace_unknown
        self.tokenizer = folder.tokenizer()
        if tokenized is not None:
            self.tokenizer = self.tokenizer.for_text(tokenized)
        if self._lacks_subword_model:
            _log.info("%s has no subword model: give input that is split into subwords.", model_dir)
        vocabularies = [side.vocabulary for side in folder.sides]
        model = load_ensemble(folders, settings)
        self._inference = Inference(model, vocabularies, settings, count_lanes())
        # A folder of version 1 does not know its longest source, but none was past its limit.
        self._longest_source = folder.history.longest_source or settings.batches.src_max_len
        self._has_warned_of_length = False
        self._sentences_read = 0
        self._unknown_words = 0

    @overload
    def translate(self, lines: str) -> str: ...  # type: ignore[overload-overlap]

    @overload
    def translate(self, lines: Iterable[str]) -> list[str]: ...

    def translate(self, lines: str | Iterable[str]) -> str | list[str]:
        """Gives one line for each line, a blank one for a blank one, and a string for a string."""
        if isinstance(lines, str):
            return self.translate([lines])[0]
        if not self._splits_sentences:
            return [found[0].text for found in self._decode(list(lines))]
        languages = self.tokenizer.config.languages
        by_line = [sentences.split_sentences(line, languages[SOURCE]) for line in lines]
        translated = iter(self._decode([sentence for line in by_line for sentence in line]))
        joined = []
        for line in by_line:
            texts = [found[0].text for found in itertools.islice(translated, len(line))]
            joined.append(sentences.join_sentences(texts, languages[TARGET]))
        return joined

    def n_best(self, lines: Iterable[str], count: int) -> list[list[Translation]]:
        """Gives up to `count` translations of each line, best first. It needs so wide a beam."""
        if isinstance(lines, str):
            raise InputError("n_best takes a list of lines, and not one string.")
        if self._splits_sentences:
            raise InputError("Give --n_best or --split_sentences, not both.")
        if not 0 < count <= self._settings.decoding.hypotheses:
            raise InputError(f"--n_best={count} needs a beam as wide, such as --beam={count}.")
        return self._decode(list(lines), count)

    def report_unknown_words(self) -> None:
        """Logs how many <unk> the best translations have had so far, if any."""
        if not self._unknown_words:
            return
        words = counted(self._unknown_words, "unknown word")
        if self._replaces_unknown:
            _log.info("Copied from the source: %s.", words)
        else:
            _log.warning(
                "The translations have %s, written as <unk>. --replace_unknown copies them from "
                "the source, and a model of --subword_option=spm has none.",
                words,
            )

    def likelihood(
        self, sources: Sequence[str], references: Sequence[str], subword_option: str = ""
    ) -> dict[str, float]:
        """Gives the references' perplexity and bits a character, if they can be made its tokens.

        `subword_option` names any subwords into which the references are already split.
        """
        if self._lacks_subword_model and not subword_option:
            return {}
        pairs = []
        raw_targets = []
        for source, reference in zip(sources, references, strict=True):
            raw = normalize(unsegment(reference, subword_option))
            target_tokens = self.tokenizer.encode(raw, TARGET)
            if self._lacks_subword_model:
                target_tokens = split_tokens(reference)
            source_tokens = self.tokenizer.encode(source)
            source_tokens = source_tokens[: self._settings.decoding.src_max_len_infer or MAX_TOKENS]
            if source_tokens and 0 < len(target_tokens) <= MAX_TOKENS:
                pairs.append((" ".join(source_tokens), " ".join(target_tokens)))
                raw_targets.append(raw)
        if not pairs:
            return {}
        scorer = Scorer(
            self._inference, HeldOut(pairs, self._folder.sides, self.tokenizer, raw_targets)
        )
        return scorer.scores(["bits_per_character"], self._settings.scoring_batch_size)

    @property
    def _lacks_subword_model(self) -> bool:
        return bool(self.tokenizer.config.subword_option) and not self.tokenizer.has_subword_model

    def _decode(self, texts: Sequence[str], n_best: int = 0) -> list[list[Translation]]:
        """Without `n_best`, gives each text's best translation, and no score."""
        sources = [self.tokenizer.encode(text) for text in texts]
        self._warn_of_length(sources)
        found = self._inference.decode(
            list(map(self._inference.encode, sources)),
            first_line=self._sentences_read,
            best_only=n_best <= 1,
            with_scores=n_best > 0,
        )
        self._sentences_read += len(texts)
        results = []
        for source, hypotheses in zip(sources, found, strict=True):
            self._unknown_words += hypotheses[0].ids.count(UNKNOWN_ID)
            # A blank line has one translation, and a beam's slots may not all have been filled.
            kept = hypotheses[: max(1, n_best)] if source else hypotheses[:1]
            kept = kept[:1] + [one for one in kept[1:] if one.score > float("-inf")]
            results.append([Translation(self._text(source, one.ids), one.score) for one in kept])
        return results

    def _text(self, source: Sequence[str], ids: Sequence[int]) -> str:
        tokens = self._inference.target.decode(ids)
        unknown = [place for place in range(len(tokens)) if ids[place] == UNKNOWN_ID]
        if unknown and self._replaces_unknown:
            weights = self._inference.alignment(self._inference.encode(source), ids, traced=True)
            for place in unknown:
                tokens[place] = source[weights[place].argmax()]
                if self.tokenizer.config.subword_option == "bpe":  # Or it would join the next word.
                    tokens[place] = tokens[place].removesuffix("@@")
        return self.tokenizer.decode(tokens)

    def _warn_of_length(self, sources: Sequence[Sequence[str]]) -> None:
        if self._has_warned_of_length or not self._longest_source:
            return
        longest = max(map(len, sources), default=0)
        if longest > _FAR_LONGER * self._longest_source:
            self._has_warned_of_length = True
            hint = (
                ""
                if self._splits_sentences
                else " If it holds several sentences, add --split_sentences."
            )
            _log.warning(
                "A line has %d tokens, and the model was trained on sentences of at most %d. "
                "It may repeat or drop parts.%s",
                longest,
                self._longest_source,
                hint,
            )
