# Options for `figures` and `reproduce`: NOTEBOOKS="03 05", PROFILE=smoke, SEED=3, OUT=directory,
# SCHEDULER=tcp://host:8786 for a Dask cluster, and DSMTS=path/to/data.csv for the real sensor data.
# TORCH_INDEX names another package index for torch, such as the CPU-only one.
PYTHON ?= python3
QUARTO ?= quarto

# The active environment is used if it has this clone installed, with the development tools.
IS_USABLE := from importlib.util import find_spec; from pathlib import Path; \
	print(all(map(find_spec, ["uqdyn", "nbval", "xdist", "ruff", "mypy"])) \
	and Path(find_spec("uqdyn").origin).resolve().parents[2] == Path.cwd())
ifeq ($(shell $(PYTHON) -c '$(IS_USABLE)'),True)
RUN := $(PYTHON) -m
else
RUN := .venv/bin/python -m
ENV_STAMP := .venv/installed
endif
INSTALL := pip install --constraint constraints.txt
# The value of the variable that $1 names, as one literal shell word.
quote_variable = '$(subst ','\'',$(value $1))'
FIGURES := $(RUN) uqdyn figures $(if $(SCHEDULER),--scheduler $(SCHEDULER)) $(if $(PROFILE),--profile $(PROFILE)) \
	$(if $(SEED),--seed $(SEED)) $(if $(value OUT),--out=$(call quote_variable,OUT)) \
	$(if $(value DSMTS),--dsmts=$(call quote_variable,DSMTS))
# The cells of a notebook must run in one worker. tests/conftest.py sets the order of the files.
XDIST_OPTIONS := --numprocesses 2 --dist loadscope --no-loadscope-reorder
# The two workers occupy both cores, so jobs run in-process: a pool would import torch again.
SERIAL_ENVIRONMENT := OMP_NUM_THREADS=1 LOKY_MAX_CPU_COUNT=1
# glibc then reuses freed memory, which avoids page faults for every large array.
MALLOC_ENVIRONMENT := MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=1000000000
NBVAL_OPTIONS := --nbval-lax --nbval-current-env
# `test` runs nbval on the notebooks that neither simulate wakes nor evaluate networks at full size,
# and `test-slow` on the others.
FAST_NOTEBOOKS := $(wildcard $(patsubst %,notebooks/%_*.ipynb,00 10 23 30 31))
SLOW_NOTEBOOKS := $(filter-out $(FAST_NOTEBOOKS),$(wildcard notebooks/*.ipynb))

export JUPYTER_PREFER_ENV_PATH := 1
unexport MPLBACKEND
# Without bytecode files, every kernel would compile the library again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help figures beyond reproduce dsmts outside test test-slow lint bench site lab env clean

help: ## list these commands
	@awk -F':.*## ' '/^[a-z-]+:.*## / { printf "make %-10s %s\n", $$1, $$2 }' Makefile

figures: $(ENV_STAMP) ## run the papers' notebooks: every figure, table and verdict
	$(FIGURES) $(NOTEBOOKS)

beyond: $(ENV_STAMP) ## the same for our own models, notebooks 20 to 31
	$(FIGURES) $(or $(NOTEBOOKS),2 3)

reproduce: $(ENV_STAMP) ## train everything from scratch, and compare with the shipped results
	$(FIGURES) --retrain $(or $(NOTEBOOKS),0 1 2 3)

dsmts: $(ENV_STAMP) ## download the real DSMTS file from Zenodo into data/external
	$(RUN) uqdyn.io.downloads dsmts/data.csv

outside: $(ENV_STAMP) ## download the other third-party files from GitHub into data/external
	$(RUN) uqdyn.io.downloads

test: $(ENV_STAMP) ## unit tests, every notebook on the smoke profile, and nbval on the fast ones
	CUDA_VISIBLE_DEVICES= $(SERIAL_ENVIRONMENT) $(MALLOC_ENVIRONMENT) \
		$(RUN) pytest tests $(FAST_NOTEBOOKS) $(NBVAL_OPTIONS) $(XDIST_OPTIONS)

test-slow: $(ENV_STAMP) ## the full-size notebooks, installs, a Dask cluster and very large files
	$(RUN) $(INSTALL) --quiet --editable ".[dask]"
	CUDA_VISIBLE_DEVICES= $(RUN) pytest $(SLOW_NOTEBOOKS) $(NBVAL_OPTIONS)
	CUDA_VISIBLE_DEVICES= $(RUN) pytest tests -m slow

lint: $(ENV_STAMP) ## ruff on all code, and mypy on the library
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy

bench: $(ENV_STAMP) ## measure the tables of docs/performance.md (needs Linux and a C++ compiler)
	$(RUN) $(INSTALL) --quiet --editable ".[peers]"
	$(RUN) benchmarks $(TABLES)

site: ## build the notebooks and docs into a static site, build/site (needs Quarto)
	$(QUARTO) render

lab: $(ENV_STAMP) ## open the notebooks in JupyterLab
	$(RUN) $(INSTALL) --quiet --editable ".[lab]"
	$(RUN) jupyterlab --LabApp.default_url=/lab/tree/notebooks/00_start_here.ipynb

env: .venv/installed ## build .venv, with the versions of the published run

# pip compiles bytecode on one core, including that of the packages' own tests. compileall uses all
# cores, and its failures are ignored, as in pip: some files are for newer Python versions.
.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --no-compile $(if $(TORCH_INDEX),--index-url $(TORCH_INDEX)) $$(grep '^torch==' constraints.txt)
	.venv/bin/python -m $(INSTALL) --no-compile --editable ".[dev]"
	.venv/bin/python -W ignore -m compileall -qq -j 0 -x '/site-packages/.*/tests/' .venv/lib || true
	touch $@

clean: ## remove caches; stored results, also those under build/, stay
	rm -rf data/cache build/*/data/cache .mypy_cache .pytest_cache .ruff_cache .quarto
	find lib tests benchmarks -name __pycache__ -prune -exec rm -rf {} +
