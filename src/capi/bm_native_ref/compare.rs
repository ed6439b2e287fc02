//! Comparing arrays. Differences go through C's `stdout`, so that they keep their place among the host's own lines.

use std::ffi::{c_char, c_int};

use bytemuck::Pod;

use crate::capi::arguments::{input, size};
use crate::capi::boundary::or_print;
use crate::error::Result;
use crate::ops::compare::{first_difference, first_difference_f32};

const EQUAL: c_int = 0;
const DIFFERENT: c_int = -1;
const UNEXPECTED_NAN: c_int = -2;

/// Returns 0 if the `count` elements are equal. Otherwise prints "INFO error at index I exp E got G" for the first
/// difference to `stdout`, and returns -1. A refused call returns -1 too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn array_cmp_int(
    info: *const c_char,
    p_exp: *mut c_int,
    p_got: *mut c_int,
    count: c_int,
) -> c_int {
    // SAFETY: the caller's string, and arrays of `count` elements.
    or_print("array_cmp_int", move || unsafe { compare_integers(info, p_exp, p_got, count) }).unwrap_or(DIFFERENT)
}

/// As `array_cmp_int`, for signed bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn array_cmp_int8(
    info: *const c_char,
    p_exp: *const i8,
    p_got: *const i8,
    count: c_int,
) -> c_int {
    // SAFETY: the caller's string, and arrays of `count` elements.
    or_print("array_cmp_int8", move || unsafe { compare_integers(info, p_exp, p_got, count) }).unwrap_or(DIFFERENT)
}

/// As `array_cmp_int`, for floats. Equal values match, and so do two NaNs.
///
/// If `delta` is not 0, finite values may also differ by `delta`, or by `delta` times the smaller magnitude where the
/// larger exceeds 1. The line then says "abs error" or "rel error", and an unexpected NaN in `p_got` returns -2.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn array_cmp_float(
    info: *const c_char,
    p_exp: *mut f32,
    p_got: *mut f32,
    count: c_int,
    delta: f32,
) -> c_int {
    // SAFETY: the caller's string, and arrays of `count` elements.
    let compare = move || unsafe {
        let count = size("count", count)?;
        let (expected, got) = (input("p_exp", p_exp, count)?, input("p_got", p_got, count)?);
        let difference = first_difference_f32(expected, got, delta)?;
        Ok(difference.map_or(EQUAL, |index| report_floats(info, index, expected[index], got[index], delta)))
    };
    or_print("array_cmp_float", compare).unwrap_or(DIFFERENT)
}

/// # Safety
/// `info` is null or a string. Unless they are refused, the arrays have `count` elements.
#[inline(always)]
unsafe fn compare_integers<T: Pod + Eq + Into<c_int>>(
    info: *const c_char,
    p_exp: *const T,
    p_got: *const T,
    count: c_int,
) -> Result<c_int> {
    let count = size("count", count)?;
    // SAFETY: the caller's promise, and the format matches its arguments.
    unsafe {
        let (expected, got) = (input("p_exp", p_exp, count)?, input("p_got", p_got, count)?);
        let Some(index) = first_difference(expected, got)? else { return Ok(EQUAL) };
        let (expected, got): (c_int, c_int) = (expected[index].into(), got[index].into());
        libc::printf(c"%s error at index %zu exp %d got %d\n".as_ptr(), label(info), index, expected, got);
    }
    Ok(DIFFERENT)
}

/// # Safety
/// `info` is null or a string.
#[cold]
unsafe fn report_floats(info: *const c_char, index: usize, expected: f32, got: f32, delta: f32) -> c_int {
    let relative = expected.is_finite() && got.is_finite() && expected.abs().max(got.abs()) > 1.0;
    let kind = match (delta == 0.0, relative) {
        (true, _) => c"error",
        (false, true) => c"rel error",
        (false, false) => c"abs error",
    };
    let format = c"%s %s at index %zu exp %.20f got %.20f\n";
    // SAFETY: the caller's promise, and the format matches its arguments.
    unsafe { libc::printf(format.as_ptr(), label(info), kind.as_ptr(), index, f64::from(expected), f64::from(got)) };
    if delta != 0.0 && got.is_nan() { UNEXPECTED_NAN } else { DIFFERENT }
}

/// Not every C library prints a null string.
fn label(info: *const c_char) -> *const c_char {
    if info.is_null() { c"(null)".as_ptr() } else { info }
}
