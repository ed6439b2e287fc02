#ifndef KERNEL_CBLAS_H
#define KERNEL_CBLAS_H

// Generated from src/capi by `make headers`. Do not edit.

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#endif  /* KERNEL_CBLAS_H */
