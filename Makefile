PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: install demo test lint

install: $(INSTALLED)

$(INSTALLED): pyproject.toml envs/requirements.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile --constraint envs/requirements.txt --editable '.[workflow,dev]'
	@# On all cores, where pip would use one. A few files are templates, and do not compile.
	-$(BIN)/python -m compileall -qq -j 0 -x '/(tests|testing/_internal)/' .venv/lib
	touch $@

demo: $(INSTALLED)
	$(BIN)/snakemake all --configfile config/demo.yaml --quiet all
	@echo "Open results/demo/report.html"

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadgroup

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/snakemake --lint
