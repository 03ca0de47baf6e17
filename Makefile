PYTHON ?= python3
BIN := .venv/bin
BIOME := npx --yes @biomejs/biome@2.6.12

.PHONY: run test test-engine test-page test-lowest lint format

run: .venv/run-ready
	$(BIN)/vlmcd serve

# The two halves run side by side, with a core each.
test: .venv/browser-ready
	OMP_NUM_THREADS=1 $(MAKE) --no-print-directory --jobs 2 test-engine test-page

test-engine: .venv/dev-ready
	$(BIN)/pytest -q -m "not browser"

test-page: .venv/browser-ready
	$(BIN)/pytest -q -m browser

# Every library in requirements.txt at the lowest version allowed, in an environment of its own.
test-lowest: .venv/dev-ready
	$(BIN)/uv venv --clear build/lowest
	$(BIN)/uv pip install --python build/lowest --resolution lowest-direct -r requirements.txt
	$(BIN)/uv pip install --python build/lowest --editable ".[dev]"
	build/lowest/bin/pytest -q -m "not browser"

lint: .venv/dev-ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIOME) ci

format: .venv/dev-ready
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .
	$(BIOME) check --write

.venv/run-ready: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -e .
	touch $@

.venv/dev-ready: .venv/run-ready
	$(BIN)/pip install -e ".[dev]"
	touch $@

.venv/browser-ready: .venv/dev-ready
	command -v chromium || command -v chromium-browser || command -v google-chrome \
		|| { [ "$$(id -u)" = 0 ] && apt-get update && apt-get install -y chromium; } \
		|| $(BIN)/playwright install chromium
	command -v nginx || [ -x /usr/sbin/nginx ] \
		|| { [ "$$(id -u)" = 0 ] && apt-get update && apt-get install -y nginx-light; } \
		|| echo "Without nginx, the test behind a reverse proxy is skipped."
	touch $@
