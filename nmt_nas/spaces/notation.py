"""Reads the candidates that users name in flags such as --baselines."""

from collections.abc import Callable, Sequence

from nmt_nas.errors import InputError
from nmt_nas.settings import Value
from nmt_nas.spaces.candidate import Candidate, split_label
from nmt_nas.spaces.space import Space


def listed(text: str) -> list[str]:
    """Splits the value of a flag that takes several things, separated by semicolons."""
    items = (item.strip() for item in text.split(";"))
    return [item for item in items if item]


def read_candidate(
    text: str, spaces: Sequence[Space], parse_setting: Callable[[str, str], Value]
) -> Candidate:
    """Reads a label, or a bare string of the first of `spaces` that takes it, as it was typed.

    Args:
      text: such as `mul,tanh`, `attention=bahdanau` or `cell=nascell num_units=64`.
      spaces: of one setting each.
      parse_setting: gives the value, from its name and text, of a setting that has no space.
    """
    texts = split_label(text) or {_space_of(text, spaces).flag: text}
    by_flag = {space.flag: space for space in spaces}
    values = {}
    for name, own in texts.items():
        if name in by_flag:
            by_flag[name].canonical(own)  # It raises the error for a bad string.
            values[name] = by_flag[name].value(own)
        else:
            values[name] = parse_setting(name, own)
    return Candidate(values)


def canonical_candidate(candidate: Candidate, spaces: Sequence[Space]) -> Candidate:
    """Puts each setting that one of `spaces` describes into its canonical form."""
    values = dict(candidate)
    for space in spaces:
        if space.flag in candidate:
            values |= space.candidate(space.architecture_of(candidate))
    return Candidate(values)


def _space_of(text: str, spaces: Sequence[Space]) -> Space:
    errors = []
    for space in spaces:
        try:
            space.canonical(text)
        except InputError as error:
            errors.append(str(error))
        else:
            return space
    raise InputError(" ".join(errors))
