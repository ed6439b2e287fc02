.PHONY: example
example: library
	$(CC) -O2 $(WARNINGS) examples/resnet50.c $(USE_LIBRARY) -o $(OUT)/resnet50
	@$(RUNNER) $(OUT)/resnet50

MPICC ?= mpicc
# MPICH's, with every rank on loopback.
MPIEXEC ?= mpiexec -launcher fork -hosts 127.0.0.1 -localhost 127.0.0.1 -genv UCX_TLS self,sm
RANKS ?= 4

.PHONY: example-mpi
example-mpi: library
	$(MPICC) -O2 $(WARNINGS) examples/allreduce.c $(USE_LIBRARY) -o $(OUT)/allreduce
	$(MPIEXEC) -n $(RANKS) $(OUT)/allreduce

.PHONY: example-experts
example-experts: library
	$(CXX) -std=c++11 -O2 -pthread $(WARNINGS) examples/experts.cpp $(USE_LIBRARY) -o $(OUT)/experts
	$(RUNNER) $(OUT)/experts

MODEL ?= resnet18
# Image files, in place of the two sample photos.
PHOTOS ?=

.PHONY: example-resnet
example-resnet: library onnx-python
	@rm -rf $(OUT)/resnet
	$(ONNX_PYTHON) examples/resnet/convert.py $(MODEL) $(OUT)/resnet $(PHOTOS)
	$(CC) -O2 $(WARNINGS) examples/resnet/classify.c examples/resnet/network.c $(USE_LIBRARY) -lm -o $(OUT)/resnet/classify
	@cd $(OUT)/resnet && for network in f32.net int8.net; do $(RUNNER) ./classify $$network *.ppm; done
