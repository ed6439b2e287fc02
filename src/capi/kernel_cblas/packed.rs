//! The engine's four products, on packed weights. cbindgen cannot see exports that a macro makes, so each is spelled out.

use std::ffi::{c_uint, c_void};

use super::enums::{is_column_major, is_transposed};
use super::operands::Strided;
use crate::capi::arguments::input;
use crate::capi::boundary::or_print;
use crate::capi::raw;
use crate::ops::stored_gemm::{StoredFormat, StoredGemm};

/// The product with `b` as `reorder_B_gemm` packed it for this k and n; `transb` and `ldb` say nothing about its bytes.
/// `layout`, `transa` and `lda` describe the int8 matrix `a`, and `layout` and `ldc` describe `c`, as in CBLAS.
///
/// Many threads may call it at once, on neighbouring columns of one C: it touches only its own m x n values, starts no
/// thread, takes no lock, and allocates only when a thread's scratch memory must grow.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn decode_cblas_gemm_s8s8s32(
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
) {
    let (flags, a, b, c) = ([layout, transa, transb, offsetc], (a, lda, oa), (b, ldb, ob), (c, ldc, oc));
    // SAFETY: the caller's promise.
    unsafe { multiply("decode_cblas_gemm_s8s8s32", StoredFormat::Int8, flags, [m, n, k], [alpha, beta], a, b, c) }
}

/// The same as `decode_cblas_gemm_s8s8s32`: both choose their kernel by m.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prefill_cblas_gemm_s8s8s32(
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
) {
    let (flags, a, b, c) = ([layout, transa, transb, offsetc], (a, lda, oa), (b, ldb, ob), (c, ldc, oc));
    // SAFETY: the caller's promise.
    unsafe { multiply("prefill_cblas_gemm_s8s8s32", StoredFormat::Int8, flags, [m, n, k], [alpha, beta], a, b, c) }
}

/// As `decode_cblas_gemm_s8s8s32`, with 4-bit weights that the caller packs. n is a multiple of 8, and k of 64.
///
/// `B[p,j]` is 16 times a signed nibble of byte `(j/8)*4*k + (p/64)*256 + (j%8)*32 + p%32`: the high one if `p%64 < 32`,
/// else the low one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn decode_int4_cblas_gemm_s8s8s32(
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
) {
    let (flags, a, b, c) = ([layout, transa, transb, offsetc], (a, lda, oa), (b, ldb, ob), (c, ldc, oc));
    // SAFETY: the caller's promise.
    unsafe { multiply("decode_int4_cblas_gemm_s8s8s32", StoredFormat::Int4, flags, [m, n, k], [alpha, beta], a, b, c) }
}

/// The same as `decode_int4_cblas_gemm_s8s8s32`: both choose their kernel by m.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prefill_int4_cblas_gemm_s8s8s32(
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
) {
    let (flags, a, b, c) = ([layout, transa, transb, offsetc], (a, lda, oa), (b, ldb, ob), (c, ldc, oc));
    // SAFETY: the caller's promise.
    unsafe { multiply("prefill_int4_cblas_gemm_s8s8s32", StoredFormat::Int4, flags, [m, n, k], [alpha, beta], a, b, c) }
}

/// Each matrix comes with its leading dimension and its offset.
#[allow(clippy::too_many_arguments)]
unsafe fn multiply(
    function: &str,
    b_format: StoredFormat,
    [layout, transa, transb, offsetc]: [c_uint; 4],
    [m, n, k]: [usize; 3],
    [alpha, beta]: [f32; 2],
    (a, lda, a_offset): (*const c_void, usize, i8),
    (b, _, b_offset): (*const c_void, usize, i8),
    (c, ldc, oc): (*mut i32, usize, *const i32),
) {
    or_print(function, move || {
        let column_major = is_column_major(layout)?;
        let a_by_columns = column_major != is_transposed("transa", transa)?;
        is_transposed("transb", transb)?;
        let b_size = b_format.size(k, n)?;
        let a = Strided::new("a", a.cast::<i8>(), [m, if n == 0 { 0 } else { k }], lda, a_by_columns)?;
        let c = Strided::new("c", c.cast_const(), [m, n], ldc, column_major)?;
        // SAFETY: the caller's arrays have these sizes; the output is borrowed once it is known to lie apart.
        unsafe {
            let b = input("b", b.cast::<u8>(), if m == 0 || k == 0 { 0 } else { b_size })?;
            let c_offset = c.offsets(offsetc, oc)?;
            c.check_apart_from_matrix(&a)?;
            c.check_apart_from("b", b.as_ptr(), b.len())?;
            StoredGemm { a: a.input(), a_offset, b, b_format, b_offset, alpha, beta, c_offset }.run(c.output())
        }
    });
}
