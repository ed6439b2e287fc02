# Checks against ONNX Runtime, and the Python environment that they share with the ResNet example and the benchmarks.
ONNX_ENV := $(BENCH_CACHE)/onnx
ONNX_PYTHON := ORT_DISABLE_TELEMETRY=1 HF_HUB_DISABLE_TELEMETRY=1 PYTHONPYCACHEPREFIX=$(ONNX_ENV)/bytecode \
    PYTHONPATH=$(CURDIR)/examples/resnet:$(CURDIR)/tests/onnx $(ONNX_ENV)/bin/python

.PHONY: onnx-python test-onnx
onnx-python:
	@mkdir -p $(BENCH_CACHE)
	@flock $(ONNX_ENV).lock sh -ec 'cmp -s tests/onnx/requirements.txt $(ONNX_ENV)/installed || { \
	    python3 -m venv $(ONNX_ENV); \
	    $(ONNX_ENV)/bin/pip install -q --no-compile --disable-pip-version-check -r tests/onnx/requirements.txt; \
	    cp tests/onnx/requirements.txt $(ONNX_ENV)/installed; }'

test-onnx: library onnx-python
	@for check in tests/onnx/check_$(or $(ONLY),*).py; do \
	    echo $$check; CPUKERN_LIBRARY=$(OUT)/libcpukern.so $(ONNX_PYTHON) $$check; \
	done
