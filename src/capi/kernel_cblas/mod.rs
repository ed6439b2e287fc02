//! The KernelCblas integer GEMM of libcpukern: a back end for the mixture-of-experts layer of KTransformers.
//!
//! A is m x k, B is k x n and C is m x n. Each product computes
//!
//! ```text
//! C[i,j] = alpha * (sum over p of (A[i,p] + oa) * (B[p,j] + ob)) + beta * C[i,j] + O[i,j]
//! ```
//!
//! The sum wraps at 32 bits, and so does the rest if alpha is 1 and beta is 0 or 1. Otherwise the rest is computed in
//! double, rounded once with ties away from zero, and saturated. With a beta of 0, C is not read. O comes from `oc` as
//! `offsetc` says, and a null `oc` is zero. An array with no elements may be null. C may overlap no input.
//!
//! A refused call writes nothing, and `cpukern_last_error`, in `cpukern.h`, says why; a function with no status to return
//! also prints that to `stderr`. This header defines the same enums as the engine's `common.h`, so include only one of the two.

mod enums;
mod operands;
mod packed;
mod plain;
mod reorder;
