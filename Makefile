PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint pytest install parser llama

demo: install
	$(BIN)/python train.py experiment=demo

test: lint pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

pytest: install parser llama
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

install: .venv/installed

# spaCy's English model, for rule files. It is no ordinary Python package.
parser: .venv/parser

# llama.cpp's server, for one test of the chat endpoint, which is skipped without micromamba.
llama:
ifneq ($(shell command -v micromamba),)
	test -x .venv/llama/bin/llama-server || \
		micromamba create --quiet --yes --prefix "$(CURDIR)/.venv/llama" --channel conda-forge 'llama.cpp=*=cpu*'
endif

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.txt
	touch $@

.venv/parser: | .venv/installed
ifeq ($(shell command -v micromamba),)
	$(BIN)/python -m spacy download en_core_web_sm
else
	micromamba create --quiet --yes --no-deps --prefix "$(CURDIR)/.venv/conda" --channel conda-forge spacy-model-en_core_web_sm=3.8
	cp -R .venv/conda/en_core_web_sm* .venv/lib/python*/site-packages/
endif
	touch $@
