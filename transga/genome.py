"""Genomes (paper 2, section 2): a Transformer's blocks, and a gene for each of their layers.

    E0:4:1024,E1:512:2,D0:4:4:1024

An attention layer's gene is its heads, and a feed-forward layer's its inner width.
"""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple, Self

from nmt_nas.errors import InputError
from nmt_nas.spaces.diagram import Box, Diagram
from nmt_nas.spaces.words import split_words, unexpected

SELF, MASKED, CROSS, FFN = "MHA", "masked MHA", "cross MHA", "FFN"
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
SIDES = ("E", "D")  # A kind's first letter.
MAX_BLOCKS, MAX_GENE = 64, 65536  # MAX_BLOCKS is for each side.


class Block(NamedTuple):
    kind: str
    genes: tuple[int, ...]

    def __str__(self) -> str:
        return ":".join([self.kind, *map(str, self.genes)])

    @property
    def layers(self) -> list[tuple[str, int]]:
        return list(zip(KINDS[self.kind], self.genes, strict=True))


Blocks = tuple[Block, ...]


def layers_of(blocks: Blocks) -> Iterator[tuple[str, int]]:
    return (layer for block in blocks for layer in block.layers)


@dataclasses.dataclass(frozen=True)
class Genome:
    encoder: Blocks
    decoder: Blocks

    @classmethod
    def parse(cls, text: str) -> Self:
        words = split_words(text)
        if len(words) > 2 * MAX_BLOCKS:
            raise InputError(
                f"The genome has {len(words)} blocks; the limit is {MAX_BLOCKS} a side."
            )
        blocks = [_parse_block(words, index) for index in range(len(words))]
        genome = cls(*(tuple(b for b in blocks if b.kind[0] == side) for side in SIDES))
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

    def parameters(self, width: int, embedding_rows: int) -> int:
        """The output layer is the target's embedding, so it adds none."""
        total = embedding_rows * width
        for kind, gene in layers_of(self.encoder + self.decoder):
            own = 2 * width * gene + gene + width if kind == FFN else 4 * (width * width + width)
            total += own + 2 * width  # Its layer normalisation.
        return total

    def formula(self) -> str:
        """The layers, from the bottom up. Each is layernorm(x + f(x))."""
        encoder, decoder = (" | ".join(map(_spell, blocks)) for blocks in self.sides)
        return f"encoder: {encoder}; decoder: {decoder}"

    def diagram(self) -> Diagram:
        """Each decoder block with a cross MHA also reads the top of the encoder."""
        boxes: list[Box] = []
        for column, (source, blocks) in enumerate(zip(_INPUTS, self.sides, strict=True)):
            boxes.append(Box(source, (), 1.5 * column, 0))
            for row, block in enumerate(blocks, start=1):
                label = "\n".join(f"{kind} ({gene})" for kind, gene in block.layers[::-1])
                encoded = (len(self.encoder),) * (CROSS in KINDS[block.kind])
                boxes.append(Box(label, (len(boxes) - 1, *encoded), 1.5 * column, row))
        return boxes

    def drawing(self) -> list[str]:
        """Lines of text: the two stacks side by side, read from the top down."""
        columns = [_draw(title, side) for title, side in zip(_TITLES, self.sides, strict=True)]
        height = max(map(len, columns))
        left, right = (column + [""] * (height - len(column)) for column in columns)
        return [f"{a:{_BOX + 8}}{b}".rstrip() for a, b in zip(left, right, strict=True)]


_TITLES, _INPUTS, _BOX = ("encoder", "decoder"), ("source", "target"), 24


def _spell(block: Block) -> str:
    return ", ".join(f"{kind}({gene})" for kind, gene in block.layers)


def _draw(title: str, blocks: Blocks) -> list[str]:
    lines = [title]
    for index, block in enumerate(blocks):
        left, right = ("├", "┤") if index else ("┌", "┐")
        lines.append(f"{left}{f'─ {block.kind} ':─<{_BOX + 2}}{right}")
        for kind, gene in block.layers:
            lines.append(f"│ {f'{kind}, {gene} ' + ('wide' if kind == FFN else 'heads'):{_BOX}} │")
    return [*lines, f"└{'─' * (_BOX + 2)}┘"]


def _parse_block(words: list[str], index: int) -> Block:
    kind, *genes = (part.strip() for part in words[index].upper().split(":"))
    if kind not in KINDS:
        raise unexpected("genome", words, index, [f"{name}:..." for name in KINDS])
    are_numbers = all(g.isdecimal() and len(g) < 9 and 0 < int(g) <= MAX_GENE for g in genes)
    if len(genes) != len(KINDS[kind]) or not are_numbers:
        form = ":".join("<width>" if layer == FFN else "<heads>" for layer in KINDS[kind])
        raise unexpected("genome", words, index, [f"{kind}:{form}, each from 1 to {MAX_GENE}"])
    return Block(kind, tuple(map(int, genes)))
