"""Names the kind of a file that is not UTF-8 text, so that an error can say what to do."""

import json

import filetype

_SPREADSHEET = "a spreadsheet (.{}), not text. Save it as CSV in UTF-8."
_DOCUMENT = "a document (.{}), not plain text. Save its text as UTF-8."
_ARCHIVE = "a {} archive, not text. Unpack it first."
_COMPRESSED = "compressed ({0}). Unpack it first."
_READ_BY_NAME = "compressed ({0}). Unpack it, or give it as a file whose name ends in .{0}."
_TABLE = "{}, not text. Write it out as JSON lines or CSV."
_DESCRIPTIONS = {
    **dict.fromkeys(("xlsx", "xls", "ods"), _SPREADSHEET),
    **dict.fromkeys(("docx", "doc", "odt", "pdf"), _DOCUMENT),
    **dict.fromkeys(("zip", "tar", "7z", "rar"), _ARCHIVE),
    **dict.fromkeys(("zst", "lz4"), _COMPRESSED),
    **dict.fromkeys(("gz", "bz2", "xz"), _READ_BY_NAME),
    "sqlite": _TABLE.format("an SQLite database"),
}
# These are the first bytes of kinds that `filetype` does not know.
_SIGNATURES = {
    b"PAR1": _TABLE.format("a Parquet file"),
    b"ARROW1": _TABLE.format("an Arrow file"),
    b"\xff\xff\xff\xff": _TABLE.format("an Arrow file"),
}


def describe_other_kind(head: bytes) -> str:
    """Completes "The file is ..." from its first bytes, or gives '' if they tell nothing.

    Ask only about a file that does not look like text: a sentence may begin as a signature does.
    """
    for signature, description in _SIGNATURES.items():
        if head.startswith(signature):
            return description
    kind = filetype.guess(head)
    if kind and kind.extension in _DESCRIPTIONS:
        return _DESCRIPTIONS[kind.extension].format(kind.extension)
    encoding = json.detect_encoding(head).upper()
    is_wide = encoding in ("UTF-16", "UTF-32") or head.count(0) > len(head) / 20
    if kind and b"\0" in head and encoding == "UTF-8":
        return f"of type {kind.mime}, not text."
    if is_wide and not encoding.startswith("UTF-8"):
        return f"{encoding[:6]} text, not UTF-8. Save it as UTF-8."
    return ""
