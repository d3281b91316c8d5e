PYTHON ?= python3
BIN := .venv/bin

SUPPORTED := -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 13))'

.PHONY: demo test test-slow lint pytest install parser llama

demo: install
	$(BIN)/python train.py experiment=demo

test: lint pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

pytest: install parser llama
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal -m 'not slow'

test-slow: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 -m slow

install: .venv/installed

# spaCy's English model, for rule files. It is no ordinary Python package.
parser: .venv/parser

# llama.cpp's server, for one test of the chat endpoint, which is skipped without micromamba.
llama: install
ifneq ($(shell command -v micromamba),)
	test -x .venv/llama/bin/llama-server || \
		micromamba create --quiet --yes --prefix "$(CURDIR)/.venv/llama" --channel conda-forge 'llama.cpp=*=cpu*'
endif

# An environment whose Python is unsupported, or has gone, is made again. The pip that comes with
# Python 3.11 takes nearly twice as long to install, so it is upgraded.
ifneq ($(shell $(BIN)/python $(SUPPORTED) 2>/dev/null && echo usable),usable)
.PHONY: .venv/installed
NEW_ENVIRONMENT := true
endif

.venv/installed: requirements.txt pyproject.toml
ifdef NEW_ENVIRONMENT
	@$(PYTHON) $(SUPPORTED) || { \
		echo "biasaudit needs Python 3.11 to 3.13, and $(PYTHON) is not. Name one, as in: make PYTHON=python3.12" >&2; exit 1; }
	$(PYTHON) -m venv --clear --upgrade-deps .venv
endif
	$(BIN)/python -m pip install --quiet -r requirements.txt
	touch $@

.venv/parser: .venv/installed
ifeq ($(shell command -v micromamba),)
	$(BIN)/python -m spacy download en_core_web_sm
else
	micromamba create --quiet --yes --no-deps --prefix "$(CURDIR)/.venv/conda" --channel conda-forge spacy-model-en_core_web_sm=3.8
	cp -R .venv/conda/en_core_web_sm* .venv/lib/python*/site-packages/
endif
	touch $@
