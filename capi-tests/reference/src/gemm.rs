//! The general matrix product, in f64 and i64.

use std::ffi::c_void;

use half::{bf16, f16};

// The numbers of `cpukern_dtype`.
const I8: u32 = 1;
const I32: u32 = 3;
const U8: u32 = 5;
const U32: u32 = 7;
const F16: u32 = 9;
const BF16: u32 = 10;

/// Element (i, j) is at `start + i * row_stride + j * column_stride`.
#[repr(C)]
pub struct RefGemmMatrix {
    data: *const c_void,
    dtype: u32,
    start: usize,
    row_stride: usize,
    column_stride: usize,
}

impl RefGemmMatrix {
    unsafe fn at(&self, row: usize, column: usize) -> f64 {
        unsafe { ref_gemm_get(self.data, self.dtype, self.start + row * self.row_stride + column * self.column_stride) }
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ref_gemm_get(data: *const c_void, dtype: u32, index: usize) -> f64 {
    unsafe {
        match dtype {
            I8 => (*data.cast::<i8>().add(index)).into(),
            U8 => (*data.cast::<u8>().add(index)).into(),
            I32 => (*data.cast::<i32>().add(index)).into(),
            U32 => (*data.cast::<u32>().add(index)).into(),
            F16 => (*data.cast::<f16>().add(index)).into(),
            BF16 => (*data.cast::<bf16>().add(index)).into(),
            _ => (*data.cast::<f32>().add(index)).into(),
        }
    }
}

/// Rounds `count` floats to f16 or bf16.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ref_gemm_narrow(values: *const f32, dtype: u32, count: usize, bits: *mut u16) {
    for index in 0..count {
        let value = unsafe { *values.add(index) };
        let narrow = if dtype == F16 { f16::from_f32(value).to_bits() } else { bf16::from_f32(value).to_bits() };
        unsafe { *bits.add(index) = narrow };
    }
}

/// Fills the dense `want` with `alpha * a * b + beta * c`, and `tolerance` with the error that each element may have.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ref_gemm(
    m: usize,
    n: usize,
    k: usize,
    alpha: f64,
    a: RefGemmMatrix,
    b: RefGemmMatrix,
    beta: f64,
    c: RefGemmMatrix,
    want: *mut f64,
    tolerance: *mut f64,
) {
    let columns: Vec<Vec<f64>> = (0..n).map(|j| (0..k).map(|p| unsafe { b.at(p, j) }).collect()).collect();
    for i in 0..m {
        let row: Vec<f64> = (0..k).map(|p| unsafe { a.at(i, p) }).collect();
        for j in 0..n {
            let (mut sum, mut magnitude) = (0.0, 0.0);
            for (x, y) in row.iter().zip(&columns[j]) {
                sum += x * y;
                magnitude += (x * y).abs();
            }
            let old = if beta == 0.0 { 0.0 } else { unsafe { c.at(i, j) } };
            let (value, error) = if matches!(c.dtype, I32 | U32) {
                (scale_integer(sum as i64, alpha, beta, old, c.dtype == I32), 0.0)
            } else {
                let value = alpha * sum + beta * old;
                (value, float_error(k, alpha.abs() * magnitude + (beta * old).abs(), value, c.dtype))
            };
            unsafe { (*want.add(i * n + j), *tolerance.add(i * n + j)) = (value, error) };
        }
    }
}

fn scale_integer(sum: i64, alpha: f64, beta: f64, old: f64, signed: bool) -> f64 {
    let wrap = |value: i64| if signed { f64::from(value as i32) } else { f64::from(value as u32) };
    if alpha == 1.0 && (beta == 0.0 || beta == 1.0) {
        return wrap(sum + old as i64);
    }
    let rounded = (alpha * wrap(sum) + beta * old).round();
    if signed { (rounded as i32).into() } else { (rounded as u32).into() }
}

/// The bound that docs/gemm.md states.
fn float_error(k: usize, magnitude: f64, value: f64, dtype: u32) -> f64 {
    let in_f32 = (k + 3) as f64 * 2f64.powi(-24) * magnitude;
    let reach = value.abs() + in_f32;
    match dtype {
        F16 => in_f32 + (reach * 2f64.powi(-11)).max(2f64.powi(-25)),
        BF16 => in_f32 + reach * 2f64.powi(-8),
        _ => in_f32,
    }
}
