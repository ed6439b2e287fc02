# The side-by-side benchmark: one executable for each benches/groups/*.cpp. See docs/benchmarks.md.
THREADS ?= 1
# Shared by every checkout.
BENCH_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/cpukern
BENCH_PEERS := $(BENCH_CACHE)/peers
BENCH_OUT := $(OUT)/bench

# Plain loops in a group are peers too, so they get the compiler's best.
BENCH_OPTIMISE := -O3 -march=native
BENCH_CXXFLAGS = -std=c++20 $(BENCH_OPTIMISE) -fopenmp $(WARNINGS) -MMD -MP -Ibenches/framework -I$(OUT)/include \
    -isystem $(BENCH_PEERS)/include
BENCH_LIBS = -L$(BENCH_PEERS)/lib -Wl,-rpath,$(BENCH_PEERS)/lib -Wl,--as-needed -ldnnl -lopenblas

bench_comma := ,
bench_only := $(subst $(bench_comma), ,$(ONLY))
bench_sources := $(sort $(wildcard benches/groups/*.cpp))
# A word of ONLY is a group, or a family, whose name is in quotes in its group's source or in benches/GROUP/.
bench_files_with = $(shell grep -lF '"$(1)"' $(wildcard benches/*/*.cpp))
bench_groups_with = $(foreach file,$(call bench_files_with,$(1)),$(file) $(patsubst benches/%/,benches/groups/%.cpp,$(dir $(file))))
bench_source_of = $(or $(filter %/$(1).cpp,$(bench_sources)),$(filter $(bench_sources),$(call bench_groups_with,$(1))), \
    $(error ONLY=$(1) names no benchmark group or family))
bench_chosen = $(if $(ONLY),$(sort $(foreach word,$(bench_only),$(call bench_source_of,$(word)))),$(bench_sources))
# Other targets give ONLY other meanings.
bench_programs := $(if $(filter bench bench-build,$(MAKECMDGOALS)),$(bench_chosen:benches/groups/%.cpp=$(BENCH_OUT)/%))

.PHONY: bench bench-build bench-kernels chart
bench: bench-build
	@for program in $(bench_programs); do \
	    $$program --threads $(THREADS) --tsv $$program.tsv $(if $(SHAPES),--shapes '$(SHAPES)') \
	        $(if $(RANDOM_SHAPES),--random $(RANDOM_SHAPES)) $(if $(SEED),--seed $(SEED)) $(bench_only); \
	done | tee $(BENCH_OUT)/log | sed -u '/^summary /d'
	@grep '^summary ' $(BENCH_OUT)/log

bench-build: $(bench_programs)

chart:
	python3 benches/chart.py $(BENCH_OUT)/*.tsv > docs/speed.svg

bench-kernels:
	$(CARGO) bench --package kernel-benches -- $(ONLY)

$(BENCH_PEERS)/installed:
	@mkdir -p $(BENCH_CACHE)
	flock $(BENCH_PEERS).lock sh -c "test -e $@ || \
	    micromamba create -y -q -p $(BENCH_PEERS) -c conda-forge 'onednn=3.13.*=omp*' 'openblas=*=pthreads*' && touch $@"

$(BENCH_OUT)/objects/%.o: benches/%.cpp | library $(BENCH_PEERS)/installed
	@mkdir -p $(@D)
	$(CXX) $(BENCH_CXXFLAGS) -c $< -o $@

$(BENCH_OUT)/objects/framework.a: $(patsubst benches/%.cpp,$(BENCH_OUT)/objects/%.o,$(wildcard benches/framework/*.cpp))
	@rm -f $@ && $(AR) rcs $@ $^

$(addprefix $(BENCH_OUT)/objects/framework/,main.o report.o): BENCH_OPTIMISE := -O0

$(bench_sources:benches/groups/%.cpp=$(BENCH_OUT)/%): $(BENCH_OUT)/%: \
    $(BENCH_OUT)/objects/groups/%.o $(BENCH_OUT)/objects/framework.a
	$(CXX) -fopenmp $^ -o $@ $(USE_LIBRARY) $(BENCH_LIBS)

-include $(wildcard benches/groups/*.mk $(BENCH_OUT)/objects/*/*.d)
