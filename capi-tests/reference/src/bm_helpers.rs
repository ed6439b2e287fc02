//! The helper functions of `bm_native_ref.h`.

use std::ffi::c_void;

use crate::bm_layers::ConvAxis;
use crate::common::{array, array_mut, round_and_saturate};

/// The value whose low bits `satu_2_8bit` and `satu_2_16bit` store.
#[unsafe(no_mangle)]
pub extern "C" fn ref_saturate(value: i32, shift: i32, round: bool, bits: u32, signed_result: bool) -> i32 {
    if round {
        round_and_saturate(value, shift, bits, signed_result)
    } else {
        round_and_saturate(value >> shift.min(31), 0, bits, signed_result)
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn ref_arithmetic_f32(a: f32, b: f32, old: f32, op: i32, result_add: bool) -> f32 {
    match op {
        0 => a + b,
        1 => a - b,
        2 if result_add => a * b + old,
        2 => a * b,
        _ => a / b,
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn ref_arithmetic_i8(a: i8, b: i8, old: i8, op: i32, result_add: bool) -> i8 {
    // Every result of bytes is exact in f32, or is a quotient too far from a whole number to round to it.
    ref_arithmetic_f32(a.into(), b.into(), old.into(), op, result_add) as i32 as i8
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ref_inner_product(a: *const i32, b: *const i32, length: usize) -> i32 {
    let (a, b) = unsafe { (array(a, length), array(b, length)) };
    (0..length).fold(0, |sum, i| sum.wrapping_add(a[i].wrapping_mul(b[i])))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ref_inner_float_product(a: *const f32, b: *const f32, length: usize) -> f32 {
    let (a, b) = unsafe { (array(a, length), array(b, length)) };
    (0..length).fold(0.0, |sum, i| sum + a[i] * b[i])
}

/// Whether `array_cmp_float` lets a pair pass.
#[unsafe(no_mangle)]
pub extern "C" fn ref_floats_match(expected: f32, got: f32, delta: f32) -> bool {
    if expected == got || (expected.is_nan() && got.is_nan()) {
        return true;
    }
    let (smaller, larger) = (expected.abs().min(got.abs()), expected.abs().max(got.abs()));
    let allowed = if larger > 1.0 { delta * smaller } else { delta };
    expected.is_finite() && got.is_finite() && (expected - got).abs() <= allowed
}

/// The cells along one axis of an extended map.
#[unsafe(no_mangle)]
pub extern "C" fn ref_extended_size(axis: ConvAxis) -> i32 {
    let parts = [axis.size, axis.insert_last, axis.pad_before, axis.pad_after];
    parts.into_iter().fold(axis.size.wrapping_sub(1).wrapping_mul(axis.insert), i32::wrapping_add)
}

enum Cell {
    Padding,
    Inserted,
    Element(usize),
}

fn cells(axis: ConvAxis) -> Vec<Cell> {
    let (size, period) = (ref_extended_size(axis), axis.insert.saturating_add(1));
    let cell = |index: i32| {
        let offset = index - axis.pad_before;
        if axis.size == 0 || offset < 0 || index >= size - axis.pad_after {
            Cell::Padding
        } else if offset % period == 0 && offset / period < axis.size {
            Cell::Element((offset / period) as usize)
        } else {
            Cell::Inserted
        }
    };
    (0..size).map(cell).collect()
}

/// The extended map of a plane whose elements have `size` bytes. The two values are in the low bits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ref_extend(
    input: *const c_void,
    output: *mut c_void,
    size: usize,
    y: ConvAxis,
    x: ConvAxis,
    padding: u32,
    inserted: u32,
) {
    let (rows, columns, width) = (cells(y), cells(x), x.size as usize);
    let input = unsafe { array(input.cast::<u8>(), y.size as usize * width * size) };
    let output = unsafe { array_mut(output.cast::<u8>(), rows.len() * columns.len() * size) };
    let (padding, inserted) = (padding.to_le_bytes(), inserted.to_le_bytes());
    let places = rows.iter().flat_map(|row| columns.iter().map(move |column| (row, column)));
    for (place, target) in places.zip(output.chunks_mut(size)) {
        let source = match place {
            (Cell::Padding, _) | (_, Cell::Padding) => &padding,
            (Cell::Element(row), Cell::Element(column)) => &input[(row * width + column) * size..],
            _ => &inserted,
        };
        target.copy_from_slice(&source[..size]);
    }
}
