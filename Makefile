PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
SOURCES := $(shell find src -name '*.py')

.PHONY: demo test test-all models

# uv installs no bytecode. If Python may not keep its own, every process compiles PyTorch and SciPy anew.
unexport PYTHONDONTWRITEBYTECODE

demo: $(VENV)/core $(VENV)/compiled
	$(BIN)/handfit demo

test: CHOSEN := not slow
test test-all: $(VENV)/development $(VENV)/compiled
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/handfit fetch-models
	$(BIN)/pytest -m "$(CHOSEN)" -n 2 --dist loadfile --no-loadscope-reorder --durations 15

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q uv

$(VENV)/core: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install -q --python $(VENV) -e .
	touch $@

$(VENV)/development: $(VENV)/core
	$(BIN)/uv pip install -q --python $(VENV) -e '.[cluster,color,dev,devices,physics,recordings,simulate,train]'
	touch $@

# Numba's cache does not notice an edit to a function that a kernel in another file calls.
$(VENV)/compiled: $(SOURCES) $(VENV)/core
	find src -name '*.nb[ic]' -delete
	touch $@

# Every network, from seed 0. It resumes from WORK if it is stopped. Without a GPU, lower DEPTH_FRACTION.
WORK ?= build/training
DEPTH_FRACTION ?= 1
models: $(VENV)/development $(VENV)/compiled
	$(BIN)/pip install -q -e '.[bodies]'
	$(BIN)/python -m handfit.training.depth.make_models $(WORK) src/handfit/models --fraction $(DEPTH_FRACTION)
	test -e $(WORK)/hands/dataset.json || $(BIN)/handfit simulate dataset --hands 80000 -o $(WORK)/hands
	OMP_NUM_THREADS=1 $(BIN)/handfit train $(WORK)/hands --samples 48000000 -o src/handfit/models/controller.onnx
