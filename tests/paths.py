from pathlib import Path

ROOT = Path(__file__).parent.parent
CASES = ROOT / "tests" / "reference" / "cases"
TABLES = ROOT / "tests" / "reference" / "tables"


def snapshot(folder):
    """Every path under `folder`, with each file's bytes."""
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
