PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint postgresql chromium

install: .venv/installed postgresql

demo: install
	$(BIN)/misstep demo

test: install chromium
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml constraints.txt package-lock.json
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[train,s3,dev]'
	touch $@

# Installs a system package where that needs no password, and otherwise names the line that does.
define system_package
	as_root=$$([ "$$(id -u)" = 0 ] || echo 'sudo -n'); \
	$$as_root apt-get update -qq && $$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $(1) \
	|| { echo 'Misstep needs $(1). Run `sudo apt-get install $(1)` or `brew install $(1)`, then try again.'; exit 1; }
endef

postgresql: .venv/installed
	@$(BIN)/python -c 'from annotator.local.postgres import find_programs; find_programs()' 2>/dev/null \
	|| { $(call system_package,postgresql); }

chromium:
	@command -v $(CHROMIUM) chromium >/dev/null || command -v chromium-browser >/dev/null || command -v google-chrome >/dev/null \
	|| { $(call system_package,chromium); }
