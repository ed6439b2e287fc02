// Problems and operands for the suites of cpukern_gemm.
#pragma once

#include "harness.h"

typedef struct {
  cpukern_dtype a, b, c;
} GemmTypes;

enum { GEMM_TYPE_COUNT = 7, MOST_GEMM_KERNELS = 128 };
extern const GemmTypes GEMM_TYPES[GEMM_TYPE_COUNT];
#define FOR_GEMM_TYPES(types) for (const GemmTypes *types = GEMM_TYPES; types < GEMM_TYPES + GEMM_TYPE_COUNT; types++)
extern const GemmTypes GEMM_F32;

// C = A * B, with no gaps.
cpukern_gemm_problem dense_gemm(GemmTypes types, size_t m, size_t n, size_t k, size_t batches, size_t multis);
// The same sizes with random types, transposes, strides, alpha and beta.
cpukern_gemm_problem random_gemm(size_t m, size_t n, size_t k, size_t batches, size_t multis);

// Random operands, and the reference's answer.
typedef struct {
  cpukern_gemm_problem problem;
  const void *a, *b, *c;
  size_t c_bytes;
  double *want, *tolerance;
} GemmCase;

GemmCase gemm_case(cpukern_gemm_problem problem);
// Runs the case on a copy of its C, with B packed first if `packed`, and returns that copy.
void *run_gemm_case(const GemmCase *test, bool packed, const cpukern_threads *threads);
// Checks every element against the reference, and that no byte between them has changed.
void check_gemm_case(const GemmCase *test, const void *got);
// The kernels that can run a problem.
cpukern_gemm_kernel *gemm_kernels(const cpukern_gemm_problem *problem, bool packed, size_t *count);
