//! Convolution.

use std::ffi::{c_int, c_void};

use crate::capi::arguments::{check_apart, input, optional_input, output, positive, product, size};
use crate::capi::boundary::{or_print, status};
use crate::error::{Result, ensure};
use crate::numeric::Saturation;
use crate::operand::Bytes;
use crate::ops::conv::{ConvF32, ConvInt8, ConvShape};
use crate::shape::{Axis, Overhang};
use crate::threads::Threads;

/// int8 convolution of `ifmap`, [n][ic][ih][iw], with signed weights, [oc][ic][kh][kw].
///
/// A non-zero `input_sign` means signed input. `ins_h` and `ins_w` zeros go between input elements, and `ins_h_last` and
/// `ins_w_last` after the last; padding is 0 too. `dh` and `dw` are dilations, where 1 is dense. The output's height is
/// `calc_output_hw(calc_dilute_hw(ih, ins_h, ins_h_last, pad_h_b, pad_h_t), (kh - 1) * dh + 1, stride_h)`, and its width
/// likewise.
///
/// Each output is `sum + bias[channel]`, shifted right by `r_shift_width` with rounding to nearest, ties up, and clamped
/// to -128..127 or, with `do_relu`, to an **unsigned** 0..255. `bias` may be null. `ofmap` may overlap no input. Returns a
/// status.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn native_conv_int8(
    ifmap: *const i8,
    weight: *const i8,
    bias: *const i16,
    ofmap: *mut i8,
    n: c_int,
    ic: c_int,
    ih: c_int,
    iw: c_int,
    oc: c_int,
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
    input_sign: c_int,
    r_shift_width: c_int,
    do_relu: c_int,
) -> c_int {
    status("native_conv_int8", move || {
        let shape = ConvShape {
            batch: size("n", n)?,
            input_channels: size("ic", ic)?,
            output_channels: size("oc", oc)?,
            y: Axis {
                input: size("ih", ih)?,
                kernel: positive("kh", kh)?,
                stride: positive("stride_h", stride_h)?,
                dilation: positive("dh", dh)?,
                pad_before: size("pad_h_t", pad_h_t)?,
                pad_after: size("pad_h_b", pad_h_b)?,
                insert: size("ins_h", ins_h)?,
                insert_last: size("ins_h_last", ins_h_last)?,
            },
            x: Axis {
                input: size("iw", iw)?,
                kernel: positive("kw", kw)?,
                stride: positive("stride_w", stride_w)?,
                dilation: positive("dw", dw)?,
                pad_before: size("pad_w_l", pad_w_l)?,
                pad_after: size("pad_w_r", pad_w_r)?,
                insert: size("ins_w", ins_w)?,
                insert_last: size("ins_w_last", ins_w_last)?,
            },
        };
        let shift = size("r_shift_width", r_shift_width)? as u32;
        let saturation = Saturation { shift, round: true, signed: do_relu == 0 };
        // SAFETY: the caller's arrays have the sizes that the shape gives.
        let Tensors { input, weights, bias, output, .. } =
            unsafe { Tensors::new(&shape, 1, Overhang::Refused, [ifmap, weight], bias, ofmap, None) }?;
        ConvInt8 { shape, input: Bytes::new(input, input_sign != 0), weights, bias, saturation }
            .run(output, Threads::Pool)
    })
}

