"""The order in which training reads its examples: a function of (seed, step)."""

import abc
import math

import numpy as np

_MIXED_UP_TO = 1.5  # Times the mean length.


class Order(abc.ABC):
    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._epoch = 0
        self._batches = self.plan(np.random.default_rng([seed, 0]))
        self.steps_per_epoch = len(self._batches)

    @abc.abstractmethod
    def plan(self, random: np.random.Generator) -> list[np.ndarray]:
        """The rows of each batch of an epoch. Every epoch must have as many batches."""

    def rows(self, step: int) -> np.ndarray:
        epoch, index = divmod(step, self.steps_per_epoch)
        if epoch != self._epoch:
            self._epoch = epoch
            self._batches = self.plan(np.random.default_rng([self._seed, epoch]))
        return self._batches[index]


class SortedOrder(Order):
    """Batches of like length, in random order. Within a length, `then_by` sorts, then chance.

    A batch has `examples` examples or, if that is 0, at most `tokens` tokens with its padding.
    """

    def __init__(
        self,
        lengths: np.ndarray,
        seed: int,
        examples: int = 0,
        tokens: int = 0,
        then_by: np.ndarray | None = None,
    ) -> None:
        self._keys = np.stack([lengths] if then_by is None else [then_by, lengths])
        ascending = np.sort(lengths)
        self._cuts: list[int] = []
        end = len(lengths)
        while end > 0:  # From the longest down, since a batch's longest example sets its size.
            end -= examples or max(1, tokens // ascending[end - 1])
            if end > 0:
                self._cuts.append(end)
        super().__init__(seed)

    def plan(self, random: np.random.Generator) -> list[np.ndarray]:
        shuffled = random.permutation(self._keys.shape[1])
        ascending = shuffled[np.lexsort(self._keys[:, shuffled])]
        batches = np.split(ascending, self._cuts[::-1])
        return [batches[index] for index in random.permutation(len(batches))]


class MixedOrder(Order):
    """Batches that mix lengths, with about `tokens` real tokens each.

    A batch of one length gives a biased gradient. But attention is padded to a batch's longest
    example, so the few that are far longer than the mean are batched with their like.
    """

    def __init__(self, lengths: np.ndarray, seed: int, tokens: int) -> None:
        excess = lengths / (_MIXED_UP_TO * lengths.mean())
        buckets = np.ceil(np.log2(np.maximum(excess, 1)))  # From there on, one for each doubling.
        self._buckets = [np.flatnonzero(buckets == bucket) for bucket in np.unique(buckets)]
        self._counts = [
            min(math.ceil(lengths[rows].sum() / tokens), len(rows)) for rows in self._buckets
        ]
        super().__init__(seed)

    def plan(self, random: np.random.Generator) -> list[np.ndarray]:
        batches = []
        for rows, count in zip(self._buckets, self._counts, strict=True):
            batches += np.array_split(random.permutation(rows), count)
        return [batches[index] for index in random.permutation(len(batches))]
