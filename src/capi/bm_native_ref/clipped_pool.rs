//! Pooling with an output size that the caller chooses.

use std::ffi::c_int;

use crate::capi::arguments::{check_apart, input, output, positive, product, size};
use crate::capi::boundary::or_print;
use crate::error::Result;
use crate::ops::clipped_pool::{ClippedAxis, ClippedPool};
use crate::threads::Threads;

/// Writes the first `count` maxima of the `height` x `width` planes of `bottom_data`; `num` is unused.
///
/// An output plane is `pooled_height` x `pooled_width`, which the caller may round up. Output (y, x) has its window at
/// (y * stride_h - pad_h, x * stride_w - pad_w), clipped to the image. It starts as -FLT_MAX and takes a cell only if that is
/// greater, row by row, so NaN is skipped. Unless `mask_data` is null, it gets `row * width + column` of the cell taken last,
/// or -1 if none was. No two arrays may overlap.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn native_pooling_forward_max(
    bottom_data: *const f32,
    top_data: *mut f32,
    mask_data: *mut c_int,
    count: c_int,
    num: c_int,
    channels: c_int,
    height: c_int,
    width: c_int,
    pooled_height: c_int,
    pooled_width: c_int,
    kernel_h: c_int,
    kernel_w: c_int,
    stride_h: c_int,
    stride_w: c_int,
    pad_h: c_int,
    pad_w: c_int,
) {
    let _ = num;
    let axes = [[height, pooled_height, kernel_h, stride_h, pad_h], [width, pooled_width, kernel_w, stride_w, pad_w]];
    // SAFETY: the caller's arrays have the sizes that the arguments give; the mask is borrowed once it is known to lie apart.
    or_print("native_pooling_forward_max", move || unsafe {
        let (pool, top) = pool(bottom_data, top_data, count, channels, axes)?;
        if mask_data.is_null() {
            return pool.max(top, None, Threads::Pool);
        }
        check_apart("mask_data", mask_data, top.len(), "bottom_data", pool.input)?;
        check_apart("mask_data", mask_data, top.len(), "top_data", top)?;
        let mask = output("mask_data", mask_data, top.len())?;
        pool.max(top, Some(mask), Threads::Pool)
    });
}

/// Writes the first `count` averages, with the windows of `native_pooling_forward_max`.
///
/// Each is one running sum, row by row, over the window clipped to the image, divided by the area of the window clipped to
/// the padded image. A window wholly outside that gives 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn native_pooling_forward_ave(
    bottom_data: *const f32,
    top_data: *mut f32,
    count: c_int,
    num: c_int,
    channels: c_int,
    height: c_int,
    width: c_int,
    pooled_height: c_int,
    pooled_width: c_int,
    kernel_h: c_int,
    kernel_w: c_int,
    stride_h: c_int,
    stride_w: c_int,
    pad_h: c_int,
    pad_w: c_int,
) {
    let _ = num;
    let axes = [[height, pooled_height, kernel_h, stride_h, pad_h], [width, pooled_width, kernel_w, stride_w, pad_w]];
    or_print("native_pooling_forward_ave", move || {
        // SAFETY: the caller's arrays have the sizes that the arguments give.
        let (pool, top) = unsafe { pool(bottom_data, top_data, count, channels, axes) }?;
        pool.average(top, Threads::Pool)
    });
}

/// # Safety
/// Unless they are refused, `top_data` has `count` elements, and `bottom_data` every plane that those reach.
unsafe fn pool<'a>(
    bottom_data: *const f32,
    top_data: *mut f32,
    count: c_int,
    channels: c_int,
    [y, x]: [[c_int; 5]; 2],
) -> Result<(ClippedPool<'a>, &'a mut [f32])> {
    let (count, channels) = (size("count", count)?, size("channels", channels)?);
    let count = if channels == 0 { 0 } else { count };
    let y = axis(["height", "pooled_height", "kernel_h", "stride_h", "pad_h"], y, count)?;
    let x = axis(["width", "pooled_width", "kernel_w", "stride_w", "pad_w"], x, count)?;
    let planes = count.div_ceil((y.output as usize * x.output as usize).max(1));
    // SAFETY: the caller's promise; the output is borrowed once it is known to lie apart.
    unsafe {
        let input =
            input("bottom_data", bottom_data, product("bottom_data", [planes, y.input as usize, x.input as usize])?)?;
        check_apart("top_data", top_data, count, "bottom_data", input)?;
        Ok((ClippedPool { y, x, input }, output("top_data", top_data, count)?))
    }
}

#[inline(always)]
fn axis(names: [&str; 5], values: [c_int; 5], count: usize) -> Result<ClippedAxis> {
    Ok(ClippedAxis {
        input: size(names[0], values[0])? as u32,
        output: if count == 0 { size(names[1], values[1]) } else { positive(names[1], values[1]) }? as u32,
        kernel: positive(names[2], values[2])? as u32,
        stride: positive(names[3], values[3])? as u32,
        pad: size(names[4], values[4])? as u32,
    })
}
