"""Learning, applying and undoing BPE (subword-nmt) and SentencePiece.

A SentencePiece model that is learnt here is *lossless*: it changes no character, and spells one
that it lacks in byte pieces such as <0xC2>. The models in folders of version 1 are not.
"""

import collections
import contextlib
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

import sentencepiece
from subword_nmt import apply_bpe, learn_bpe

from nmt_nas.errors import InputError
from nmt_nas.text.lines import split_tokens

BYTE_PIECES = {f"<0x{value:02X}>": bytes([value]) for value in range(256)}
SPACE_MARK = "▁"  # SentencePiece writes a space so, and would take a literal one for a space.
# So a literal mark enters it as a control character, which tidy text never holds since it counts
# as white space. That character's piece is then replaced by the mark's own three bytes.
STAND_IN = "\x1f"
STAND_IN_PIECE = "<0x1F>"
SPACE_MARK_PIECES = "<0xE2> <0x96> <0x81>"

_SPM_MOST_SENTENCES = 2_000_000  # Its trainer holds them all in memory.
# The trainer skips a line that holds ▅, or that is over 4,192 bytes long. Raising that limit makes
# a long line without spaces take quadratic time, so it gets stretches of a thousand characters.
_SPM_RESERVED = re.compile(f"[{SPACE_MARK}▅]")
_SPM_STRETCH = re.compile(r".{1,1000}(?: |$)|.{1000}")
_WHITE_SPACE = re.compile(r"\s")


def learn(option: str, lines: Iterable[str], size: int) -> bytes:
    """Learns a model of at most `size` BPE merges, or `size` pieces and the 256 bytes."""
    if option == "bpe":
        return _learn_bpe(lines, size)
    return _learn_spm(lines, size)


def _learn_bpe(lines: Iterable[str], merges: int) -> bytes:
    counts = collections.Counter(word for line in lines for word in split_tokens(line))
    codes = io.StringIO()
    if any(len(word) > 1 for word in counts):
        with contextlib.redirect_stderr(io.StringIO()):  # Its own progress bar.
            entries = [f"{word} {count}" for word, count in counts.items()]
            learn_bpe.learn_bpe(entries, codes, merges, is_dict=True)
    model = codes.getvalue().encode()
    if not bpe_merges(model):
        raise InputError("The training text is too small to learn any BPE merge.")
    return model


def _learn_spm(lines: Iterable[str], size: int) -> bytes:
    model = io.BytesIO()
    sentencepiece.set_random_generator_seed(0)
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=_stretches(lines),
            model_writer=model,
            vocab_size=size + len(BYTE_PIECES),
            hard_vocab_limit=False,
            character_coverage=1.0,
            byte_fallback=True,
            normalization_rule_name="identity",
            input_sentence_size=_SPM_MOST_SENTENCES,
            minloglevel=2,
        )
    except (RuntimeError, ValueError) as error:
        reason = str(error).rpartition("] ")[2] or "the text has nothing to learn from."
        too_small = re.search(r"required_chars\. \d+ vs (\d+)", reason)
        if too_small:
            least = int(too_small[1]) - len(BYTE_PIECES)
            reason = f"the text's characters alone need {least}. Give more, or --vocab_size=auto."
        raise InputError(f"SentencePiece cannot learn --vocab_size={size}: {reason}") from None
    return model.getvalue()


def _stretches(lines: Iterable[str]) -> Iterator[str]:
    for line in lines:
        yield from _SPM_STRETCH.findall(_SPM_RESERVED.sub(" ", line))


def bpe_merges(model: bytes) -> list[str]:
    """Lists a BPE model's merges in order, each as two symbols with a space between."""
    return model.decode().rstrip("\n").split("\n")[1:]  # The first line is a header.


def pieces(model: bytes) -> list[str]:
    """Lists all that a SentencePiece model can emit, apart from the special tokens."""
    processor = _processor(model)
    ids = range(len(processor))
    return [
        processor.id_to_piece(index)
        for index in ids
        if not processor.is_control(index) and not processor.is_unknown(index)
    ]


def is_lossless(model: bytes) -> bool:
    """Tells whether a SentencePiece model has byte pieces."""
    processor = _processor(model)
    return bool(processor.is_byte(processor.piece_to_id(STAND_IN_PIECE)))


def is_well_formed(option: str, model: bytes) -> bool:
    if option == "bpe":
        merges = bpe_merges(model)
        return bool(merges) and all(len(merge.split(" ")) == 2 for merge in merges)
    if not model:
        return False
    try:
        processor = _processor(model)
    except (RuntimeError, ValueError):
        return False
    # A file that is cut between two fields still loads. It then has no bytes and no normaliser.
    return is_lossless(model) or "2" in processor.normalize("²")


def _processor(model: bytes) -> sentencepiece.SentencePieceProcessor:
    return sentencepiece.SentencePieceProcessor(model_proto=model)


def segmenter(option: str, model: bytes) -> Callable[[str], list[str]]:
    """Makes the function that splits a line into tokens. With no model, they are its words."""
    if not model:
        return split_tokens
    if option == "bpe":
        bpe = apply_bpe.BPE(io.StringIO(model.decode()))
        return lambda line: bpe.segment_tokens(split_tokens(line))
    processor = _processor(model)
    if not is_lossless(model):
        return lambda line: processor.encode(line, out_type=str)

    def segment(line: str) -> list[str]:
        found = processor.encode(line.replace(SPACE_MARK, STAND_IN), out_type=str)
        return split_tokens(" ".join(found).replace(STAND_IN_PIECE, SPACE_MARK_PIECES))

    return segment


def join(option: str, tokens: Sequence[str], drop_unfinished: bool = False) -> str:
    """Gives words separated by spaces. The tutorial drops a last BPE word that lacks its end."""
    if option == "spm":
        return join_pieces(tokens).strip()
    if option != "bpe":
        return " ".join(tokens)
    words = []
    word = ""
    for token in tokens:
        word += token.removesuffix("@@")
        if not token.endswith("@@"):
            words.append(word)
            word = ""
    if word and not drop_unfinished:
        words.append(word)
    return " ".join(words)


def join_pieces(tokens: Sequence[str]) -> str:
    """Undoes SentencePiece. Bytes that spell no character become U+FFFD."""
    if not has_byte_pieces(tokens):
        return "".join(tokens).replace(SPACE_MARK, " ")
    text = b"".join(map(piece_bytes, tokens)).decode(errors="replace")
    # A model can emit the byte of a newline, and its translation must still be one line.
    return _WHITE_SPACE.sub(" ", text)


def has_byte_pieces(tokens: Iterable[str]) -> bool:
    return not BYTE_PIECES.keys().isdisjoint(tokens)


def piece_bytes(piece: str) -> bytes:
    """Gives the UTF-8 that a piece stands for."""
    return BYTE_PIECES.get(piece) or piece.replace(SPACE_MARK, " ").encode()
