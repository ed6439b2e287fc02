# Installation and the source archive; see docs/install.md.
PREFIX ?= /usr/local
# A relative one is taken from PREFIX.
LIBDIR ?= lib
INCLUDEDIR ?= include
NM ?= nm
OBJCOPY ?= objcopy

absolute = $(if $(filter /%,$(firstword $(2))),$(2),$(1)/$(2))
prefix = $(call absolute,$(CURDIR),$(PREFIX))
libdir = $(call absolute,$(prefix),$(LIBDIR))
includedir = $(call absolute,$(prefix),$(INCLUDEDIR))

STATIC_LIBRARY := $(OUT)/static/libcpukern.a
ARCHIVE := $(abspath $(CARGO_TARGET_DIR))/cpukern-$(VERSION).tar.gz
# What Rust's standard library needs besides the C library and the compiler's own.
SYSTEM_LIBS := pthread dl m rt util

.PHONY: install uninstall dist test-packaging
all: $(STATIC_LIBRARY)

# Cargo's archive exposes Rust's runtime, which clashes with that of other Rust libraries. So this one is a single object
# in which only the exports are global. They are weak, so that a host may define a drop-in name itself.
# The imports of dropped code go too: `ld -r` makes the weak ones strong, which would break another Rust library's link.
# It follows the sources rather than `library`, so that `sudo make install` after `make` needs no cargo.
$(STATIC_LIBRARY): $(shell find src -type f) build.rs Cargo.toml Cargo.lock cbindgen.toml packaging/install.mk
	@$(MAKE) --no-print-directory library
	@mkdir -p $(@D)
	$(NM) -D --defined-only --format=just-symbols $(OUT)/libcpukern.so > $(@D)/exports
	$(LD) -r --gc-sections --force-group-allocation --strip-debug $$(sed 's/^/-u /' $(@D)/exports) \
	    $(OUT)/libcpukern.a -o $(@D)/cpukern.o
	$(OBJCOPY) --remove-section=.llvmbc --remove-section=.llvmcmd $(@D)/cpukern.o
	$(NM) --undefined-only --format=just-symbols $(@D)/cpukern.o > $(@D)/imports
	$(OBJCOPY) --keep-global-symbols=$(@D)/exports --weaken-symbols=$(@D)/exports \
	    --strip-unneeded-symbols=$(@D)/imports $(@D)/cpukern.o
	$(AR) crs $@ $(@D)/cpukern.o

# Installs packaging/$(1).in into the folder $(2).
define install_template
sed -e 's|@VERSION@|$(VERSION)|' -e 's|@SONAME@|$(SONAME)|' -e 's|@PREFIX@|$(prefix)|' \
    -e 's|@LIBDIR@|$(subst $(prefix)/,$${prefix}/,$(libdir))|' \
    -e 's|@INCLUDEDIR@|$(subst $(prefix)/,$${prefix}/,$(includedir))|' \
    -e "s|@LIB_TO_INCLUDE@|$$(realpath -ms --relative-to='$(libdir)' '$(includedir)')|" \
    -e 's|@SYSTEM_LIBS@|$(addprefix -l,$(SYSTEM_LIBS))|' packaging/$(1).in \
    | install -m 644 -D /dev/stdin '$(DESTDIR)$(libdir)/$(2)/$(1)'
endef

install: $(STATIC_LIBRARY)
	install -m 644 -D -t '$(DESTDIR)$(includedir)' $(addprefix $(OUT)/include/,$(HEADERS))
	install -m 644 -D -t '$(DESTDIR)$(libdir)' $(STATIC_LIBRARY)
	install -m 755 $(OUT)/libcpukern.so '$(DESTDIR)$(libdir)/libcpukern.so.$(VERSION)'
	ln -sf libcpukern.so.$(VERSION) '$(DESTDIR)$(libdir)/$(SONAME)'
	ln -sf $(SONAME) '$(DESTDIR)$(libdir)/libcpukern.so'
	@$(call install_template,cpukern.pc,pkgconfig)
	@$(call install_template,cpukern-config.cmake,cmake/cpukern)
	@$(call install_template,cpukern-config-version.cmake,cmake/cpukern)

uninstall:
	rm -f $(foreach file,$(HEADERS),'$(DESTDIR)$(includedir)/$(file)')
	rm -f $(foreach file,libcpukern.a libcpukern.so $(SONAME) libcpukern.so.$(VERSION),'$(DESTDIR)$(libdir)/$(file)')
	rm -rf '$(DESTDIR)$(libdir)/pkgconfig/cpukern.pc' '$(DESTDIR)$(libdir)/cmake/cpukern'

dist:
	@mkdir -p $(dir $(ARCHIVE))
	git archive --prefix=cpukern-$(VERSION)/ -o $(ARCHIVE) HEAD

test-packaging: dist
	packaging/test/run $(ARCHIVE)
