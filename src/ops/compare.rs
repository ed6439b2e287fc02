//! Finding the first difference between two arrays.

use bytemuck::{Pod, cast_slice};

use crate::error::{Result, invalid};
use crate::kernel::search;
use crate::operand::check_same_length;

/// The first index at which two arrays of integers differ.
#[inline(always)]
pub fn first_difference<T: Pod + Eq>(expected: &[T], got: &[T]) -> Result<Option<usize>> {
    check_same_length("got", got.len(), "expected", expected.len())?;
    Ok(search::first_different_byte(cast_slice(expected), cast_slice(got)).map(|byte| byte / size_of::<T>()))
}

/// The first index at which two arrays differ by more than is allowed.
///
/// Equal values match, and so do two NaNs. Other finite values may be `delta` apart, or `delta` times the smaller
/// magnitude where the larger exceeds 1.
#[inline(always)]
pub fn first_difference_f32(expected: &[f32], got: &[f32], delta: f32) -> Result<Option<usize>> {
    check_same_length("got", got.len(), "expected", expected.len())?;
    if delta == 0.0 {
        Ok(search::first_different_float(expected, got))
    } else if delta > 0.0 {
        // An infinite allowance times a magnitude of 0 would be NaN.
        Ok(search::first_distant_float(expected, got, delta.min(f32::MAX)))
    } else {
        Err(invalid!("delta is {delta}; it must be 0 or more"))
    }
}
