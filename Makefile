# Each command makes its own virtual environment. The first five build the kernels in place.
PYTHON ?= python3
SOURCES := setup.py pyproject.toml $(wildcard src_pyx/fastem/_core/*)

.PHONY: demo test lint bench grid wheel test-installs test-clang test-checked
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

grid: .venv-bench/ready
	OPENBLAS_NUM_THREADS=1 .venv-bench/bin/python benchmarks/grid $(ARGS)

# An sdist and, from that, an audited manylinux wheel: both in dist/.
wheel:
	rm -rf dist
	$(PYTHON) -m venv .venv-wheel
	.venv-wheel/bin/python -m pip install --quiet build auditwheel patchelf abi3audit
	.venv-wheel/bin/python -m build --quiet
	PATH="$(CURDIR)/.venv-wheel/bin:$$PATH" auditwheel repair --wheel-dir dist dist/*-linux_*.whl
	rm dist/*-linux_*.whl
	.venv-wheel/bin/abi3audit --strict --summary dist/*.whl

test-installs test-clang test-checked: wheel
	PYTHON=$(PYTHON) tools/test_release.sh $(@:test-%=%)

.venv-%/ready: $(SOURCES)
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --editable ".$(if $(filter demo,$*),,[$*])"
	touch $@
