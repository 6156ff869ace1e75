"""The space of genomes, and the genetic operators that stay inside it."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from nmt_nas.errors import InputError
from nmt_nas.settings import setting
from nmt_nas.spaces.catalog import Builder, SpaceSettings
from nmt_nas.spaces.diagram import Diagram
from nmt_nas.spaces.space import Option, Space, pick
from transga.genome import FFN, KINDS, MAX_BLOCKS, MAX_GENE, SIDES, Block, Blocks, Genome, layers_of

_DRAWS = 200  # Of a whole genome, before a sample is found by a walk instead.
_WALK = 40  # Mutations.


class _Edit(NamedTuple):
    """A place in one side's blocks, and what a mutation may do there."""

    position: int
    blocks_removed: int
    insertions: list[Block]  # One of these goes in, if there are any.


@dataclasses.dataclass(frozen=True)
class GenomeSettings(SpaceSettings):
    """Search space"""

    space: str = setting("genome", "What to propose: genome, or a plugin's space.")
    min_blocks: int = setting(5, "Fewest blocks a side.", at_least=1)
    max_blocks: int = setting(8, "Most blocks a side.", at_most=MAX_BLOCKS)
    head_choices: str = setting("2,4", "Heads that an attention layer may have.")
    width_choices: str = setting("512,1024", "Inner widths that a feed-forward layer may have.")

    BUILT_IN: ClassVar[Mapping[str, Builder]] = {"genome": lambda settings: GenomeSpace(settings)}

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_blocks > self.max_blocks:
            raise InputError("--min_blocks must be at most --max_blocks.")
        for name in ("head_choices", "width_choices"):
            self.normalize(name, ",".join(map(str, self.numbers(name))))

    def numbers(self, name: str) -> list[int]:
        words = [word.strip() for word in getattr(self, name).split(",")]
        if len(words) > 8 or not all(w.isdecimal() and 0 < float(w) <= MAX_GENE for w in words):
            raise InputError(f"--{name} takes up to 8 numbers from 1 to {MAX_GENE}, such as 2,4.")
        return sorted(set(map(int, words)))


class GenomeSpace(Space):
    flag = "genome"

    def __init__(
        self, settings: GenomeSettings, size_of: Callable[[Genome], int] = lambda genome: 0
    ) -> None:
        """`size_of` counts a genome's parameters, for --max_parameters."""
        self.settings = settings
        self._size_of = size_of
        self._heads = settings.numbers("head_choices")
        self._widths = settings.numbers("width_choices")
        # Every block that a genome may have: by side, and then by kind.
        self._blocks = [
            [self._blocks_of(kind) for kind in KINDS if kind.startswith(side)] for side in SIDES
        ]
        self._smallest = min(self._plainest(), key=size_of)
        if not self.allows(self._smallest):
            raise InputError(
                f"No genome fits --max_parameters={settings.max_parameters}: the smallest has "
                f"{size_of(self._smallest):,}."
            )

    def canonical(self, architecture: str) -> str:
        return str(Genome.parse(architecture))

    def formula(self, architecture: str) -> str:
        return Genome.parse(architecture).formula()

    def diagram(self, architecture: str) -> Diagram:
        return Genome.parse(architecture).diagram()

    def contains(self, architecture: str) -> bool:
        genome = Genome.parse(architecture)
        layers = layers_of(genome.encoder + genome.decoder)
        return self.allows(genome) and all(gene in self._genes_of(kind) for kind, gene in layers)

    def edit(self, architecture: str, random: np.random.Generator) -> str:
        return str(self.mutate(Genome.parse(architecture), int(random.integers(2)), random))

    def allows(self, genome: Genome) -> bool:
        """Checks a genome's depth and size. The operators only ever choose allowed genes."""
        limits = self.settings
        return (
            all(limits.min_blocks <= len(side) <= limits.max_blocks for side in genome.sides)
            and genome.reads_source
            and not 0 < limits.max_parameters < self._size_of(genome)
        )

    def sample(self, random: np.random.Generator) -> str:
        """Uniform in length, kinds and genes. Under a limit that few meet, a walk within it."""
        for _ in range(_DRAWS):
            lengths = random.integers(self.settings.min_blocks, self.settings.max_blocks + 1, 2)
            encoder, decoder = (
                tuple(self._new_block(side, random) for _ in range(length))
                for side, length in enumerate(lengths)
            )
            if self.allows(genome := Genome(encoder, decoder)):
                return str(genome)
        genome = self._smallest
        for step in range(_WALK):
            genome = self.mutate(genome, step % 2, random)
        return str(genome)

    def cross(
        self, first: Genome, second: Genome, random: np.random.Generator
    ) -> tuple[Genome, Genome]:
        """Cuts both encoders and swaps their tails, and then the decoders."""
        for side in range(2):
            ours = first.sides[side]
            theirs = second.sides[side]
            pairs = (
                (
                    _with(first, side, ours[:our_cut] + theirs[their_cut:]),
                    _with(second, side, theirs[:their_cut] + ours[our_cut:]),
                )
                for our_cut in range(1, len(ours))
                for their_cut in range(1, len(theirs))
            )
            if valid := [pair for pair in pairs if all(map(self.allows, pair))]:
                first, second = pick(valid, random)
        return first, second

    def mutate(self, genome: Genome, side: int, random: np.random.Generator) -> Genome:
        """Adds, removes or alters a block of one side: each as often, among those that can be."""
        old = genome.sides[side]
        kinds = self._blocks[side]
        additions = [_Edit(at, 0, kind) for at in range(len(old) + 1) for kind in kinds]
        removals = [_Edit(at, 1, []) for at in range(len(old))]
        alterations = [_Edit(at, 1, kind) for at in range(len(old)) for kind in kinds]
        for edits in _shuffled([additions, removals, alterations], random):
            for edit in _shuffled(edits, random):
                before = old[: edit.position]
                after = old[edit.position + edit.blocks_removed :]
                inserts: list[Blocks] = [(block,) for block in _shuffled(edit.insertions, random)]
                for inserted in inserts or [()]:
                    changed = _with(genome, side, before + inserted + after)
                    if changed != genome and self.allows(changed):
                        return changed
        return genome

    def _genes_of(self, layer: str) -> list[int]:
        return self._widths if layer == FFN else self._heads

    def _blocks_of(self, kind: str) -> list[Block]:
        choices = map(self._genes_of, KINDS[kind])
        return [Block(kind, genes) for genes in itertools.product(*choices)]

    def _new_block(self, side: int, random: np.random.Generator) -> Block:
        return pick(pick(self._blocks[side], random), random)

    def _plainest(self) -> Iterator[Genome]:
        """The shortest genomes that repeat a narrowest block. The smallest of all is among them."""
        count = self.settings.min_blocks
        encoders, decoders = ([kind[0] for kind in side] for side in self._blocks)
        for encoder, decoder, last in itertools.product(encoders, decoders, decoders):
            genome = Genome((encoder,) * count, (decoder,) * (count - 1) + (last,))
            if genome.reads_source:
                yield genome


def _shuffled(options: Sequence[Option], random: np.random.Generator) -> list[Option]:
    return [options[index] for index in random.permutation(len(options))]


def _with(genome: Genome, side: int, blocks: Blocks) -> Genome:
    return Genome(genome.encoder, blocks) if side else Genome(blocks, genome.decoder)
