"""Genomes (paper 2, section 2): a Transformer's blocks, and a gene for each of their layers.

    E0:4:1024,E1:512:2,D0:4:4:1024

A block is written as its kind, then its genes. The gene of a multi-head attention layer (MHA) is
its number of heads, and that of a feed-forward layer (FFN) is its inner width.
"""

import dataclasses
import itertools
from collections.abc import Iterator
from typing import NamedTuple, Self

from nmt_nas.errors import InputError
from nmt_nas.spaces import blocks as block_strings
from nmt_nas.spaces.diagram import Box, Diagram
from nmt_nas.spaces.words import split_words, unexpected

# The kinds of layer.
SELF = "MHA"  # The source attends to itself.
MASKED = "masked MHA"  # The target attends to its own past.
CROSS = "cross MHA"  # The target attends to the source.
FFN = "FFN"

# The kinds of block, each with its layers from the bottom up.
KINDS = {
    "E0": (SELF, FFN),
    "E1": (FFN, SELF),
    "E2": (SELF, SELF),
    "E3": (FFN, FFN),
    "D0": (MASKED, CROSS, FFN),
    "D1": (MASKED, FFN, CROSS),
    "D2": (MASKED, CROSS, CROSS),
    "D3": (MASKED, FFN, FFN),
}
SIDES = ("E", "D")  # The first letter of an encoder's and of a decoder's kinds of block.
MAX_BLOCKS = 64  # For each side.
MAX_GENE = 65536

_MOST_DIGITS = 8  # A longer gene is refused before it is read as a number.
_TEXT_WIDTH = 24  # Of a layer's description in `Genome.drawing`.
_COLUMN_WIDTH = _TEXT_WIDTH + 8  # Of a whole stack there, with its frame and a gap.


class Block(NamedTuple):
    """A kind of block, with one gene for each of its layers."""

    kind: str
    genes: tuple[int, ...]

    def __str__(self) -> str:
        return ":".join([self.kind, *map(str, self.genes)])

    @property
    def layers(self) -> list[tuple[str, int]]:
        """Each layer's kind and gene, from the bottom up."""
        return list(zip(KINDS[self.kind], self.genes, strict=True))


Blocks = tuple[Block, ...]


def layers_of(blocks: Blocks) -> Iterator[tuple[str, int]]:
    """Yields the kind and gene of every layer, from the bottom up."""
    return (layer for block in blocks for layer in block.layers)


