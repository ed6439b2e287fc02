# Builds the library. Every other topic has its own */*.mk, which may use the variables below.
SHELL := bash
.SHELLFLAGS := -eo pipefail -c
.DELETE_ON_ERROR:

CARGO ?= cargo
# A Rust target triple, to cross-compile.
TARGET ?=
# What the names of that target's gcc and binutils start with.
CROSS_COMPILE ?=
CARGO_TARGET_DIR ?= target

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
SONAME := libcpukern.so.$(firstword $(subst ., ,$(VERSION)))
HEADERS := cpukern.h bm_native_ref.h kernel_cblas.h
CARGO_FLAGS := --release $(if $(TARGET),--target $(TARGET))
OUT := $(abspath $(CARGO_TARGET_DIR))/$(if $(TARGET),$(TARGET)/)release
WARNINGS := -Wall -Wextra -Werror
# Compiles and links a C program against the library in $(OUT).
USE_LIBRARY := -I$(OUT)/include -L$(OUT) -Wl,-rpath,$(OUT) -lcpukern

.PHONY: all library headers clean
all: library

# Leaves both libraries in $(OUT), and the freshly generated headers in $(OUT)/include.
library:
	@generated=$$($(CARGO) build $(CARGO_FLAGS) --message-format=json-render-diagnostics \
	    | sed -n 's|.*"out_dir":"\([^"]*/cpukern-[0-9a-f]*/out\)".*|\1|p'); \
	install -C -m 644 -D -t $(OUT)/include "$$generated"/*.h
	@ln -sf libcpukern.so $(OUT)/$(SONAME)

headers: library
	cp $(addprefix $(OUT)/include/,$(HEADERS)) include/

clean:
	$(CARGO) clean

include $(wildcard */*.mk)
