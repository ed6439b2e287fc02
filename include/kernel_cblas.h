// The KernelCblas integer GEMM of libcpukern: a back end for the mixture-of-experts layer of KTransformers.
//
// A is m x k, B is k x n and C is m x n. Each product computes
//
// ```text
// C[i,j] = alpha * (sum over p of (A[i,p] + oa) * (B[p,j] + ob)) + beta * C[i,j] + O[i,j]
// ```
//
// The sum wraps at 32 bits, and so does the rest if alpha is 1 and beta is 0 or 1. Otherwise the rest is computed in
// double, rounded once with ties away from zero, and saturated. With a beta of 0, C is not read. O comes from `oc` as
// `offsetc` says, and a null `oc` is zero. An array with no elements may be null. C may overlap no input.
//
// A refused call writes nothing, and `cpukern_last_error`, in `cpukern.h`, says why; a function with no status to return
// also prints that to `stderr`. This header defines the same enums as the engine's `common.h`, so include only one of the two.

#ifndef KERNEL_CBLAS_H
#define KERNEL_CBLAS_H

// Generated from src/capi by `make headers`. Do not edit.

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Whether the elements of a row, or those of a column, are contiguous.
typedef enum KERNEL_CBLAS_ORDER {
  KernelCblasRowMajor = 101,
  KernelCblasColMajor = 102,
} KERNEL_CBLAS_ORDER;

// Whether a matrix is stored transposed. The conjugate values act as their real counterparts.
typedef enum KERNEL_CBLAS_TRANSPOSE {
  KernelCblasNoTrans = 111,
  KernelCblasTrans = 112,
  KernelCblasConjTrans = 113,
  KernelCblasConjNoTrans = 114,
} KERNEL_CBLAS_TRANSPOSE;

// What `oc` holds, in either layout.
typedef enum KERNEL_CBLAS_OFFSET {
  // n values: `O[i,j] = oc[j]`.
  KernelCblasRowOffset = 171,
  // m values: `O[i,j] = oc[i]`.
  KernelCblasColOffset = 172,
  // One value.
  KernelCblasFixOffset = 173,
} KERNEL_CBLAS_OFFSET;

// No function here takes it; it completes the engine's set.
typedef enum KERNEL_CBLAS_SIDE {
  KernelCblasLeft = 141,
  KernelCblasRight = 142,
} KERNEL_CBLAS_SIDE;

typedef enum KERNEL_CBLAS_ORDER KERNEL_CBLAS_LAYOUT;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The product with `b` as `reorder_B_gemm` packed it for this k and n; `transb` and `ldb` say nothing about its bytes.
// `layout`, `transa` and `lda` describe the int8 matrix `a`, and `layout` and `ldc` describe `c`, as in CBLAS.
//
// Many threads may call it at once, on neighbouring columns of one C: it touches only its own m x n values, starts no
// thread, takes no lock, and allocates only when a thread's scratch memory must grow.
void decode_cblas_gemm_s8s8s32(KERNEL_CBLAS_LAYOUT layout,
                               enum KERNEL_CBLAS_TRANSPOSE transa,
                               enum KERNEL_CBLAS_TRANSPOSE transb,
                               enum KERNEL_CBLAS_OFFSET offsetc,
                               size_t m,
                               size_t n,
                               size_t k,
                               float alpha,
                               const void *a,
                               size_t lda,
                               int8_t oa,
                               const void *b,
                               size_t ldb,
                               int8_t ob,
                               float beta,
                               int32_t *c,
                               size_t ldc,
                               const int32_t *oc);

// The same as `decode_cblas_gemm_s8s8s32`: both choose their kernel by m.
void prefill_cblas_gemm_s8s8s32(KERNEL_CBLAS_LAYOUT layout,
                                enum KERNEL_CBLAS_TRANSPOSE transa,
                                enum KERNEL_CBLAS_TRANSPOSE transb,
                                enum KERNEL_CBLAS_OFFSET offsetc,
                                size_t m,
                                size_t n,
                                size_t k,
                                float alpha,
                                const void *a,
                                size_t lda,
                                int8_t oa,
                                const void *b,
                                size_t ldb,
                                int8_t ob,
                                float beta,
                                int32_t *c,
                                size_t ldc,
                                const int32_t *oc);

