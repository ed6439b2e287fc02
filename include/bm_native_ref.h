#ifndef _BM_NATIVE_REF_H_
#define _BM_NATIVE_REF_H_

// Generated from src/capi by `make headers`. Do not edit.

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Statuses. Callers often define these themselves, before or after this header.
#ifndef BM_SUCCESS
#define BM_SUCCESS 0
#endif
#ifndef BM_ERR_FAILURE
#define BM_ERR_FAILURE 2
#endif
#ifndef BM_ERR_INVALID_ARGUMENT
#define BM_ERR_INVALID_ARGUMENT 5
#endif
#ifndef BM_ERR_NOMEM
#define BM_ERR_NOMEM 6
#endif

// A float and its bits.
typedef union {
  uint32_t ival;
  float fval;
} IF_VAL;

#endif  /* _BM_NATIVE_REF_H_ */
