//! The products and the stored formats of `kernel_cblas.h`. All matrices here are dense and row-major.

use crate::common::{array, array_mut};

#[repr(C)]
pub struct CblasProduct {
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub alpha: f32,
    pub beta: f32,
    pub oa: i8,
    pub ob: i8,
    /// `O[i,j]` is `oc[i * oc_row_step + j * oc_column_step]`.
    pub oc_row_step: usize,
    pub oc_column_step: usize,
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ref_cblas_gemm(
    product: &CblasProduct,
    a: *const i8,
    b: *const i8,
    c: *mut i32,
    oc: *const i32,
) {
    let CblasProduct { m, n, k, alpha, beta, oa, ob, oc_row_step, oc_column_step } = *product;
    let (a, b, c) = unsafe { (array(a, m * k), array(b, k * n), array_mut(c, m * n)) };
    for i in 0..m {
        let mut sums = vec![0i32; n];
        for p in 0..k {
            let left = i32::from(a[i * k + p]) + i32::from(oa);
            for (sum, &right) in sums.iter_mut().zip(&b[p * n..]) {
                *sum = sum.wrapping_add(left * (i32::from(right) + i32::from(ob)));
            }
        }
        for (j, sum) in sums.into_iter().enumerate() {
            let offset = if oc.is_null() { 0 } else { unsafe { *oc.add(i * oc_row_step + j * oc_column_step) } };
            let old = c[i * n + j];
            c[i * n + j] = if alpha == 1.0 && (beta == 0.0 || beta == 1.0) {
                sum.wrapping_add(beta as i32 * old).wrapping_add(offset)
            } else {
                let scaled = f64::from(alpha) * f64::from(sum) + f64::from(beta) * f64::from(old);
                (scaled + f64::from(offset)).round() as i32
            };
        }
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn ref_packed_int8_size(k: usize, n: usize) -> usize {
    (k.next_multiple_of(4) + 4) * n.next_multiple_of(16)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ref_pack_int8(k: usize, n: usize, b: *const i8, packed: *mut u8) {
    let (b, packed) = unsafe { (array(b, k * n), array_mut(packed, ref_packed_int8_size(k, n))) };
    let element = |p: usize, j: usize| if p < k && j < n { b[p * n + j] } else { 0 };
    let (k4, n16) = (k.next_multiple_of(4), n.next_multiple_of(16));
    let mut bytes = Vec::new();
    for slice in (0..k4).step_by(2048) {
        for panel in (0..n16).step_by(64) {
            for group in (slice..k4.min(slice + 2048)).step_by(4) {
                for j in panel..n16.min(panel + 64) {
                    bytes.extend((group..group + 4).map(|p| element(p, j) as u8));
                }
            }
        }
    }
    for j in 0..n16 {
        let sum: i64 = (0..k).map(|p| i64::from(element(p, j))).sum();
        bytes.extend(((128 * sum) as i32).to_le_bytes());
    }
    packed.copy_from_slice(&bytes);
}

/// The matrix that packed int4 weights stand for.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ref_unpack_int4(k: usize, n: usize, packed: *const u8, b: *mut i8) {
    let (packed, b) = unsafe { (array(packed, k * n / 2), array_mut(b, k * n)) };
    for p in 0..k {
        for j in 0..n {
            let byte = packed[j / 8 * 4 * k + p / 64 * 256 + j % 8 * 32 + p % 32];
            b[p * n + j] = if p % 64 < 32 { byte & 0xF0 } else { byte << 4 } as i8;
        }
    }
}
