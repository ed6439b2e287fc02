# The element-wise group's rows are in benches/elementwise/, and call NumPy in an embedded interpreter.
BENCH_NUMPY := $(BENCH_CACHE)/numpy
BENCH_PYTHON := 3.13

$(BENCH_NUMPY)/installed:
	@mkdir -p $(BENCH_CACHE)
	flock $(BENCH_NUMPY).lock sh -c "test -e $@ || \
	    micromamba create -y -q -p $(BENCH_NUMPY) -c conda-forge python=$(BENCH_PYTHON) numpy ml_dtypes && touch $@"

$(BENCH_OUT)/objects/elementwise/numpy.o: | $(BENCH_NUMPY)/installed
$(BENCH_OUT)/objects/elementwise/numpy.o: \
    BENCH_CXXFLAGS += -isystem $(BENCH_NUMPY)/include/python$(BENCH_PYTHON) -DPYTHON_HOME='"$(BENCH_NUMPY)"'

$(BENCH_OUT)/elementwise: $(patsubst benches/%.cpp,$(BENCH_OUT)/objects/%.o,$(wildcard benches/elementwise/*.cpp))
$(BENCH_OUT)/elementwise: BENCH_LIBS += -L$(BENCH_NUMPY)/lib -Wl,-rpath,$(BENCH_NUMPY)/lib -lpython$(BENCH_PYTHON)
