"""The space of genomes, and the genetic operators that stay inside it."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from nmt_nas.errors import InputError
from nmt_nas.settings import setting
from nmt_nas.spaces.diagram import Diagram
from nmt_nas.spaces.space import Option, Space, SpaceSettings, pick
from transga.genome import FFN, KINDS, MAX_BLOCKS, MAX_GENE, SIDES, Block, Blocks, Genome

_DRAWS, _WALK = 200, 40


@dataclasses.dataclass(frozen=True)
class GenomeSettings(SpaceSettings):
    """Search space"""

    min_blocks: int = setting(5, "Fewest blocks a side.", at_least=1)
    max_blocks: int = setting(8, "Most blocks a side.", at_most=MAX_BLOCKS)
    head_choices: str = setting("2,4", "Heads that an attention layer may have.")
    width_choices: str = setting("512,1024", "Inner widths that a feed-forward layer may have.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_blocks > self.max_blocks:
            raise InputError("--min_blocks must be at most --max_blocks.")
        for name in ("head_choices", "width_choices"):
            object.__setattr__(self, name, ",".join(map(str, self.numbers(name))))

    def numbers(self, name: str) -> list[int]:
        words = [word.strip() for word in getattr(self, name).split(",")]
        if len(words) > 8 or not all(w.isdecimal() and 0 < float(w) <= MAX_GENE for w in words):
            raise InputError(f"--{name} takes up to 8 numbers from 1 to {MAX_GENE}, such as 2,4.")
        return sorted(set(map(int, words)))

    def build(self) -> "GenomeSpace":
        return GenomeSpace(self)


class GenomeSpace(Space):
    flag = "genome"

    def __init__(
        self, settings: GenomeSettings, size_of: Callable[[Genome], int] = lambda genome: 0
    ) -> None:
        self.settings, self._size_of = settings, size_of
        heads, widths = map(settings.numbers, ("head_choices", "width_choices"))
        # Every block that a side may have, by kind.
        self._blocks = [
            [
                [Block(kind, genes) for genes in itertools.product(*_choices(kind, heads, widths))]
                for kind in KINDS
                if kind[0] == side
            ]
            for side in SIDES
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
        return self.allows(Genome.parse(architecture))

    def edit(self, architecture: str, random: np.random.Generator) -> str:
        return str(self.mutate(Genome.parse(architecture), int(random.integers(2)), random))

    def allows(self, genome: Genome) -> bool:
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
            a, b = first.sides[side], second.sides[side]
            pairs = (
                (_with(first, side, a[:i] + b[j:]), _with(second, side, b[:j] + a[i:]))
                for i in range(1, len(a))
                for j in range(1, len(b))
            )
            if valid := [pair for pair in pairs if all(map(self.allows, pair))]:
                first, second = pick(valid, random)
        return first, second

    def mutate(self, genome: Genome, side: int, random: np.random.Generator) -> Genome:
        """Adds, removes or alters a block of one side: each as often, among those that can be."""
        old = genome.sides[side]
        # (where, blocks taken out, options for what goes in), by operator.
        operators: list[list[tuple[int, int, list[Block]]]] = [
            [(at, 0, kind) for at in range(len(old) + 1) for kind in self._blocks[side]],
            [(at, 1, []) for at in range(len(old))],
            [(at, 1, kind) for at in range(len(old)) for kind in self._blocks[side]],
        ]
        for edits in _shuffled(operators, random):
            for at, taken, options in _shuffled(edits, random):
                inserts: list[Blocks] = [(block,) for block in _shuffled(options, random)]
                for new in inserts or [()]:
                    changed = _with(genome, side, old[:at] + new + old[at + taken :])
                    if changed != genome and self.allows(changed):
                        return changed
        return genome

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


def _choices(kind: str, heads: list[int], widths: list[int]) -> list[list[int]]:
    return [widths if layer == FFN else heads for layer in KINDS[kind]]


def _with(genome: Genome, side: int, blocks: Blocks) -> Genome:
    return Genome(genome.encoder, blocks) if side else Genome(blocks, genome.decoder)
