PYTHON ?= python3
# DVC runs each stage's `python` from PATH, which calling .venv/bin/dvc alone does not set.
RUN = PATH="$$PWD/.venv/bin:$$PATH"
INSTALL = UV_SYSTEM_CERTS=1 .venv/bin/python -m uv pip install --quiet --compile-bytecode --python .venv

.PHONY: repro test golden ui bench requirements environment

repro: environment
	@# A zip download has no repository, and DVC must be told so.
	@if [ -e .git ]; then $(RUN) dvc config --local --unset core.no_scm >/dev/null 2>&1 || true; \
	else $(RUN) dvc config --local core.no_scm true; fi
	@$(RUN) python -P -m pipeline.stage study.repair
	$(RUN) dvc repro

test: environment
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) lint-imports --no-cache
	$(RUN) pytest -q -n 2 --dist worksteal

golden: environment
	$(RUN) python tests/golden.py > tests/.golden.partial && mv tests/.golden.partial tests/golden.json

ui: environment
	@$(RUN) rnnlab ui

bench: environment
	@test -x .venv-peers/bin/python || $(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet -r benchmarks/requirements.txt
	@# A first word that names a benchmark runs it, with the other words as its arguments.
	$(RUN) python $(if $(wildcard benchmarks/$(firstword $(PARTS)).py),\
		benchmarks/$(firstword $(PARTS)).py $(wordlist 2,99,$(PARTS)),benchmarks/peers.py $(PARTS))

requirements: environment
	UV_SYSTEM_CERTS=1 .venv/bin/python -m uv pip compile --quiet --universal --python-version 3.11 --all-extras \
		--no-annotate --custom-compile-command "make requirements" pyproject.toml -o requirements.txt

# Built again when the pins change, or when the checkout has moved.
environment:
	@state="$$PWD $$(cat requirements.txt pyproject.toml | cksum)"; \
	if [ "$$state" != "$$(cat .venv/ready 2>/dev/null)" ]; then \
		$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 13) and "Python 3.11 to 3.13 is needed: make PYTHON=python3.11")' \
		&& echo "Building .venv; this takes a minute or two." \
		&& $(PYTHON) -m venv --clear .venv \
		&& .venv/bin/python -m pip install --quiet --disable-pip-version-check "$$(grep '^uv==' requirements.txt)" \
		&& $(INSTALL) -r requirements.txt \
		&& $(INSTALL) --no-deps --editable . \
		&& for site in .venv/lib/python*/site-packages; do \
			echo 'import os; os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true"); os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")' \
			> "$$site/no_telemetry.pth"; done \
		&& echo "$$state" > .venv/ready; \
	fi
