"""The space of a block model's sublayers."""

import numpy as np

from nmt_nas.spaces.blocks import Blocks, Word, Words
from nmt_nas.spaces.diagram import Box, Diagram
from nmt_nas.spaces.paper_spaces import StackSpace, TreeSpace
from nmt_nas.spaces.space import Space, pick
from nmt_nas.spaces.stack import Program

_SIDE_LENGTHS = range(2, 8)
_NAMES = ("self", "ffn", "conv", "rnn")
_CROSS = "cross"
_HEADS = ("1", "2", "4", "8")
_EXPANSIONS = ("1x", "2x", "3x", "4x")
_ACTIVATIONS = ("relu", "relu2", "swish", "reglu", "swiglu")
_WINDOWS = ("2", "3", "5", "7")
_PROGRAMS = StackSpace(length=4)
_TREES = TreeSpace(num_leaves=4)


class BlockSpace(Space):
    """Draws models of the built-in sublayers, for any width that is a multiple of 16.

    Half of their attention has a random program, and half of their recurrences a random tree.
    """

    flag = "blocks"

    def canonical(self, architecture: str) -> str:
        return str(Blocks.parse(architecture))

    def contains(self, architecture: str) -> bool:
        blocks = Blocks.parse(architecture)
        names = {word.name for side in blocks for word in side}
        return names <= {*_NAMES, _CROSS} and all(len(side) in _SIDE_LENGTHS for side in blocks)

    def sample(self, random: np.random.Generator) -> str:
        encoder = _draw_side(_NAMES, random)
        decoder = _draw_side((*_NAMES, _CROSS), random)
        if not _reads_source(decoder):
            decoder = _with_word(decoder, _draw_word(_CROSS, random), random)
        return str(Blocks(encoder, decoder))

    def edit(self, architecture: str, random: np.random.Generator) -> str:
        """Draws one sublayer again."""
        blocks = Blocks.parse(architecture)
        if random.integers(2):
            word = _draw_word(pick(_NAMES, random), random)
            return str(blocks._replace(encoder=_with_word(blocks.encoder, word, random)))
        word = _draw_word(pick((*_NAMES, _CROSS), random), random)
        decoder = _with_word(blocks.decoder, word, random)
        return str(blocks._replace(decoder=decoder) if _reads_source(decoder) else blocks)

    def formula(self, architecture: str) -> str:
        encoder, decoder = (", ".join(map(str, side)) for side in Blocks.parse(architecture))
        return f"encoder: {encoder}; decoder: {decoder}"

    def diagram(self, architecture: str) -> Diagram:
        blocks = Blocks.parse(architecture)
        encoder_top = len(blocks.encoder)  # Its index among the boxes, after that of the source.
        boxes: list[Box] = []
        for name, side, column in (
            ("source", blocks.encoder, 0.0),
            ("target", blocks.decoder, 1.5),
        ):
            boxes.append(Box(name, (), column, 0))
            for row, word in enumerate(side, start=1):
                below = len(boxes) - 1
                inputs = (below, encoder_top) if word.name == _CROSS else (below,)
                label = str(word) if len(str(word)) <= 24 else f"{str(word)[:23]}…"
                boxes.append(Box(label, inputs, column, row))
        return boxes


def _reads_source(decoder: Words) -> bool:
    return any(word.name == _CROSS for word in decoder)


def _with_word(side: Words, word: Word, random: np.random.Generator) -> Words:
    place = random.integers(len(side))
    return (*side[:place], word, *side[place + 1 :])


def _draw_side(names: tuple[str, ...], random: np.random.Generator) -> Words:
    length = pick(_SIDE_LENGTHS, random)
    return tuple(_draw_word(pick(names, random), random) for _ in range(length))


def _draw_word(name: str, random: np.random.Generator) -> Word:
    if name == "ffn":
        return Word(name, (pick(_EXPANSIONS, random), pick(_ACTIVATIONS, random)))
    if name == "conv":
        return Word(name, (pick(_WINDOWS, random),))
    is_searched = bool(random.integers(2))
    if name == "rnn":
        cell = _TREES.sample(random) if is_searched else pick(("lstm", "gru"), random)
        return Word(name, (cell.replace(",", "."),))
    heads = pick(_HEADS, random)
    if is_searched:
        return Word(name, (heads, _draw_program(random).replace(",", ".")))
    return Word(name, (heads,))


def _draw_program(random: np.random.Generator) -> str:
    """A program that ignores the keys or the query is no attention, and is drawn again."""
    while (program := Program.parse(_PROGRAMS.sample(random))).ignores:
        pass
    return str(program.canonical())
