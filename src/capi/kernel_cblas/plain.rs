//! The product of ordinary matrices.

use std::ffi::{c_int, c_void};

use super::enums::{is_column_major, is_transposed};
use super::operands::Strided;
use crate::capi::boundary::status;
use crate::capi::raw;
use crate::dtype::DType;
use crate::ops::gemm::{Gemm, OutputOffset, Storage, Types};
use crate::span::{Span, SpanMut};
use crate::threads::Threads;

/// The product of two ordinary int8 matrices, with all three described as in CBLAS. It runs on the library's threads, and
/// returns a status: 0 for success.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cpukern_cblas_gemm_s8s8s32(
    layout: raw::KERNEL_CBLAS_LAYOUT,
    transa: raw::KERNEL_CBLAS_TRANSPOSE,
    transb: raw::KERNEL_CBLAS_TRANSPOSE,
    offsetc: raw::KERNEL_CBLAS_OFFSET,
    m: usize,
    n: usize,
    k: usize,
    alpha: f32,
    a: *const c_void,
    lda: usize,
    oa: i8,
    b: *const c_void,
    ldb: usize,
    ob: i8,
    beta: f32,
    c: *mut i32,
    ldc: usize,
    oc: *const i32,
) -> c_int {
    status("cpukern_cblas_gemm_s8s8s32", move || {
        let column_major = is_column_major(layout)?;
        let (a_transposed, b_transposed) = (is_transposed("transa", transa)?, is_transposed("transb", transb)?);
        // With nothing to compute, the inputs may be null.
        let k = if m == 0 || n == 0 { 0 } else { k };
        let output = Strided::new("c", c.cast_const(), [m, n], ldc, column_major)?;
        // SAFETY: the caller's `oc` is as `offsetc` says.
        let mut c_offset = unsafe { output.offsets(offsetc, oc) }?;
        let storage = |transposed, stride| Storage { transposed, stride, batch_stride: 0, multi_stride: 0 };
        let mut left = (a, m, storage(a_transposed, lda), oa);
        let mut right = (b, n, storage(b_transposed, ldb), ob);
        if column_major {
            // This is the row-major product of B and A, whose own checks would name them the wrong way round.
            output.check_apart_from_matrix(&Strided::new("a", a.cast(), [m, k], lda, !a_transposed)?)?;
            output.check_apart_from_matrix(&Strided::new("b", b.cast(), [k, n], ldb, !b_transposed)?)?;
            (left, right) = (right, left);
            c_offset = match c_offset {
                OutputOffset::PerRow(offsets) => OutputOffset::PerColumn(offsets),
                OutputOffset::PerColumn(offsets) => OutputOffset::PerRow(offsets),
                fixed => fixed,
            };
        }
        let ((a, m, a_storage, oa), (b, n, b_storage, ob)) = (left, right);
        let gemm = Gemm {
            a: a_storage,
            b: b_storage,
            c: storage(false, ldc),
            alpha,
            beta,
            offsets: [oa, ob],
            c_offset,
            ..Gemm::new(Types { a: DType::I8, b: DType::I8, c: DType::I32 }, m, n, k)
        };
        // SAFETY: the caller's matrices are as described.
        unsafe { gemm.run(Span::from_raw(a), Span::from_raw(b), SpanMut::from_raw(c), Threads::Pool) }
    })
}
