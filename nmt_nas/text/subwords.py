"""Learning, applying and undoing BPE (subword-nmt) and SentencePiece."""

import collections
import contextlib
import io
from collections.abc import Callable, Iterable, Sequence

import sentencepiece
from subword_nmt import apply_bpe, learn_bpe

from nmt_nas.errors import InputError
from nmt_nas.text.lines import split_tokens

MODEL_FILES = {"bpe": "bpe.codes", "spm": "spm.model"}
_SPM_MOST_SENTENCES = 2_000_000  # Its trainer holds them all in memory.


def learn(option: str, lines: Iterable[str], size: int) -> bytes:
    """A model of at most `size` BPE merges or SentencePiece pieces."""
    return _learn_bpe(lines, size) if option == "bpe" else _learn_spm(lines, size)


def _learn_bpe(lines: Iterable[str], merges: int) -> bytes:
    counts = collections.Counter(word for line in lines for word in split_tokens(line))
    codes = io.StringIO()
    if any(len(word) > 1 for word in counts):
        with contextlib.redirect_stderr(io.StringIO()):  # Its own progress bar.
            entries = [f"{word} {count}" for word, count in counts.items()]
            learn_bpe.learn_bpe(entries, codes, merges, is_dict=True)
    if codes.getvalue().count("\n") < 2:  # The first line is a header.
        raise InputError("The training text is too small to learn any BPE merge.")
    return codes.getvalue().encode()


def _learn_spm(lines: Iterable[str], size: int) -> bytes:
    model = io.BytesIO()
    sentencepiece.set_random_generator_seed(0)
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(lines),
            model_writer=model,
            vocab_size=size,
            hard_vocab_limit=False,
            character_coverage=1.0,
            input_sentence_size=_SPM_MOST_SENTENCES,
            minloglevel=2,
        )
    except RuntimeError as error:
        reason = str(error).rpartition("] ")[2]
        raise InputError(f"SentencePiece cannot learn --vocab_size={size}: {reason}") from None
    return model.getvalue()


def segmenter(option: str, model: bytes) -> Callable[[str], list[str]]:
    if option == "bpe":
        bpe = apply_bpe.BPE(io.StringIO(model.decode()))
        return lambda line: bpe.segment_tokens(split_tokens(line))
    if option == "spm":
        processor = sentencepiece.SentencePieceProcessor(model_proto=model)
        return lambda line: processor.encode(line, out_type=str)
    return split_tokens


def join(option: str, tokens: Sequence[str], drop_unfinished: bool = False) -> str:
    """Words separated by spaces. The tutorial drops a last BPE word that lacks its end."""
    if option == "spm":
        return "".join(tokens).replace("▁", " ").strip()
    if option != "bpe":
        return " ".join(tokens)
    words, word = [], ""
    for token in tokens:
        word += token.removesuffix("@@")
        if not token.endswith("@@"):
            words.append(word)
            word = ""
    return " ".join([*words, word] if word and not drop_unfinished else words)
