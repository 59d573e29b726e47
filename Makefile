# Each command makes its own virtual environment, and builds the kernels in place.
PYTHON ?= python3
SOURCES := setup.py pyproject.toml $(wildcard src_pyx/fastem/_core/*)

.PHONY: demo test lint bench
.PRECIOUS: .venv-%/ready

demo: .venv-demo/ready
	.venv-demo/bin/python examples/demo.py
	.venv-demo/bin/python examples/standard_study.py

test: .venv-test/ready
	.venv-test/bin/python -m pytest -q
	FASTEM_SIMD=baseline .venv-test/bin/python -m pytest -q

lint: .venv-lint/ready
	.venv-lint/bin/ruff check .
	.venv-lint/bin/ruff format --check .
	PATH=".venv-lint/bin:$$PATH" cython-lint $(wildcard src_pyx/fastem/_core/*.p[xy][dx])
	.venv-lint/bin/mypy

bench: .venv-bench/ready
	OPENBLAS_NUM_THREADS=1 .venv-bench/bin/python -m pytest -q benchmarks \
		--benchmark-quiet --benchmark-max-time=0.5 $(ARGS)

.venv-%/ready: $(SOURCES)
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --editable ".$(if $(filter demo,$*),,[$*])"
	touch $@
