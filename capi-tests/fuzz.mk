# The harness's properties, driven by libFuzzer through an instrumented library; see docs/testing.md.
.PHONY: fuzz fuzz-library

# For each instruction set and thread count.
FUZZ_SECONDS ?= 60
FUZZ_DIR := $(abspath $(CARGO_TARGET_DIR))/fuzz
LIBFUZZER ?= $(lastword $(wildcard /usr/lib/llvm-*/lib/clang/*/lib/linux/libclang_rt.fuzzer_no_main-$(shell uname -m).a))
# Guard pages do a sanitizer's job. An overflow becomes a panic, which the properties see as an internal fault.
INSTRUMENTED := -Copt-level=1 -Coverflow-checks=on -Cpasses=sancov-module \
    $(addprefix -Cllvm-args=-sanitizer-coverage-,level=3 inline-8bit-counters pc-table)

fuzz-library:
	$(CARGO) rustc --release --lib --crate-type cdylib --target-dir $(FUZZ_DIR) -- $(INSTRUMENTED)

$(FUZZ_DIR)/libfuzzer.so:
	@[[ -f '$(LIBFUZZER)' ]] || { echo 'no libFuzzer: install libclang-rt-dev, or set LIBFUZZER'; exit 1; }
	@mkdir -p $(FUZZ_DIR)/corpus
	$(CXX) -shared -o $@ -Wl,--whole-archive $(LIBFUZZER) -Wl,--no-whole-archive

fuzz: $(FUZZ_DIR)/libfuzzer.so harness fuzz-library
	LD_PRELOAD='$< $(FUZZ_DIR)/release/libcpukern.so' \
	    $(HARNESS) --fuzz $(FUZZ_SECONDS) --corpus $(FUZZ_DIR)/corpus --timeout 120 $(strip $(HARNESS_OPTIONS))
