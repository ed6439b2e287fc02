//! Maximum and minimum pooling.

use std::ffi::c_int;

use super::window::{AxisArguments, Maps, POOLING};
use crate::capi::boundary::status;
use crate::error::{Result, ensure};
use crate::operand::Bytes;
use crate::ops::pool::{Extreme, ExtremePoolInt8, MaxPoolF32};
use crate::shape::Overhang;
use crate::threads::Threads;

/// The largest byte of each window of `i_fmap`, [input_n][input_c][input_h][input_w].
///
/// A non-zero `input_sign` means signed bytes. Padding counts as the lowest value of the type. The four insertions must be
/// 0. The output's size is that of `native_conv_int8` with no dilation. `o_fmap` may not overlap the input. Returns a status.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn native_pooling_max_int8(
    i_fmap: *const i8,
    o_fmap: *mut i8,
    input_n: c_int,
    input_c: c_int,
    input_h: c_int,
    input_w: c_int,
    kh: c_int,
    kw: c_int,
    pad_h_t: c_int,
    pad_h_b: c_int,
    pad_w_l: c_int,
    pad_w_r: c_int,
    stride_h: c_int,
    stride_w: c_int,
    ins_h: c_int,
    ins_w: c_int,
    ins_h_last: c_int,
    ins_w_last: c_int,
    input_sign: c_int,
) -> c_int {
    let y = [input_h, kh, stride_h, 1, pad_h_t, pad_h_b, ins_h, ins_h_last];
    let x = [input_w, kw, stride_w, 1, pad_w_l, pad_w_r, ins_w, ins_w_last];
    // SAFETY: the caller's arrays have the sizes that the arguments give.
    status("native_pooling_max_int8", move || unsafe {
        pool_bytes(Extreme::Largest, (i_fmap, o_fmap), [input_n, input_c], [y, x], input_sign != 0)
    })
}

/// As `native_pooling_max_int8`, but the smallest byte. Padding counts as the highest value of the type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn native_pooling_min_int8(
    i_fmap: *const i8,
    o_fmap: *mut i8,
    input_n: c_int,
    input_c: c_int,
    input_h: c_int,
    input_w: c_int,
    kh: c_int,
    kw: c_int,
    pad_h_t: c_int,
    pad_h_b: c_int,
    pad_w_l: c_int,
    pad_w_r: c_int,
    stride_h: c_int,
    stride_w: c_int,
    ins_h: c_int,
    ins_w: c_int,
    ins_h_last: c_int,
    ins_w_last: c_int,
    input_sign: c_int,
) -> c_int {
    let y = [input_h, kh, stride_h, 1, pad_h_t, pad_h_b, ins_h, ins_h_last];
    let x = [input_w, kw, stride_w, 1, pad_w_l, pad_w_r, ins_w, ins_w_last];
    // SAFETY: the caller's arrays have the sizes that the arguments give.
    status("native_pooling_min_int8", move || unsafe {
        pool_bytes(Extreme::Smallest, (i_fmap, o_fmap), [input_n, input_c], [y, x], input_sign != 0)
    })
}

/// The largest cell of each window of `i_fmap`, [input_n][input_c][input_h][input_w], and at least -FLT_MAX.
///
/// NaN is skipped. Padding is -FLT_MAX, but **inserted cells are 0**. The output's size is that of `native_depthwise_fp32`
/// with no dilation. `o_fmap` may not overlap the input. Returns a status.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn native_pooling_max_fp32(
    i_fmap: *const f32,
    o_fmap: *mut f32,
    input_n: c_int,
    input_c: c_int,
    input_h: c_int,
    input_w: c_int,
    kh: c_int,
    kw: c_int,
    pad_h_t: c_int,
    pad_h_b: c_int,
    pad_w_l: c_int,
    pad_w_r: c_int,
    stride_h: c_int,
    stride_w: c_int,
    ins_h: c_int,
    ins_w: c_int,
    ins_h_last: c_int,
    ins_w_last: c_int,
) -> c_int {
    let y = [input_h, kh, stride_h, 1, pad_h_t, pad_h_b, ins_h, ins_h_last];
    let x = [input_w, kw, stride_w, 1, pad_w_l, pad_w_r, ins_w, ins_w_last];
    // SAFETY: the caller's arrays have the sizes that the arguments give.
    status("native_pooling_max_fp32", move || unsafe {
        let maps = Maps::new(&POOLING, (i_fmap, o_fmap), [input_n, input_c], [y, x], Overhang::Clipped)?;
        MaxPoolF32 { shape: maps.shape, input: maps.input }.run(maps.output()?, Threads::Pool)
    })
}

/// # Safety
/// As for [`Maps::new`].
unsafe fn pool_bytes(
    extreme: Extreme,
    maps: (*const i8, *mut i8),
    planes: [c_int; 2],
    axes: [AxisArguments; 2],
    signed: bool,
) -> Result {
    let [[.., ins_h, ins_h_last], [.., ins_w, ins_w_last]] = axes;
    for (name, value) in [("ins_h", ins_h), ("ins_w", ins_w), ("ins_h_last", ins_h_last), ("ins_w_last", ins_w_last)] {
        ensure!(value == 0, "{} is {}; it must be 0", { name }, { value });
    }
    // SAFETY: the caller's promise.
    unsafe {
        let maps = Maps::new(&POOLING, maps, planes, axes, Overhang::Refused)?;
        ExtremePoolInt8 { shape: maps.shape, input: Bytes::new(maps.input, signed), extreme }
            .run(maps.output()?, Threads::Pool)
    }
}
