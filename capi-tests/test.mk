# The tests; see docs/testing.md.
HARNESS := $(OUT)/capi-tests
# Turns each of ONLY=, SKIP=, ISA=, THREADS=, SCALE= and SEED= into the harness's option.
option = $(if $($(2)),--$(1) '$($(2))')
HARNESS_OPTIONS = $(call option,only,ONLY) $(call option,skip,SKIP) $(call option,isa,ISA) \
    $(call option,threads,THREADS) $(call option,scale,SCALE) $(call option,seed,SEED)

.PHONY: harness test test-c test-rust

harness: library
	@$(CARGO) build $(CARGO_FLAGS) --package capi-tests

test-c: harness
	$(strip $(RUNNER) $(HARNESS) $(HARNESS_OPTIONS))

test-rust: library
	$(CARGO) test $(CARGO_FLAGS)

test: test-rust
	@$(MAKE) --no-print-directory test-c
