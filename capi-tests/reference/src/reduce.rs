//! Element-wise reductions.

use std::cmp::Ordering;
use std::ffi::c_void;

use half::{bf16, f16};

use crate::common::{array, array_mut};

const SUM: u32 = 0;
const MAX: u32 = 1;

/// `output[i] = op(output[i], input[i])`, for buffers that lie apart.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ref_reduce(op: u32, dtype: u32, input: *const c_void, output: *mut c_void, count: usize) {
    macro_rules! reduce {
        ($sum:expr) => {
            unsafe { reduce(op, array(input.cast(), count), array_mut(output.cast(), count), $sum) }
        };
    }
    match dtype {
        0 => unsafe { reduce_bool(op, array(input.cast(), count), array_mut(output.cast(), count)) },
        1 => reduce!(i8::wrapping_add),
        2 => reduce!(i16::wrapping_add),
        3 => reduce!(i32::wrapping_add),
        4 => reduce!(i64::wrapping_add),
        5 => reduce!(u8::wrapping_add),
        6 => reduce!(u16::wrapping_add),
        7 => reduce!(u32::wrapping_add),
        8 => reduce!(u64::wrapping_add),
        9 => reduce!(|a: f16, b: f16| f16::from_f32(a.to_f32() + b.to_f32())),
        10 => reduce!(|a: bf16, b: bf16| bf16::from_f32(a.to_f32() + b.to_f32())),
        11 => reduce!(|a: f32, b: f32| a + b),
        12 => reduce!(|a: f64, b: f64| a + b),
        // Arrays are ordered by their first element, and then by their second.
        _ => reduce!(|a: [f32; 2], b: [f32; 2]| [a[0] + b[0], a[1] + b[1]]),
    }
}

fn reduce<T: Copy + PartialOrd>(op: u32, input: &[T], output: &mut [T], sum: impl Fn(T, T) -> T) {
    let keeps = if op == MAX { Ordering::Greater } else { Ordering::Less };
    for (a, &b) in output.iter_mut().zip(input) {
        if op == SUM {
            *a = sum(*a, b);
        } else if (*a).partial_cmp(&b) != Some(keeps) {
            *a = b;
        }
    }
}

fn reduce_bool(op: u32, input: &[u8], output: &mut [u8]) {
    for (a, &b) in output.iter_mut().zip(input) {
        *a = u8::from(if op == SUM || op == MAX { *a != 0 || b != 0 } else { *a != 0 && b != 0 });
    }
}
