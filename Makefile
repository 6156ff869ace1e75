PYTHON ?= python3.11
BIN := .venv/bin
INSTALLED := .venv/installed
BYTECODE := --compile-bytecode

.PHONY: install demo test lint pytest reference constraints

install: $(INSTALLED)

# pip takes over ten minutes to resolve these libraries. Without bytecode, TensorFlow imports slowly.
$(INSTALLED): setup.cfg setup.py pyproject.toml constraints.txt
	@sh scripts/make_venv.sh "$(PYTHON)"
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python $(BYTECODE) --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	@PATH="$(CURDIR)/$(BIN):$$PATH" bash examples/demo.sh

# The tests compile the modules that they import, which takes a third as long as compiling them all.
test: BYTECODE :=
test: export PYTHONDONTWRITEBYTECODE :=
test: install
	@$(MAKE) --no-print-directory --jobs=2 lint pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

pytest: install
	$(BIN)/pytest -n 2 --dist loadfile

reference: install
	$(BIN)/python scripts/write_reference.py

# Pins the newest versions that setup.cfg allows.
constraints: install
	$(BIN)/uv pip compile --quiet --python $(BIN)/python --extra dev --no-header --no-annotate --strip-extras --upgrade setup.cfg -o constraints.txt
