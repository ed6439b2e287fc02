# Points cargo and the static library's rule at the tools that CROSS_COMPILE names; see docs/arm.md.
ifneq ($(CROSS_COMPILE),)
export CARGO_TARGET_$(shell tr a-z- A-Z_ <<<'$(TARGET)')_LINKER := $(CROSS_COMPILE)gcc
export CC_$(subst -,_,$(TARGET)) := $(CROSS_COMPILE)gcc
AR := $(CROSS_COMPILE)ar
LD := $(CROSS_COMPILE)ld
NM := $(CROSS_COMPILE)nm
OBJCOPY := $(CROSS_COMPILE)objcopy
endif
