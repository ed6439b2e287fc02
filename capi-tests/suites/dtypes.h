// The element types of cpukern.h.
#pragma once

#include "harness.h"

static inline size_t dtype_size(int dtype) { return (size_t[]){1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 8}[dtype]; }

static inline bool is_dtype(int number) { return number >= 0 && number <= CPUKERN_COMPLEX64; }
