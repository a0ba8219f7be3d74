VERSION := $(shell cat .python-version)
PYTHON = python$(VERSION)
BIN = .venv/bin
DEMO = runs/demo

.PHONY: demo test bench-install

# An environment of another version is replaced.
.venv/python-$(VERSION):
	@$(PYTHON) --version || { echo "This needs Python $(VERSION). Install it, or run: make PYTHON=/path/to/it" >&2; exit 1; }
	$(PYTHON) -m venv --clear .venv
	touch $@

.venv/installed: .venv/python-$(VERSION) pyproject.toml constraints.txt
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: .venv/installed
	$(BIN)/snugnet search demosaic --max-macs 4000 --budget 8 --steps 200 --out $(DEMO)
	$(BIN)/snugnet train $(DEMO) --steps 2000 -o $(DEMO)/model.snug --force
	$(BIN)/python examples/scene.py $(DEMO)
	$(BIN)/snugnet demosaic $(DEMO)/mosaic.png --pattern RGGB --gamma --model $(DEMO)/model.snug -o $(DEMO)/result.png --force
	$(BIN)/snugnet evaluate $(DEMO)/truth --model $(DEMO)/model.snug

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses 2 --dist worksteal

bench-install: .venv/installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[bench]'