// As `decode_cblas_gemm_s8s8s32`, with 4-bit weights that the caller packs. n is a multiple of 8, and k of 64.
//
// `B[p,j]` is 16 times a signed nibble of byte `(j/8)*4*k + (p/64)*256 + (j%8)*32 + p%32`: the high one if `p%64 < 32`,
// else the low one.
void decode_int4_cblas_gemm_s8s8s32(KERNEL_CBLAS_LAYOUT layout,
                                    enum KERNEL_CBLAS_TRANSPOSE transa,
                                    enum KERNEL_CBLAS_TRANSPOSE transb,
                                    enum KERNEL_CBLAS_OFFSET offsetc,
                                    size_t m,
                                    size_t n,
                                    size_t k,
                                    float alpha,
                                    const void *a,
                                    size_t lda,
                                    int8_t oa,
                                    const void *b,
                                    size_t ldb,
                                    int8_t ob,
                                    float beta,
                                    int32_t *c,
                                    size_t ldc,
                                    const int32_t *oc);

// The same as `decode_int4_cblas_gemm_s8s8s32`: both choose their kernel by m.
void prefill_int4_cblas_gemm_s8s8s32(KERNEL_CBLAS_LAYOUT layout,
                                     enum KERNEL_CBLAS_TRANSPOSE transa,
                                     enum KERNEL_CBLAS_TRANSPOSE transb,
                                     enum KERNEL_CBLAS_OFFSET offsetc,
                                     size_t m,
                                     size_t n,
                                     size_t k,
                                     float alpha,
                                     const void *a,
                                     size_t lda,
                                     int8_t oa,
                                     const void *b,
                                     size_t ldb,
                                     int8_t ob,
                                     float beta,
                                     int32_t *c,
                                     size_t ldc,
                                     const int32_t *oc);

// The product of two ordinary int8 matrices, with all three described as in CBLAS. It runs on the library's threads, and
// returns a status: 0 for success.
int cpukern_cblas_gemm_s8s8s32(KERNEL_CBLAS_LAYOUT layout,
                               enum KERNEL_CBLAS_TRANSPOSE transa,
                               enum KERNEL_CBLAS_TRANSPOSE transb,
                               enum KERNEL_CBLAS_OFFSET offsetc,
                               size_t m,
                               size_t n,
                               size_t k,
                               float alpha,
                               const void *a,
                               size_t lda,
                               int8_t oa,
                               const void *b,
                               size_t ldb,
                               int8_t ob,
                               float beta,
                               int32_t *c,
                               size_t ldc,
                               const int32_t *oc);

// The bytes that `reorder_B_gemm` writes: `(k4 + 4) * n16`, with k rounded up to a multiple of 4 and n to one of 16. The
// flags do not change it. Returns 0 if it refuses them or the size overflows.
size_t get_reorder_B_size(KERNEL_CBLAS_LAYOUT layout,
                          enum KERNEL_CBLAS_TRANSPOSE transb,
                          size_t k,
                          size_t n);

// Packs the k x n int8 matrix `b`, which `layout`, `transb` and `ldb` describe as in CBLAS, and writes every byte of
// `b_reordered`. That needs no alignment, but is read fastest at a multiple of 64.
//
// The bytes are the same on every CPU and in every release, so they may be kept in files. For n a multiple of 16 they
// are those of AMD's AOCL. It starts no thread.
void reorder_B_gemm(KERNEL_CBLAS_LAYOUT layout,
                    enum KERNEL_CBLAS_TRANSPOSE transb,
                    size_t k,
                    size_t n,
                    size_t ldb,
                    const void *b,
                    void *b_reordered);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* KERNEL_CBLAS_H */
