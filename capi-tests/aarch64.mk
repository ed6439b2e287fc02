# Cross-builds for AArch64, tests under qemu and estimates the tiles' speed; see docs/arm.md.
.PHONY: aarch64-tools harness-aarch64 test-aarch64 estimate-aarch64

# Rust with its AArch64 library, and LLVM. Set this to nothing to use those on the PATH.
AARCH64_TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/cpukern/aarch64
AARCH64 := aarch64-unknown-linux-gnu
AARCH64_OUT := $(abspath $(CARGO_TARGET_DIR))/aarch64/$(AARCH64)/release
# The oldest Rust that the crate claims to build with, so this checks the claim too.
OLDEST_RUST := $(shell sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml).0
# This mangling keeps the generic arguments, by which the estimates tell the tiles apart.
WITH_AARCH64_TOOLS := RUSTFLAGS=-Csymbol-mangling-version=v0 $(if $(AARCH64_TOOLS),PATH='$(AARCH64_TOOLS)/bin':"$$PATH")
FOR_AARCH64 := --no-print-directory TARGET=$(AARCH64) CROSS_COMPILE=aarch64-linux-gnu- \
    CARGO_TARGET_DIR=$(CARGO_TARGET_DIR)/aarch64
QEMU_AARCH64 := qemu-aarch64 -L /usr/aarch64-linux-gnu
# Each emulated CPU, and the level that the library must choose on it.
AARCH64_CPUS := max:i8mm neoverse-n1:dotprod cortex-a53:neon

aarch64-tools: $(if $(AARCH64_TOOLS),$(AARCH64_TOOLS)/bin/llvm-mca)

$(AARCH64_TOOLS)/bin/llvm-mca:
	micromamba create -y -q -p '$(AARCH64_TOOLS)' -c conda-forge \
	    rust=$(OLDEST_RUST) rust-std-$(AARCH64)=$(OLDEST_RUST) llvm-tools=22

harness-aarch64: aarch64-tools
	@$(WITH_AARCH64_TOOLS) $(MAKE) $(FOR_AARCH64) harness

# qemu crashes when the child of a threaded process starts a thread, so the tests of forks are left out.
test-aarch64: harness-aarch64
	@for pair in $(AARCH64_CPUS); do \
	    qemu="$(QEMU_AARCH64) -cpu $${pair%:*}"; \
	    level=$$($$qemu $(AARCH64_OUT)/capi-tests --list-isas | tail -n 1); \
	    echo "== $${pair%:*} runs $$level"; \
	    [[ $$level == "$${pair#*:}" ]] || { echo "expected $${pair#*:}"; exit 1; }; \
	    $(if $(ONLY),,CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER=$$qemu \
	        $(WITH_AARCH64_TOOLS) $(MAKE) $(FOR_AARCH64) test-rust RUST_TEST_OPTIONS='--tests -q -- --skip fork';) \
	    $$qemu $(AARCH64_OUT)/capi-tests $(EMULATED) --isa $$level $(HARNESS_OPTIONS); \
	done

estimate-aarch64: aarch64-tools
	@$(WITH_AARCH64_TOOLS) $(MAKE) $(FOR_AARCH64) library
	@$(WITH_AARCH64_TOOLS) python3 benches/estimate_aarch64.py $(AARCH64_OUT)/libcpukern.so $(ARGS)
