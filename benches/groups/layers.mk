# The layers group has more rows in benches/layers/, beside ONNX Runtime and OpenVINO from their makers' wheels.
BENCH_RUNTIMES := $(BENCH_CACHE)/runtimes

# ONNX Runtime's wheel has no headers, and its C interface only grows, so an older release's serve.
# Without its dependencies, OpenVINO's wheel is the runtime alone, with no telemetry.
define bench_install_runtimes
test -e $@ && exit; \
micromamba create -y -q -p $(@D)/headers -c conda-forge --no-deps 'onnxruntime-cpp=*=*cpu'; \
$(ONNX_ENV)/bin/pip install -q --no-compile --disable-pip-version-check --no-deps --upgrade --target $(@D) 'openvino==2026.5.*'; \
ln -sf $(@D)/openvino/libs/libopenvino.so.* $(@D)/libopenvino.so; \
ln -sf $(ONNX_ENV)/lib/*/site-packages/onnxruntime/capi/libonnxruntime.so.1.* $(@D)/libonnxruntime.so.1; \
touch $@
endef

$(BENCH_RUNTIMES)/installed: | onnx-python
	flock $(BENCH_RUNTIMES).lock sh -ec "$(bench_install_runtimes)"

$(BENCH_OUT)/objects/layers/runtimes.o: | $(BENCH_RUNTIMES)/installed
$(BENCH_OUT)/objects/layers/runtimes.o: BENCH_OPTIMISE := -O0
$(BENCH_OUT)/objects/layers/runtimes.o: BENCH_CXXFLAGS += -DPYTHON='"$(ONNX_PYTHON)"' -DSCRIPTS='"$(CURDIR)/benches/layers"' \
    -isystem $(BENCH_RUNTIMES)/headers/include/onnxruntime/core/session -isystem $(BENCH_RUNTIMES)/openvino/include

$(BENCH_OUT)/layers: $(patsubst benches/%.cpp,$(BENCH_OUT)/objects/%.o,$(wildcard benches/layers/*.cpp))
$(BENCH_OUT)/layers: BENCH_LIBS += -L$(BENCH_RUNTIMES) -Wl,-rpath,$(BENCH_RUNTIMES):$(BENCH_RUNTIMES)/openvino/libs \
    -l:libonnxruntime.so.1 -lopenvino

# Whole networks run on the ResNet example's code.
bench_networks := $(patsubst %,$(BENCH_OUT)/networks/%/cpukern.net,resnet50_int8 mobilenet_int8 resnet18_f32)

$(BENCH_OUT)/networks/%/cpukern.net: benches/layers/networks.py examples/resnet/network.py tests/onnx/graphs.py | onnx-python
	$(ONNX_PYTHON) $< $(subst _, ,$*) $(@D)

$(BENCH_OUT)/objects/layers/network_runner.o: examples/resnet/network.c | library
	@mkdir -p $(@D)
	$(CC) -O2 $(WARNINGS) -MMD -MP -I$(OUT)/include -c $< -o $@

$(BENCH_OUT)/objects/layers/networks.o: BENCH_CXXFLAGS += -Iexamples/resnet -DNETWORKS='"$(BENCH_OUT)/networks"'
$(BENCH_OUT)/layers: $(BENCH_OUT)/objects/layers/network_runner.o | $(bench_networks)
