//! The extended map: its size, and writing it out.

use std::ffi::{c_int, c_ushort};

use bytemuck::Pod;

use crate::capi::arguments::{check_apart, check_array, input, output, positive, size};
use crate::capi::boundary::{or_print, status};
use crate::error::{Error, Result, ensure};
use crate::ops::pad::Pad;
use crate::shape::Axis;

/// The cells along one axis of an extended map: `h` elements with `ins_h` cells between neighbours, `ins_h_l` after the
/// last, and both pads.
#[unsafe(no_mangle)]
pub extern "C" fn calc_dilute_hw(h: c_int, ins_h: c_int, ins_h_l: c_int, pad_h_b: c_int, pad_h_t: c_int) -> c_int {
    [h, ins_h_l, pad_h_b, pad_h_t].into_iter().fold(h.wrapping_sub(1).wrapping_mul(ins_h), c_int::wrapping_add)
}

/// The windows of `khw` cells along `hw`: `(hw - khw) / stride + 1`, dividing toward zero. A stride below 1 is refused,
/// and gives 0.
#[unsafe(no_mangle)]
pub extern "C" fn calc_output_hw(hw: c_int, khw: c_int, stride: c_int) -> c_int {
    #[cold]
    #[inline(never)]
    extern "C" fn refuse(stride: c_int) -> c_int {
        or_print("calc_output_hw", || positive("stride", stride)).map_or(0, |_| stride)
    }
    let slack = hw.wrapping_sub(khw);
    // The usual strides need no division.
    let steps = match stride {
        1 => slack,
        2 => slack / 2,
        3.. => slack / stride,
        _ => return refuse(stride),
    };
    steps.wrapping_add(1)
}

/// Writes the extended map of one plane of `h_before` x `w_before` to `*pafter`; `calc_dilute_hw` gives its sides.
///
/// The pads come as left, right, top, bottom. Padding and inserted cells get the low bits of `pad_val`. If `*pafter` is
/// null, the map is allocated with `malloc`, and the caller frees it. Returns a status.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fill_pad_fmap_int8(
    before: *const i8,
    pafter: *mut *mut i8,
    pad_val: c_int,
    pad_l: c_int,
    pad_r: c_int,
    pad_t: c_int,
    pad_b: c_int,
    ins_h: c_int,
    ins_w: c_int,
    ins_h_last: c_int,
    ins_w_last: c_int,
    h_before: c_int,
    w_before: c_int,
) -> c_int {
    let (height, width) = ([h_before, pad_t, pad_b, ins_h, ins_h_last], [w_before, pad_l, pad_r, ins_w, ins_w_last]);
    // SAFETY: the caller's arrays have these dimensions.
    status("fill_pad_fmap_int8", move || unsafe { fill(before, pafter, height, width, pad_val as i8, pad_val as i8) })
}

/// As `fill_pad_fmap_int8`, for 16-bit elements. `pad_val` holds bits, and is not converted.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fill_pad_fmap_bf16(
    before: *const c_ushort,
    pafter: *mut *mut c_ushort,
    pad_val: c_int,
    pad_l: c_int,
    pad_r: c_int,
    pad_t: c_int,
    pad_b: c_int,
    ins_h: c_int,
    ins_w: c_int,
    ins_h_last: c_int,
    ins_w_last: c_int,
    h_before: c_int,
    w_before: c_int,
) -> c_int {
    let (height, width) = ([h_before, pad_t, pad_b, ins_h, ins_h_last], [w_before, pad_l, pad_r, ins_w, ins_w_last]);
    // SAFETY: the caller's arrays have these dimensions.
    status("fill_pad_fmap_bf16", move || unsafe { fill(before, pafter, height, width, pad_val as u16, pad_val as u16) })
}

/// As `fill_pad_fmap_int8`, with two differences: the pads come as top, bottom, left, right, and inserted cells are 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fill_pad_fmap_fp32(
    before: *const f32,
    pafter: *mut *mut f32,
    pad_value: f32,
    pad_t: c_int,
    pad_b: c_int,
    pad_l: c_int,
    pad_r: c_int,
    ins_h: c_int,
    ins_w: c_int,
    ins_h_last: c_int,
    ins_w_last: c_int,
    h_before: c_int,
    w_before: c_int,
) -> c_int {
    let (height, width) = ([h_before, pad_t, pad_b, ins_h, ins_h_last], [w_before, pad_l, pad_r, ins_w, ins_w_last]);
    // SAFETY: the caller's arrays have these dimensions.
    status("fill_pad_fmap_fp32", move || unsafe { fill(before, pafter, height, width, pad_value, 0.0) })
}

#[inline(always)]
fn axis(names: [&str; 5], values: [c_int; 5]) -> Result<Axis> {
    let argument = |index: usize| size(names[index], values[index]);
    let (input, pad_before, pad_after, insert, insert_last) =
        (argument(0)?, argument(1)?, argument(2)?, argument(3)?, argument(4)?);
    if input == 0 {
        // Callers size the output with `calc_dilute_hw`, which here subtracts one insertion.
        let cells = (pad_before as u64 + pad_after as u64 + insert_last as u64).saturating_sub(insert as u64);
        return Ok(Axis { pad_before: cells as usize, ..Axis::new(0, 1) });
    }
    Ok(Axis { pad_before, pad_after, insert, insert_last, ..Axis::new(input, 1) })
}

/// # Safety
/// Unless they are refused, `before` has the plane's elements, and `*pafter` is null or has the extended map's.
#[inline(always)]
unsafe fn fill<T: Pod + Send + Sync>(
    before: *const T,
    pafter: *mut *mut T,
    height: [c_int; 5],
    width: [c_int; 5],
    padding: T,
    inserted: T,
) -> Result {
    let height = axis(["h_before", "pad_t", "pad_b", "ins_h", "ins_h_last"], height)?;
    let width = axis(["w_before", "pad_l", "pad_r", "ins_w", "ins_w_last"], width)?;
    let pad = Pad { height, width, padding, inserted };
    let len = pad.output_len()?;
    ensure!(len <= isize::MAX as usize / size_of::<T>(), "*pafter would have {} elements, which overflows", { len });
    check_array("pafter", pafter, 1)?;
    // SAFETY: the caller's promise. The output is new, or is borrowed once it is known to lie apart.
    unsafe {
        let before = input("before", before, height.input * width.input)?;
        let given = pafter.read();
        let after = if given.is_null() { libc::malloc((len * size_of::<T>()).max(1)).cast() } else { given };
        if after.is_null() {
            return Err(Error::OUT_OF_MEMORY);
        }
        check_apart("*pafter", after, len, "before", before)?;
        let outcome = pad.run(before, output("*pafter", after, len)?);
        match outcome {
            Ok(()) if given.is_null() => pafter.write(after),
            Err(_) if given.is_null() => libc::free(after.cast()),
            _ => (),
        }
        outcome
    }
}
