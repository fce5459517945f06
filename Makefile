# Needs Python 3.14+, Rust and make. Everything else goes into .venv.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
DEMO := runs/demo
export PYO3_PYTHON := $(BIN)/python

RUST_SOURCES := Cargo.toml Cargo.lock $(shell find rust -name '*.rs' -o -name Cargo.toml)

BENCHES := bench bench-sizes bench-scaling bench-scores bench-defaults bench-workers \
	bench-forms bench-savings bench-families bench-differences bench-meta bench-meta-controls

.PHONY: demo test test-lowest lint check-wheel api-docs $(BENCHES)

demo: .venv/built
	$(BIN)/qdfast autove --out $(DEMO)/autove
	$(BIN)/qdfast meta --out $(DEMO)/meta --evaluations 10000000
	$(BIN)/qdfast report $(DEMO)/autove
	$(BIN)/qdfast report $(DEMO)/meta
	@echo "The pictures: $(DEMO)/autove/gallery.png, $(DEMO)/meta/meta_fitness.png and $(DEMO)/meta/reach.png"

test: lint
	cargo test --locked
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# Every dependency at its lower bound, in an environment of its own.
LOWEST := .venv/lowest
test-lowest: .venv/created
	$(PYTHON) -m venv --clear $(LOWEST)
	sed -nE 's/.*"([a-z0-9-]+)[^">]*>=([0-9][0-9.]*)".*/\1==\2/p' pyproject.toml > $(LOWEST)/bounds.txt
	$(BIN)/python -m pip --python $(LOWEST) install --quiet --constraint $(LOWEST)/bounds.txt --group test .
	$(LOWEST)/bin/pytest

lint: .venv/built .venv/group-test
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/stubtest --mypy-config-file pyproject.toml qdfast._core

# These variables hold OpenBLAS back, which would flatter qdfast.
BENCH := env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE PYTHONPATH=tests $(BIN)/python
$(BENCHES): .venv/built .venv/group-bench

bench: .venv/fcmaes
	$(BENCH) benches/compare.py $(ARGS)

bench-sizes:
	$(BENCH) benches/sizes.py

bench-scaling:
	$(BENCH) benches/scaling.py

bench-scores:
	$(BENCH) benches/qd_scores.py $(ARGS)

bench-defaults:
	$(BENCH) benches/defaults.py

bench-meta:
	$(BENCH) benches/meta_defaults.py $(ARGS)

bench-meta-controls:
	$(BENCH) benches/meta_controls.py $(ARGS)

bench-workers:
	$(BENCH) benches/workers.py

bench-forms:
	$(BENCH) benches/forms.py $(ARGS)

bench-savings: .venv/group-airfoils
	$(BENCH) benches/evaluations.py $(ARGS)

bench-families:
	$(BENCH) benches/families.py $(ARGS)

bench-differences:
	$(BENCH) benches/differences.py $(ARGS)

check-wheel: .venv/built
	rm -rf dist
	$(BIN)/maturin build --release --locked --out dist
	$(BIN)/python tests/try_install.py dist/*.whl

api-docs: .venv/built
	$(BIN)/python docs/make_api.py

.venv/created: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet "pip>=26.3" "maturin>=1.17,<2"
	touch $@

.venv/built: .venv/created $(RUST_SOURCES)
	env -u CONDA_PREFIX VIRTUAL_ENV=$(CURDIR)/.venv $(BIN)/maturin develop --release --locked
	touch $@

.venv/group-%: .venv/created
	$(BIN)/python -m pip install --quiet --group $*
	touch $@

# This peer is released only up to Python 3.13, but its source builds for later ones.
.venv/fcmaes: .venv/created
	PYO3_USE_ABI3_FORWARD_COMPATIBILITY=1 $(BIN)/python -m pip install --quiet --no-deps --ignore-requires-python fcmaes-rust
	touch $@
