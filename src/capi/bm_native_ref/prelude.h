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
