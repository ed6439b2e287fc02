//! Depthwise convolution, and the average pooling that is a case of it.

use std::ffi::{c_int, c_void};

use super::window::{Maps, Names, POOLING};
use crate::capi::arguments::{input, optional_input, product, size};
use crate::capi::boundary::status;
use crate::error::Result;
use crate::numeric::Saturation;
use crate::operand::Bytes;
use crate::ops::depthwise::{DepthwiseF32, DepthwiseInt8, Weights};
use crate::shape::Overhang;
use crate::threads::Threads;

/// Despite its name, an int8 depthwise convolution of `i_fmap`, [input_n][input_c][input_h][input_w].
///
/// With `const_weight`, every tap is the one **unsigned** byte at `weight`; otherwise the weights are signed bytes,
/// [input_c][kh][kw]. A non-zero `input_sign` means signed input. Padding and inserted cells are 0, and the output's size
/// is that of `native_conv_int8` with no dilation. The insertions come as **ins_h, ins_w, ins_h_last, ins_w_last**.
///
/// Each output is `sum + bias[channel]`, shifted right by `r_shift_width` with rounding to nearest, ties up, and clamped to
/// -128..127 or, if `satu_sign` is 0, to 0..255. `bias` may be null. `o_fmap` may overlap no input. Returns a status.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn native_pooling_ave_int8(
    i_fmap: *const i8,
    weight: *const c_void,
    bias: *const i16,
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
    satu_sign: c_int,
    r_shift_width: c_int,
    const_weight: c_int,
) -> c_int {
    let y = [input_h, kh, stride_h, 1, pad_h_t, pad_h_b, ins_h, ins_h_last];
    let x = [input_w, kw, stride_w, 1, pad_w_l, pad_w_r, ins_w, ins_w_last];
    // SAFETY: the caller's arrays have the sizes that the arguments give; `parameters` finds them apart.
    status("native_pooling_ave_int8", move || unsafe {
        let maps = Maps::new(&POOLING, (i_fmap, o_fmap), [input_n, input_c], [y, x], Overhang::Refused)?;
        let shift = size("r_shift_width", r_shift_width)? as u32;
        let (weights, bias) = parameters(&maps, weight.cast(), const_weight != 0, bias)?;
        let weights = match weights {
            [weight] if const_weight != 0 => Weights::Shared(*weight as u8),
            _ => Weights::PerChannel(weights),
        };
        let (input, saturation) =
            (Bytes::new(maps.input, input_sign != 0), Saturation { shift, round: true, signed: satu_sign != 0 });
        DepthwiseInt8 { shape: maps.shape, input, weights, bias, saturation }.run(maps.output()?, Threads::Pool)
    })
}

/// float depthwise convolution of `ifmap`, [n][ic][ih][iw], with weights [ic][kh][kw].
///
/// Padding and inserted cells are 0, and the output's size is that of `native_conv_int8`. A kernel that overhangs the
/// extended map by less than a stride gives one output, and is clipped.
///
/// Number the cells of the dilated and clipped window row by row, holes included. The products with even numbers go into one
/// running sum and the others into a second, with every product and addition rounded. The output is the two sums added,
/// then `+ bias[channel]` unless `bias` is null. `ofmap` may overlap no input. Returns a status.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn native_depthwise_fp32(
    ifmap: *const f32,
    weight: *const f32,
    bias: *const f32,
    ofmap: *mut f32,
    n: c_int,
    ic: c_int,
    ih: c_int,
    iw: c_int,
    kh: c_int,
    kw: c_int,
    dh: c_int,
    dw: c_int,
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
    const NAMES: Names = Names { maps: ["ifmap", "ofmap"], sizes: ["n", "ic", "ih", "iw"] };
    let y = [ih, kh, stride_h, dh, pad_h_t, pad_h_b, ins_h, ins_h_last];
    let x = [iw, kw, stride_w, dw, pad_w_l, pad_w_r, ins_w, ins_w_last];
    // SAFETY: the caller's arrays have the sizes that the arguments give; `parameters` finds them apart.
    status("native_depthwise_fp32", move || unsafe {
        let maps = Maps::new(&NAMES, (ifmap, ofmap), [n, ic], [y, x], Overhang::Clipped)?;
        let (weights, bias) = parameters(&maps, weight, false, bias)?;
        DepthwiseF32 { shape: maps.shape, input: maps.input, weights: Weights::PerChannel(weights), bias }
            .run(maps.output()?, Threads::Pool)
    })
}

/// `native_depthwise_fp32` with `avg_pooling_const` for every weight, no dilation and no bias. Returns a status.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn native_pooling_avg_fp32(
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
    avg_pooling_const: f32,
) -> c_int {
    let y = [input_h, kh, stride_h, 1, pad_h_t, pad_h_b, ins_h, ins_h_last];
    let x = [input_w, kw, stride_w, 1, pad_w_l, pad_w_r, ins_w, ins_w_last];
    // SAFETY: the caller's arrays have the sizes that the arguments give.
    status("native_pooling_avg_fp32", move || unsafe {
        let maps = Maps::new(&POOLING, (i_fmap, o_fmap), [input_n, input_c], [y, x], Overhang::Clipped)?;
        DepthwiseF32 { shape: maps.shape, input: maps.input, weights: Weights::Shared(avg_pooling_const), bias: None }
            .run(maps.output()?, Threads::Pool)
    })
}

/// The weights, of which there is one if they are `shared` by any channels, and the bias. Both lie apart from the output.
///
/// # Safety
/// Unless they are refused, the arrays have the sizes that the shape gives.
#[inline(always)]
unsafe fn parameters<'a, T, Bias>(
    maps: &Maps<T>,
    weight: *const T,
    shared: bool,
    bias: *const Bias,
) -> Result<(&'a [T], Option<&'a [Bias]>)> {
    let shape = &maps.shape;
    let count = if shared {
        shape.channels.min(1)
    } else {
        product("weight", [shape.channels, shape.y.kernel, shape.x.kernel])?
    };
    // SAFETY: the caller's promise.
    let (weights, bias) = unsafe { (input("weight", weight, count)?, optional_input("bias", bias, shape.channels)?) };
    maps.apart("bias", bias.unwrap_or_default())?;
    Ok((maps.apart("weight", weights)?, bias))
}
