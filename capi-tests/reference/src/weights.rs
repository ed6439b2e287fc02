//! Casts, transposition and quantisation. Types are the numbers of `cpukern_dtype`.

use std::ffi::c_void;

use half::{bf16, f16};

use crate::common::{array, array_mut};

const F16: i32 = 9;
const BF16: i32 = 10;
const F32: i32 = 11;
const F64: i32 = 12;

/// Element `index` of a float type. An f64 holds them all exactly.
unsafe fn value(dtype: i32, data: *const c_void, index: usize) -> f64 {
    unsafe {
        match dtype {
            F16 => (*data.cast::<f16>().add(index)).to_f64(),
            BF16 => (*data.cast::<bf16>().add(index)).to_f64(),
            F32 => (*data.cast::<f32>().add(index)).into(),
            _ => *data.cast::<f64>().add(index),
        }
    }
}

/// Rounds to a multiple of the last place in a float with so many bits after the point and this least exponent. What
/// `half` makes of an f64 is rounded twice, so it gets values that need no more rounding.
fn round_once(value: f64, fraction_bits: i32, least_exponent: i32) -> f32 {
    let exponent = (value.to_bits() >> 52 & 0x7FF) as i32 - 1023;
    let last_place = 2f64.powi(exponent.clamp(least_exponent, 200) - fraction_bits);
    ((value / last_place).round_ties_even() * last_place) as f32
}

/// From a float type to another integer or real type. A NaN comes out quiet, with its sign and the top of its payload.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ref_cast(from: i32, input: *const c_void, to: i32, output: *mut c_void, count: usize) {
    for i in 0..count {
        unsafe {
            let x = value(from, input, i);
            let single =
                |bits, exponent| if from == F64 && !x.is_nan() { round_once(x, bits, exponent) } else { x as f32 };
            match to {
                1 => *output.cast::<i8>().add(i) = x as i8,
                2 => *output.cast::<i16>().add(i) = x as i16,
                3 => *output.cast::<i32>().add(i) = x as i32,
                4 => *output.cast::<i64>().add(i) = x as i64,
                5 => *output.cast::<u8>().add(i) = x as u8,
                6 => *output.cast::<u16>().add(i) = x as u16,
                7 => *output.cast::<u32>().add(i) = x as u32,
                8 => *output.cast::<u64>().add(i) = x as u64,
                F16 => *output.cast::<f16>().add(i) = f16::from_f32(single(10, -14)),
                BF16 => *output.cast::<bf16>().add(i) = bf16::from_f32(single(7, -126)),
                // This one is a shift, which leaves a signalling NaN as it is.
                F32 if from == BF16 => *output.cast::<u32>().add(i) = u32::from(*input.cast::<u16>().add(i)) << 16,
                F32 => *output.cast::<f32>().add(i) = x as f32,
                _ => *output.cast::<f64>().add(i) = x,
            }
        }
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ref_transpose(
    size: usize,
    input: *const c_void,
    output: *mut c_void,
    rows: usize,
    columns: usize,
) {
    let bytes = rows * columns * size;
    let (input, output) = unsafe { (array(input.cast::<u8>(), bytes), array_mut(output.cast::<u8>(), bytes)) };
    for row in 0..rows {
        for column in 0..columns {
            for byte in 0..size {
                output[(column * rows + row) * size + byte] = input[(row * columns + column) * size + byte];
            }
        }
    }
}

/// Quantises `channels` rows of `length` floats to integers of `size` bytes, and gives each row's largest magnitude.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ref_quantize(
    input: *const f32,
    channels: usize,
    length: usize,
    size: usize,
    output: *mut c_void,
    maxima: *mut f32,
) {
    let (input, maxima) = unsafe { (array(input, channels * length), array_mut(maxima, channels)) };
    let limit: f32 = if size == 1 { 127.0 } else { 32767.0 };
    for channel in 0..channels {
        let row = channel * length..(channel + 1) * length;
        let m = input[row.clone()].iter().fold(0f32, |m, x| m.max(x.abs()));
        maxima[channel] = m;
        for i in row {
            let q = if m == 0.0 {
                0.0
            } else if (limit / m).is_infinite() {
                (f64::from(input[i]) * f64::from(limit) / f64::from(m)).round_ties_even()
            } else {
                (input[i] * (limit / m)).clamp(-limit, limit).round_ties_even().into()
            };
            unsafe {
                if size == 1 { *output.cast::<i8>().add(i) = q as i8 } else { *output.cast::<i16>().add(i) = q as i16 }
            }
        }
    }
}
