# The harness on an emulated CPU with AVX-VNNI and AVX-512; see docs/testing.md.
.PHONY: test-avx512

# A later --isa replaces this one. A level that the harness skips has not been tested, so here that is a failure.
test-avx512: harness
	capi-tests/emulated/run $(HARNESS) --isa avxvnni,avx512,avx512vnni,avx512bf16 $(strip $(HARNESS_OPTIONS)) \
	    | sed -u '/this CPU does not have it/q1'
