# The tests; see docs/testing.md.
HARNESS := $(OUT)/capi-tests
# Turns each of ONLY=, SKIP=, ISA=, THREADS=, SCALE=, SEED= and CHOICES= on the command line into the harness's option.
option = $(if $(filter command,$(origin $(2))),--$(1) '$($(2))')
HARNESS_OPTIONS = $(call option,only,ONLY) $(call option,skip,SKIP) $(call option,isa,ISA) \
    $(call option,threads,THREADS) $(call option,scale,SCALE) $(call option,seed,SEED) $(call option,choices,CHOICES)

.PHONY: harness test test-c test-rust test-symbols test-snippets test-old-cpus test-valgrind

harness: library
	@$(CARGO) build $(CARGO_FLAGS) --package capi-tests

test-c: harness
	$(strip $(RUNNER) $(HARNESS) $(HARNESS_OPTIONS))

test-rust: library
	$(strip $(CARGO) test $(CARGO_FLAGS) $(RUST_TEST_OPTIONS))

test-symbols: library
	NM='$(NM)' capi-tests/check-symbols $(OUT)/libcpukern.so $(addprefix $(OUT)/include/,$(HEADERS))

# One snippet is a suite, which needs the harness's headers.
test-snippets: harness
	capi-tests/check-snippets $(CC) $(WARNINGS) -fopenmp -I$(OUT)/include -Icapi-tests/support \
	    -I"$$(dirname "$$(ls -t $(OUT)/build/capi-tests-*/out/reference.h | head -1)")"

test: test-rust test-symbols test-snippets
	@$(MAKE) --no-print-directory example-experts test-c

# The tests of forks, crashes, timing and full memory would test the emulator more than the library.
NOT_EMULATED := harness.,host_memory,host_large,host_library,host_quota,fork,crowd,idle_workers,depend_on_threads
EMULATED = --isa best --threads 2 --scale 5 --skip $(NOT_EMULATED)

# CPUs from before AVX, and from before AVX-512: an instruction that detection should have ruled out is a crash here.
OLD_CPUS := qemu64 Nehalem SandyBridge Haswell
test-old-cpus: harness
	for cpu in $(OLD_CPUS); do \
	    echo "== $$cpu"; \
	    qemu-x86_64 -cpu $$cpu,check=off $(HARNESS) $(EMULATED) $(HARNESS_OPTIONS); \
	done

# Memcheck would shadow every byte of a sparse mapping, and it has no floating-point modes.
test-valgrind: NOT_EMULATED := harness.,host_
test-valgrind: harness
	valgrind -q --error-exitcode=1 --fair-sched=yes --soname-synonyms=somalloc=nouserintercepts \
	    $(HARNESS) --no-sparse $(EMULATED) $(HARNESS_OPTIONS)
