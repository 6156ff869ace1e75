"""Parses arguments with absl, against flags that are generated from groups of settings."""

import difflib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from absl import flags

from nmt_nas.errors import InputError
from nmt_nas.settings import Config

# Every command has these three, which say where more settings and code come from.
SOURCE_KINDS: Mapping[str, type] = {"preset": str, "flagfile": tuple, "plugin": tuple}
# absl would splice a flag file in by position; here an explicit flag wins wherever it stands.
# So absl is given that flag under another name.
_FLAGFILE = re.compile(r"^--?flagfile\b")
_ABSL_NAMES = {"flagfile": "flag_file"}
_DEFINE: dict[type, Callable[..., object]] = {
    bool: flags.DEFINE_bool,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    str: flags.DEFINE_string,
    tuple: flags.DEFINE_multi_string,
}


class FlagGroups(NamedTuple):
    """The flags of one command."""

    main: Sequence[type[Config]]  # Shown by --help.
    other: Sequence[type[Config]] = ()  # What presets set; shown by --helpfull.

    @property
    def all(self) -> list[type[Config]]:
        return [*self.main, *self.other]


def parse_arguments(
    arguments: Sequence[str], kinds: Mapping[str, type], skips_others: bool = False
) -> dict[str, Any]:
    """Gives the flags that are present. `kinds` has the type of each that is allowed."""
    renamed = [_FLAGFILE.sub("--flag_file", argument) for argument in arguments]
    text = " ".join(renamed)
    parsed = flags.FlagValues()
    defined = {}
    for name, kind in kinds.items():
        absl_name = _ABSL_NAMES.get(name, name)
        if absl_name in text:  # Defining all of them, for each line of a file, would be slow.
            _DEFINE[kind](absl_name, None, "", flag_values=parsed, module_name=__name__)
            defined[name] = parsed[absl_name]
    try:
        _, *positional = parsed(["", *renamed], known_only=skips_others)
    except flags.UnrecognizedFlagError as error:
        raise unknown_flag(error.flagname, kinds) from None
    except flags.Error as error:
        raise InputError(str(error)) from None
    if positional and not skips_others:
        raise InputError(f"Unexpected argument {positional[0]!r}. Write flags as --name=value.")
    return {name: kinds[name](flag.value) for name, flag in defined.items() if flag.present}


def unknown_flag(name: str, known: Iterable[str]) -> InputError:
    close = difflib.get_close_matches(name, known, n=1, cutoff=0.75)
    hint = f"Did you mean --{close[0]}?" if close else "See --help."
    return InputError(f"Unknown flag --{name}. {hint}")
