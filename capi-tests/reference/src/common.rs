//! What several references need.

/// The caller's array, so that a wrong index panics. A null pointer gives an empty one.
pub unsafe fn array<'a, T>(data: *const T, length: usize) -> &'a [T] {
    if data.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(data, length) } }
}

/// As [`array`], for an output.
pub unsafe fn array_mut<'a, T>(data: *mut T, length: usize) -> &'a mut [T] {
    if data.is_null() { &mut [] } else { unsafe { std::slice::from_raw_parts_mut(data, length) } }
}

/// A byte's value when read as signed or as unsigned.
pub fn byte_value(byte: i8, signed: bool) -> i32 {
    if signed { byte.into() } else { (byte as u8).into() }
}

/// Divides by 2^shift, to nearest with ties up, and clamps to an integer of `bits` bits.
pub fn round_and_saturate(value: i32, shift: i32, bits: u32, signed: bool) -> i32 {
    // Every shift from 33 up gives 0.
    let divisor = 1i64 << shift.min(33);
    let rounded = (i64::from(value) + divisor / 2).div_euclid(divisor);
    let lowest = if signed { -(1 << (bits - 1)) } else { 0 };
    rounded.clamp(lowest, lowest + (1 << bits) - 1) as i32
}
