//! Saturating and widening arrays of integers.

use std::ffi::{c_int, c_short};

use crate::capi::arguments::{check_apart, input, output, size};
use crate::capi::boundary::{or_print, status};
use crate::error::Result;
use crate::numeric::Saturation;
use crate::ops::resize::*;

/// Shifts each of `len` values right by `rshiftbits`, clamps it and stores its low byte.
///
/// With `round_floor` 1 the shift rounds to nearest, ties up; with any other value it floors. A non-zero `sign_unsign`
/// clamps to -128..127, and zero to 0..255. `output` may start where `input` does. Returns a status.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn satu_2_8bit(
    input: *const c_int,
    len: c_int,
    output: *mut i8,
    rshiftbits: c_int,
    round_floor: c_int,
    sign_unsign: c_int,
) -> c_int {
    status("satu_2_8bit", move || {
        let saturation = saturation(rshiftbits, round_floor, sign_unsign)?;
        // SAFETY: the caller's arrays have `len` elements.
        unsafe { saturate(input, len, output, saturation, saturate_to_8_bits, saturate_to_8_bits_in_place) }
    })
}

/// As `satu_2_8bit`, but clamps to -32768..32767 or 0..65535 and stores the low 16 bits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn satu_2_16bit(
    input: *const c_int,
    len: c_int,
    output: *mut c_short,
    rshiftbits: c_int,
    round_floor: c_int,
    sign_unsign: c_int,
) -> c_int {
    status("satu_2_16bit", move || {
        let saturation = saturation(rshiftbits, round_floor, sign_unsign)?;
        // SAFETY: the caller's arrays have `len` elements.
        unsafe { saturate(input, len, output, saturation, saturate_to_16_bits, saturate_to_16_bits_in_place) }
    })
}

/// Copies `len` signed bytes to `pdest`, which must not overlap them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fill_int_with_int8(pdest: *mut c_int, psrc: *mut i8, len: c_int) {
    // SAFETY: the caller's arrays have `len` elements.
    or_print("fill_int_with_int8", move || unsafe { widen(pdest, psrc, len, widen_i8) });
}

/// Copies `len` unsigned bytes to `pdest`, which must not overlap them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fill_int_with_uint8(pdest: *mut c_int, psrc: *mut u8, len: c_int) {
    // SAFETY: the caller's arrays have `len` elements.
    or_print("fill_int_with_uint8", move || unsafe { widen(pdest, psrc, len, widen_u8) });
}

/// Copies `len` 16-bit values to `pdest`, which must not overlap them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fill_int_with_int16(pdest: *mut c_int, psrc: *mut i16, len: c_int) {
    // SAFETY: the caller's arrays have `len` elements.
    or_print("fill_int_with_int16", move || unsafe { widen(pdest, psrc, len, widen_i16) });
}

#[inline(always)]
fn saturation(rshiftbits: c_int, round_floor: c_int, sign_unsign: c_int) -> Result<Saturation> {
    Ok(Saturation { shift: size("rshiftbits", rshiftbits)? as u32, round: round_floor == 1, signed: sign_unsign != 0 })
}

/// # Safety
/// Unless they are refused, both arrays have `len` elements.
#[inline(always)]
unsafe fn saturate<T>(
    source: *const i32,
    len: c_int,
    target: *mut T,
    saturation: Saturation,
    apart: impl Fn(&[i32], Saturation, &mut [T]) -> Result,
    in_place: impl Fn(&mut [i32], Saturation) -> &mut [T],
) -> Result {
    let len = size("len", len)?;
    // SAFETY: the caller's promise; the output is borrowed alone, or once it is known to lie apart.
    unsafe {
        if source.addr() == target.addr() {
            in_place(output("input", target.cast(), len)?, saturation);
            return Ok(());
        }
        let source = input("input", source, len)?;
        check_apart("output", target, len, "input", source)?;
        apart(source, saturation, output("output", target, len)?)
    }
}

/// # Safety
/// Unless they are refused, both arrays have `len` elements.
#[inline(always)]
unsafe fn widen<T>(pdest: *mut i32, psrc: *const T, len: c_int, run: impl Fn(&[T], &mut [i32]) -> Result) -> Result {
    let len = size("len", len)?;
    // SAFETY: the caller's promise; the output is borrowed once it is known to lie apart.
    unsafe {
        let source = input("psrc", psrc, len)?;
        check_apart("pdest", pdest, len, "psrc", source)?;
        run(source, output("pdest", pdest, len)?)
    }
}
