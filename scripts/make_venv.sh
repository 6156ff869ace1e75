#!/bin/sh
# Makes .venv with Python 3.11: the one named, or else one that uv finds or downloads.
set -eu
if [ "$(uname -sm)" != "Linux x86_64" ]; then
  python3 -c 'import runpy, sys; sys.exit(runpy.run_path("nmt_nas/support.py")["obstacle"]())'
fi
if "$1" -c 'import ensurepip, sys; sys.exit(sys.version_info[:2] != (3, 11))' 2>/dev/null; then
  exec "$1" -m venv .venv
fi
echo "$1 is not a Python 3.11 that can make environments. Asking uv for one." >&2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
PATH="$PATH:$scratch/bin"
{ command -v uv >/dev/null || python3 -m pip install --quiet --target "$scratch" uv; } &&
  uv venv --quiet --seed --allow-existing --python 3.11 .venv && exit 0
echo "nmt-nas needs Python 3.11. Install it or uv, and run: make PYTHON=/path/to/python3.11" >&2
exit 1