@dataclasses.dataclass(frozen=True)
class Genome:
    """The blocks of a Transformer's two sides, from the bottom up."""

    encoder: Blocks
    decoder: Blocks

    @classmethod
    def parse(cls, text: str) -> Self:
        """Reads a genome's string, and raises `InputError` unless it can translate."""
        words = split_words(text)
        if len(words) > 2 * MAX_BLOCKS:
            raise InputError(
                f"The genome has {len(words)} blocks; the limit is {MAX_BLOCKS} a side."
            )
        blocks = [_parse_block(words, index) for index in range(len(words))]
        genome = cls(
            encoder=tuple(block for block in blocks if block.kind.startswith("E")),
            decoder=tuple(block for block in blocks if block.kind.startswith("D")),
        )
        if [*genome.encoder, *genome.decoder] != blocks:
            raise InputError("A genome lists its encoder blocks (E) before its decoder blocks (D).")
        if not all(0 < len(side) <= MAX_BLOCKS for side in genome.sides):
            raise InputError(f"A genome needs from 1 to {MAX_BLOCKS} blocks of each of E and D.")
        if not genome.reads_source:
            raise InputError("With D3 blocks alone, the decoder cannot see the source sentence.")
        return genome

    def __str__(self) -> str:
        return ",".join(map(str, [*self.encoder, *self.decoder]))

    @property
    def sides(self) -> tuple[Blocks, Blocks]:
        return self.encoder, self.decoder

    @property
    def reads_source(self) -> bool:
        return any(kind == CROSS for kind, _ in layers_of(self.decoder))

    def as_blocks(self) -> block_strings.Blocks:
        """Gives the same layers as the sublayers of a block model."""
        encoder, decoder = (tuple(itertools.starmap(_word, layers_of(side))) for side in self.sides)
        return block_strings.Blocks(encoder, decoder)

    def parameters(self, width: int, embedding_rows: int) -> int:
        """Counts the model's parameters. The output layer is the embedding, so it adds none."""
        total = embedding_rows * width
        for kind, gene in layers_of(self.encoder + self.decoder):
            if kind == FFN:
                total += (width * gene + gene) + (gene * width + width)
            else:
                total += 4 * (width * width + width)  # Query, key, value and output.
            total += 2 * width  # Its layer normalisation.
        return total

    def formula(self) -> str:
        """Lists the layers on one line, from the bottom up. Each is layernorm(x + f(x))."""
        return f"encoder: {_spell(self.encoder)}; decoder: {_spell(self.decoder)}"

    def diagram(self) -> Diagram:
        """Lays out the two stacks as boxes. A block with a cross MHA reads the encoder's top."""
        encoder_top = len(self.encoder)  # Its index among the boxes, after that of the source.
        boxes: list[Box] = []
        for name, blocks, column in (("source", self.encoder, 0.0), ("target", self.decoder, 1.5)):
            boxes.append(Box(name, (), column, 0))
            for row, block in enumerate(blocks, start=1):
                label = "\n".join(f"{kind} ({gene})" for kind, gene in reversed(block.layers))
                inputs = [len(boxes) - 1]
                if CROSS in KINDS[block.kind]:
                    inputs.append(encoder_top)
                boxes.append(Box(label, tuple(inputs), column, row))
        return boxes

    def drawing(self) -> list[str]:
        """Draws the two stacks side by side as lines of text, to be read from the top down."""
        encoder = _draw("encoder", self.encoder)
        decoder = _draw("decoder", self.decoder)
        return [
            f"{left:{_COLUMN_WIDTH}}{right}".rstrip()
            for left, right in itertools.zip_longest(encoder, decoder, fillvalue="")
        ]


def _word(kind: str, gene: int) -> block_strings.Word:
    if kind == FFN:
        return block_strings.Word("ffn", (str(gene), "relu"))
    return block_strings.Word("cross" if kind == CROSS else "self", (str(gene),))


def _spell(blocks: Blocks) -> str:
    spelt = [", ".join(f"{kind}({gene})" for kind, gene in block.layers) for block in blocks]
    return " | ".join(spelt)


def _draw(title: str, blocks: Blocks) -> list[str]:
    inner_width = _TEXT_WIDTH + 2
    lines = [title]
    for index, block in enumerate(blocks):
        rule = f"─ {block.kind} ".ljust(inner_width, "─")
        lines.append(f"┌{rule}┐" if index == 0 else f"├{rule}┤")
        for kind, gene in block.layers:
            unit = "wide" if kind == FFN else "heads"
            description = f"{kind}, {gene} {unit}"
            lines.append(f"│ {description:{_TEXT_WIDTH}} │")
    lines.append(f"└{'─' * inner_width}┘")
    return lines


def _parse_block(words: list[str], index: int) -> Block:
    kind, *genes = (part.strip() for part in words[index].upper().split(":"))
    if kind not in KINDS:
        raise unexpected("genome", words, index, [f"{name}:..." for name in KINDS])
    if len(genes) != len(KINDS[kind]) or not all(map(_is_gene, genes)):
        pattern = ":".join("<width>" if layer == FFN else "<heads>" for layer in KINDS[kind])
        raise unexpected("genome", words, index, [f"{kind}:{pattern}, each from 1 to {MAX_GENE}"])
    return Block(kind, tuple(map(int, genes)))


def _is_gene(text: str) -> bool:
    return text.isdecimal() and len(text) <= _MOST_DIGITS and 0 < int(text) <= MAX_GENE