/// float convolution of `ifmap`, [input_n][input_c][input_h][input_w], with weights [output_c][input_c / groups][kh][kw].
///
/// `flip` mirrors the weights in both axes. Padding is the same on both sides. `output_h` and `output_w` must be what
/// `calc_output_hw` gives for the padded input and the dilated kernel.
///
/// Each output is one running sum over input channel, kernel row and kernel column, with every product and addition
/// rounded; then `+ bias[channel]` if `using_bias`; then `+` the old output if `result_add`. `ofmap` may overlap no input.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn native_conv_ref(
    ifmap: *const c_void,
    ofmap: *mut c_void,
    weight: *const c_void,
    input_n: c_int,
    input_c: c_int,
    input_h: c_int,
    input_w: c_int,
    output_c: c_int,
    output_h: c_int,
    output_w: c_int,
    groups: c_int,
    kh: c_int,
    kw: c_int,
    dilation_h: c_int,
    dilation_w: c_int,
    pad_h: c_int,
    pad_w: c_int,
    stride_h: c_int,
    stride_w: c_int,
    flip: c_int,
    using_bias: c_int,
    bias: *const c_void,
    result_add: c_int,
) {
    or_print("native_conv_ref", move || {
        let (pad_h, pad_w) = (size("pad_h", pad_h)?, size("pad_w", pad_w)?);
        let shape = ConvShape {
            batch: size("input_n", input_n)?,
            input_channels: size("input_c", input_c)?,
            output_channels: size("output_c", output_c)?,
            y: Axis {
                stride: positive("stride_h", stride_h)?,
                dilation: positive("dilation_h", dilation_h)?,
                pad_before: pad_h,
                pad_after: pad_h,
                ..Axis::new(size("input_h", input_h)?, positive("kh", kh)?)
            },
            x: Axis {
                stride: positive("stride_w", stride_w)?,
                dilation: positive("dilation_w", dilation_w)?,
                pad_before: pad_w,
                pad_after: pad_w,
                ..Axis::new(size("input_w", input_w)?, positive("kw", kw)?)
            },
        };
        let groups = positive("groups", groups)?;
        let claimed = Some([size("output_h", output_h)?, size("output_w", output_w)?]);
        ensure!(using_bias == 0 || !bias.is_null() || output_c == 0, "bias is null, but using_bias is {using_bias}");
        let bias = if using_bias != 0 { bias.cast() } else { std::ptr::null() };
        let inputs = [ifmap.cast(), weight.cast()];
        // SAFETY: the caller's arrays have the sizes that the shape gives.
        let Tensors { input, weights, bias, output } =
            unsafe { Tensors::new(&shape, groups, Overhang::Clipped, inputs, bias, ofmap.cast(), claimed) }?;
        ConvF32 { shape, groups, input, weights, bias, flip: flip != 0, add_to_output: result_add != 0 }
            .run(output, Threads::Pool)
    });
}

struct Tensors<'a, T, Bias> {
    input: &'a [T],
    weights: &'a [T],
    bias: Option<&'a [Bias]>,
    output: &'a mut [T],
}

impl<T, Bias> Tensors<'_, T, Bias> {
    /// `claimed` is the output's height and width, if the caller states them.
    ///
    /// # Safety
    /// Unless they are refused, the arrays have the sizes that `shape` gives.
    #[inline(always)]
    unsafe fn new(
        shape: &ConvShape,
        groups: usize,
        overhang: Overhang,
        [ifmap, weight]: [*const T; 2],
        bias: *const Bias,
        ofmap: *mut T,
        claimed: Option<[usize; 2]>,
    ) -> Result<Self> {
        let (ConvShape { batch, input_channels, output_channels, y, x }, checked) =
            (*shape, shape.checked(groups, overhang)?);
        let (height, width) = (checked.output_height, checked.output_width);
        if let Some([output_h, output_w]) = claimed {
            ensure!(output_h == height, "output_h is {output_h}, but the other sizes give {height}");
            ensure!(output_w == width, "output_w is {output_w}, but the other sizes give {width}");
        }
        let weight_count = product("weight", [output_channels, checked.input_channels, y.kernel, x.kernel])?;
        let output_count = product("ofmap", [batch, output_channels, height, width])?;
        // SAFETY: the caller's promise; the output is borrowed once it is known to lie apart.
        unsafe {
            let image = input("ifmap", ifmap, product("ifmap", [batch, input_channels, y.input, x.input])?)?;
            let (weights, bias) =
                (input("weight", weight, weight_count)?, optional_input("bias", bias, output_channels)?);
            check_apart("ofmap", ofmap, output_count, "ifmap", image)?;
            check_apart("ofmap", ofmap, output_count, "weight", weights)?;
            check_apart("ofmap", ofmap, output_count, "bias", bias.unwrap_or_default())?;
            Ok(Self { input: image, weights, bias, output: output("ofmap", ofmap, output_count)? })
        }
    }
}
