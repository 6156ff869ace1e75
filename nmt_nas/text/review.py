"""What `prepare` tells a person about a new data folder: a few plain lines, and warnings."""

import itertools
import logging
import re
from typing import Any

from nmt_nas.text import raw_scores
from nmt_nas.text.config import SIDES, TARGET, TextConfig
from nmt_nas.text.data_folder import DataFolder
from nmt_nas.text.languages import is_unspaced, language_of_script
from nmt_nas.text.lines import read_lines, split_tokens
from nmt_nas.text.prepare_config import PrepareConfig

_log = logging.getLogger(__name__)
_MOST_UNKNOWN = 0.3
_MOST_BLEU_LOST = 1.0
# BLEU is blind to some damage, such as a space beside a slash or inside a Thai word.
_MOST_LINES_CHANGED = 0.1
_SAMPLE_LINES = 3000
_SHOWN_CHARACTERS = 160
_CURE = "--subword_option=spm"
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def review(folder: DataFolder, config: PrepareConfig, summary: dict[str, Any]) -> None:
    """Logs what the folder holds, and then whatever looks wrong with it."""
    _describe(folder, config, summary)
    _check_overlap(config, summary)
    _check_spaces(folder)
    for side in SIDES:
        _check_unknown(folder.config, side, config, summary)
    _check_round_trip(folder)


def _describe(folder: DataFolder, config: PrepareConfig, summary: dict[str, Any]) -> None:
    kept = [f"{summary[split]['pairs']:,} {split}" for split in config.splits]
    _log.info("Pairs in %s: %s.", folder.path, ", ".join(kept))
    for reason in ("for an empty side", "for length"):
        key = f"dropped {reason}".replace(" ", "_")
        dropped = sum(summary[split].get(key, 0) for split in config.splits)
        if dropped:
            _log.info("Dropped %s: %s.", reason, f"{dropped:,}")
    sizes = [f"{size:,} for {suffix}" for suffix, size in summary["vocab_size"].items()]
    _log.info("Tokens in the vocabulary: %s.", ", ".join(sizes))
    _log.info("The first training pair, as text and as tokens:")
    for side, suffix in enumerate(folder.config.suffixes):
        text = next(read_lines(folder.raw_files("train")[side]))
        tokens = next(read_lines(folder.files("train")[side]))
        _log.info("  %s: %s", suffix, _shown(text))
        _log.info("  %s  %s", " " * len(suffix), _shown(tokens))


def _check_overlap(config: PrepareConfig, summary: dict[str, Any]) -> None:
    for split in config.splits[1:]:
        repeated = summary[split]["sources_also_in_train"]
        if repeated:
            _log.warning(
                "%d of the %d %s sources are also in train, which flatters the scores. "
                "--%s_size makes a split that keeps equal sources together.",
                repeated,
                summary[split]["pairs"],
                split,
                split,
            )


def _check_spaces(folder: DataFolder) -> None:
    text = folder.config
    if text.tokenized or text.subword_option == "spm":
        return
    for side in SIDES:
        sample = itertools.islice(read_lines(folder.raw_files("train")[side]), _SAMPLE_LINES)
        if is_unspaced(text.languages[side]) or is_unspaced(language_of_script(sample)):
            _log.warning(
                "The %s text has no spaces between its words, so Moses cannot find them. Use %s.",
                text.suffixes[side],
                _CURE,
            )


def _check_unknown(
    text: TextConfig, side: int, config: PrepareConfig, summary: dict[str, Any]
) -> None:
    suffix = text.suffixes[side]
    rates = {split: summary[split]["unknown_rate"][suffix] for split in config.splits}
    worst = max(rates, key=rates.__getitem__)
    if rates[worst] <= _MOST_UNKNOWN:
        return
    if config.vocab_prefix:
        advice = "Check that the vocabulary of --vocab_prefix is for this text."
    elif config.tokenizer_from:
        advice = "Check that the folder of --tokenizer_from is for this text."
    else:
        advice = f"With {_CURE}, none is."
    share = f"{rates[worst]:.0%}"
    _log.warning("%s of the %s tokens in %s are <unk>. %s", share, suffix, worst, advice)


def _check_round_trip(folder: DataFolder) -> None:
    """Decodes the dev references' own tokens, which is the best that a model could do."""
    text = folder.config
    tokenizer = folder.tokenizer()
    references = list(itertools.islice(read_lines(folder.raw_files("dev")[TARGET]), _SAMPLE_LINES))
    if text.lowercase:
        references = [line.lower() for line in references]
    lines = itertools.islice(read_lines(folder.files("dev")[TARGET]), _SAMPLE_LINES)
    returned = [tokenizer.decode(split_tokens(line)) for line in lines]
    changed = [pair for pair in zip(references, returned, strict=True) if pair[0] != pair[1]]
    if not changed:
        return
    lost = _bleu(references, references, text) - _bleu(returned, references, text)
    is_serious = lost > _MOST_BLEU_LOST or len(changed) > _MOST_LINES_CHANGED * len(references)
    before, after = min(changed, key=lambda pair: len(pair[0]))
    _log.log(
        logging.WARNING if is_serious else logging.INFO,
        "The tokeniser changes %d of %d dev references, so a perfect translation loses %.1f BLEU:\n"
        "  given:    %s\n"
        "  returned: %s\n"
        "  New subwords from %s return text unchanged.",
        len(changed),
        len(references),
        lost,
        _shown(before),
        _shown(after),
        _CURE,
    )


def _bleu(predictions: list[str], references: list[str], text: TextConfig) -> float:
    statistics = raw_scores.sacrebleu_statistics(predictions, references, text)
    return float(raw_scores.sacrebleu_of(statistics.sum(axis=0)))


def _shown(line: str) -> str:
    """Shortens a line, and keeps its control characters from the terminal."""
    if len(line) > _SHOWN_CHARACTERS:
        line = f"{line[:_SHOWN_CHARACTERS]}..."
    return _CONTROL.sub("\ufffd", line)
