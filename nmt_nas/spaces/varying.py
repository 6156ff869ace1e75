"""Reads --vary: `num_units=96,128,192` lists values, and `dropout=0:0.3` bounds them."""

import math
import re
from collections.abc import Callable, Sequence

import numpy as np

from nmt_nas.errors import InputError
from nmt_nas.settings import Value
from nmt_nas.spaces.candidate import spell
from nmt_nas.spaces.choice import Choice

# A controller needs a list of options, so a range has so many levels, its ends included.
LEVELS = 13
_RATIO_OF_A_WIDE_RANGE = 10  # From here on, levels are evenly spaced in their logarithm.
_MOST_VALUES = 1000
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_RANGE = re.compile(rf"({_NUMBER})\s*:\s*({_NUMBER})")
ParseSetting = Callable[[str, str], Value]  # From a setting's name, and a value's text.


class Levels(Choice):
    """Options in rising order, of which a small change takes a near one."""

    def edit(self, architecture: str, random: np.random.Generator) -> str:
        (options,) = self.decisions
        place = options.index(self.canonical(architecture)) + random.choice([-2, -1, 1, 2])
        return options[np.clip(place, 0, len(options) - 1)]

    def traits(self, architecture: str) -> list[str]:
        """Each level has too few children for an effect of its own, so they count in halves."""
        (options,) = self.decisions
        middle = options[len(options) // 2]
        is_high = float(architecture) >= float(middle)
        return [f"{self.flag} from {middle} up"] if is_high else []


def read_varied(texts: Sequence[str]) -> list[Choice]:
    """Gives a space for each of --vary. A value's spelling shows its type, as after `respelt`."""
    spaces = [_space(*_split(text)) for text in texts]
    flags = [space.flag for space in spaces]
    if twice := [flag for flag in flags if flags.count(flag) > 1]:
        raise InputError(f"--vary names {twice[0]} twice.")
    return spaces


def respelt(text: str, parse_setting: ParseSetting) -> str:
    """Spells the values in their setting's type, so that 0:1 becomes 0.0:1.0 for a share."""
    name, words, is_range = _split(text)
    try:
        words = [spell(parse_setting(name, word)) for word in words]
    except InputError as error:
        raise InputError(f"--vary={text[:60]}: {error}") from None
    if is_range:
        return f"{name}={':'.join(words)}"
    if any("," in word for word in words):
        return f"{name}={';'.join(words)};"
    return f"{name}={','.join(words)}"


def _split(text: str) -> tuple[str, list[str], bool]:
    """Gives the name, the values or the range's ends, and whether it is a range."""
    name, _, values = (part.strip() for part in text.partition("="))
    name = name.lower().removeprefix("--")
    words = [word.strip() for word in values.split(";" if ";" in values else ",") if word.strip()]
    if not re.fullmatch(r"\w+", name) or not words:
        raise InputError(
            f"--vary={text[:60]} is not like --vary=dropout=0:0.3 or --vary=num_units=96,128."
        )
    if len(words) > _MOST_VALUES:
        raise InputError(f"--vary gives {name} over {_MOST_VALUES:,} values, the limit.")
    if ends := _RANGE.fullmatch(values):
        return name, list(ends.groups()), True
    return name, words, False


def _space(name: str, words: Sequence[str], is_range: bool) -> Choice:
    values = _typed(words)
    if not is_range:
        return Choice(name, values)
    low, high = map(float, words)
    if not -math.inf < low < high < math.inf:
        raise InputError(f"--vary={name} needs a range from a lower number to a higher one.")
    is_wide = low > 0 and high / low >= _RATIO_OF_A_WIDE_RANGE
    levels = np.geomspace(low, high, LEVELS) if is_wide else np.linspace(low, high, LEVELS)
    inner = levels[1:-1]
    if isinstance(values[0], int):
        return Levels(name, [values[0], *map(round, inner.tolist()), values[1]])
    digits = 2 if is_wide else 6
    return Levels(name, [low, *(float(f"{level:.{digits}g}") for level in inner), high])


def _typed(words: Sequence[str]) -> list[Value]:
    if all(re.fullmatch(r"[-+]?\d{1,18}", word) for word in words):
        return [int(word) for word in words]
    if all(re.fullmatch(_NUMBER, word) for word in words):
        return [float(word) for word in words]
    if {word.lower() for word in words} <= {"true", "false"}:
        return [word.lower() == "true" for word in words]
    return list(words)
