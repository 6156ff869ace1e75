from pathlib import Path

ROOT = Path(__file__).parent.parent
CASES = ROOT / "tests" / "reference" / "cases"
TABLES = ROOT / "tests" / "reference" / "tables"
