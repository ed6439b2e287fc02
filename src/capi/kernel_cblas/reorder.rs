//! Packing int8 weights.

use std::ffi::c_void;

use super::enums::{is_column_major, is_transposed};
use super::operands::Strided;
use crate::capi::arguments::output;
use crate::capi::boundary::or_print;
use crate::capi::raw;
use crate::ops::stored_gemm::{StoredFormat, pack_int8};

/// The bytes that `reorder_B_gemm` writes: `(k4 + 4) * n16`, with k rounded up to a multiple of 4 and n to one of 16. The
/// flags do not change it. Returns 0 if it refuses them or the size overflows.
#[unsafe(no_mangle)]
#[allow(non_snake_case)]
pub extern "C" fn get_reorder_B_size(
    layout: raw::KERNEL_CBLAS_LAYOUT,
    transb: raw::KERNEL_CBLAS_TRANSPOSE,
    k: usize,
    n: usize,
) -> usize {
    let size = or_print("get_reorder_B_size", || {
        is_column_major(layout)?;
        is_transposed("transb", transb)?;
        StoredFormat::Int8.size(k, n)
    });
    size.unwrap_or(0)
}

/// Packs the k x n int8 matrix `b`, which `layout`, `transb` and `ldb` describe as in CBLAS, and writes every byte of
/// `b_reordered`. That needs no alignment, but is read fastest at a multiple of 64.
///
/// The bytes are the same on every CPU and in every release, so they may be kept in files. For n a multiple of 16 they
/// are those of AMD's AOCL. It starts no thread.
#[unsafe(no_mangle)]
#[allow(non_snake_case)]
pub unsafe extern "C" fn reorder_B_gemm(
    layout: raw::KERNEL_CBLAS_LAYOUT,
    transb: raw::KERNEL_CBLAS_TRANSPOSE,
    k: usize,
    n: usize,
    ldb: usize,
    b: *const c_void,
    b_reordered: *mut c_void,
) {
    or_print("reorder_B_gemm", move || {
        let by_columns = is_column_major(layout)? != is_transposed("transb", transb)?;
        let size = StoredFormat::Int8.size(k, n)?;
        let b = Strided::new("b", b.cast::<i8>(), [k, n], ldb, by_columns)?;
        b.check_apart_from("b_reordered", b_reordered.cast::<u8>(), size)?;
        // SAFETY: the caller's arrays have these sizes, and lie apart.
        unsafe { pack_int8(&b.input(), output("b_reordered", b_reordered.cast(), size)?) }
    });
}
