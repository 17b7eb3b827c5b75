PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: run test test-avx2 lint docs bench bench-surrogates shipped-model

run: .venv/.installed
	$(BIN)/psiforge run --preset quick

# Three processes keep two cores busy, since many tests wait for Ray. A library's own threads would
# only spin. tests/scheduling.py gives the order.
test: .venv/.installed
	$(BIN)/python -m tests.compile_kernels
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist loadgroup --no-loadscope-reorder \
		--durations 30

# The solver's tests again, with numba compiling for AVX2 alone, whose rounding differs from that of
# AVX-512. It needs an x86-64 processor. Its low priority lets it fill the waits of `make test`.
SOLVER_TESTS := solve physics properties real_plasmas
test-avx2: .venv/.installed
	NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES=+avx2,+fma NUMBA_CACHE_DIR="$(CURDIR)/.avx2_cache" \
		OPENBLAS_NUM_THREADS=1 nice $(BIN)/pytest --durations 5 \
		$(SOLVER_TESTS:%=tests/factory/test_%.py)

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# A broken link or anchor is a warning, and any warning fails the build.
docs: .venv/.installed
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning --conf-dir docs . build/site

.venv/.installed: .python-version pyproject.toml requirements.txt
	@command -v $(PYTHON) >/dev/null || { echo "psiforge needs $(PYTHON). Install it, or give its path: make PYTHON=..."; exit 1; }
	$(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --quiet $(PIP_OPTIONS) --constraint requirements.txt --editable '.[dev]'
	touch $@

# The peers bound other libraries' versions, so they get an environment of their own.
PEERS := PYTHONPATH=src OPENBLAS_NUM_THREADS=1 .venv-peers/bin/python

# OPTIONS may give a seed and a reference solver, and GEQDSK some files of real machines.
# FREE_BOUNDARY may give the folder of the MAST-U-like reference equilibria, and MAGNETICS that
# of real measurements.
bench: .venv/.installed .venv-peers/.installed $(if $(FREE_BOUNDARY),.venv-freegsnke/.installed)
	$(PEERS) -m benchmarks.solver $(OPTIONS)
	$(PEERS) -m benchmarks.solver --space ood --cases 100 $(OPTIONS)
	$(PEERS) -m benchmarks.transport
	$(PEERS) -m benchmarks.control $(GEQDSK)
	$(if $(GEQDSK),$(PEERS) -m benchmarks.machines $(GEQDSK))
	$(if $(FREE_BOUNDARY),$(PEERS) -m benchmarks.free_boundary $(FREE_BOUNDARY) --tokamaker --freegsnke .venv-freegsnke/bin/python)
	$(BIN)/python -m benchmarks.reconstruction --made-up 200 $(if $(MAGNETICS),--data $(MAGNETICS))
	$(BIN)/python -m benchmarks.pedestals
	$(BIN)/python -m benchmarks.modelling $(GEQDSK)
	$(BIN)/python -m benchmarks.calls $(GEQDSK)
	$(BIN)/python -m benchmarks.interfaces $(GEQDSK)
	$(BIN)/python -m benchmarks.scale
	$(BIN)/python -m benchmarks.training
	$(BIN)/python -m benchmarks.accuracy $(OPTIONS)
	$(BIN)/python -m benchmarks.shipped $(OPTIONS)
	$(BIN)/psiforge bench

bench-surrogates: .venv/.installed
	$(BIN)/psiforge run --preset paper
	$(BIN)/python -m benchmarks.ablation
	$(BIN)/python -m benchmarks.training
	$(BIN)/python -m benchmarks.studies

shipped-model: .venv/.installed
	$(BIN)/python -m scripts.rebuild_wide
	$(BIN)/python -m scripts.rebuild_any_shape
	$(BIN)/python -m scripts.rebuild_shortcut
	$(BIN)/python -m scripts.rebuild_outputs

.venv-peers/.installed: benchmarks/requirements.txt requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet --constraint requirements.txt --requirement benchmarks/requirements.txt
	touch $@

# FreeGSNKE needs an older numpy than ours.
.venv-freegsnke/.installed: benchmarks/requirements-freegsnke.txt
	$(PYTHON) -m venv .venv-freegsnke
	.venv-freegsnke/bin/python -m pip install --quiet --requirement benchmarks/requirements-freegsnke.txt
	touch $@
