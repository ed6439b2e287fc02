//! The convolutions and the fully connected layer of `bm_native_ref.h`.

use crate::common::{array, array_mut, byte_value, round_and_saturate};

/// One axis of a convolution.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ConvAxis {
    pub size: i32,
    pub kernel: i32,
    pub dilation: i32,
    pub stride: i32,
    pub pad_before: i32,
    pub pad_after: i32,
    pub insert: i32,
    pub insert_last: i32,
}

#[repr(C)]
pub struct ConvShape {
    pub batch: i32,
    pub in_channels: i32,
    pub out_channels: i32,
    pub groups: i32,
    pub y: ConvAxis,
    pub x: ConvAxis,
}

/// The cells of the extended map that are left over beside the first window; negative if the kernel overhangs.
#[unsafe(no_mangle)]
pub extern "C" fn ref_conv_slack(axis: ConvAxis) -> i64 {
    let inserted = i64::from(axis.size - 1) * i64::from(axis.insert);
    let others: i64 = [axis.size, axis.insert_last, axis.pad_before, axis.pad_after].map(i64::from).iter().sum();
    (inserted + others).max(0) - (i64::from(axis.kernel - 1) * i64::from(axis.dilation) + 1)
}

#[unsafe(no_mangle)]
pub extern "C" fn ref_conv_outputs(axis: ConvAxis) -> i32 {
    (ref_conv_slack(axis) / i64::from(axis.stride) + 1) as i32
}

/// For each output, the input element under each tap; `None` over padding and inserted cells.
pub(crate) fn windows(axis: ConvAxis) -> Vec<Vec<Option<usize>>> {
    let [size, stride, dilation, pad, insert] =
        [axis.size, axis.stride, axis.dilation, axis.pad_before, axis.insert].map(i64::from);
    let element = |output: i32, tap: i32| {
        let cell = i64::from(output) * stride + i64::from(tap) * dilation - pad;
        let index = cell / (insert + 1);
        (cell >= 0 && cell % (insert + 1) == 0 && index < size).then_some(index as usize)
    };
    (0..ref_conv_outputs(axis)).map(|output| (0..axis.kernel).map(|tap| element(output, tap)).collect()).collect()
}

/// Folds `add_product` over channel, kernel row and kernel column, and hands the sum to `finish` with its
/// channel and its place in the output.
pub(crate) unsafe fn convolve<I: Copy, O, S: Default>(
    shape: &ConvShape,
    (input, weights, output): (*const I, *const I, *mut O),
    flip: bool,
    add_product: impl Fn(S, I, I) -> S,
    finish: impl Fn(S, usize, &mut O),
) {
    let [batch, in_channels, out_channels, groups, height, width, kh, kw] = [
        shape.batch,
        shape.in_channels,
        shape.out_channels,
        shape.groups,
        shape.y.size,
        shape.x.size,
        shape.y.kernel,
        shape.x.kernel,
    ]
    .map(|size| size as usize);
    let (rows, columns, depth) = (windows(shape.y), windows(shape.x), in_channels / groups);
    let input = unsafe { array(input, batch * in_channels * height * width) };
    let weights = unsafe { array(weights, out_channels * depth * kh * kw) };
    let output = unsafe { array_mut(output, batch * out_channels * rows.len() * columns.len()) };

    for (index, output) in output.iter_mut().enumerate() {
        let (column, row) = (&columns[index % columns.len()], &rows[index / columns.len() % rows.len()]);
        let plane = index / columns.len() / rows.len();
        let (image, channel) = (plane / out_channels, plane % out_channels);
        let first_plane = image * in_channels + channel / (out_channels / groups) * depth;
        let mut sum = S::default();
        for c in 0..depth {
            for i in 0..kh {
                for j in 0..kw {
                    let (Some(y), Some(x)) = (row[i], column[j]) else { continue };
                    let tap = if flip { kh * kw - 1 - (i * kw + j) } else { i * kw + j };
                    let weight = weights[(channel * depth + c) * kh * kw + tap];
                    sum = add_product(sum, input[((first_plane + c) * height + y) * width + x], weight);
                }
            }
        }
        finish(sum, channel, output);
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ref_native_conv_int8(
    shape: &ConvShape,
    input: *const i8,
    weights: *const i8,
    bias: *const i16,
    output: *mut i8,
    signed_input: bool,
    shift: i32,
    relu: bool,
) {
    let bias = unsafe { array(bias, shape.out_channels as usize) };
    let add_product = |sum: i32, value, weight| sum.wrapping_add(byte_value(value, signed_input) * i32::from(weight));
    let finish = |sum: i32, channel: usize, output: &mut i8| {
        let biased = sum.wrapping_add(bias.get(channel).map_or(0, |&bias| bias.into()));
        *output = round_and_saturate(biased, shift, 8, !relu) as i8;
    };
    unsafe { convolve(shape, (input, weights, output), false, add_product, finish) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ref_native_conv_ref(
    shape: &ConvShape,
    input: *const f32,
    weights: *const f32,
    bias: *const f32,
    output: *mut f32,
    flip: bool,
    result_add: bool,
) {
    let bias = unsafe { array(bias, shape.out_channels as usize) };
    let finish = |sum: f32, channel: usize, output: &mut f32| {
        let biased = bias.get(channel).map_or(sum, |bias| sum + bias);
        *output = if result_add { biased + *output } else { biased };
    };
    unsafe { convolve(shape, (input, weights, output), flip, |sum, value, weight| sum + value * weight, finish) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ref_native_fc_int8(
    left: *const i8,
    right: *const i8,
    bias: *const i16,
    addend: *const i16,
    output: *mut i32,
    rows: usize,
    depth: usize,
    columns: usize,
    signed_left: bool,
    signed_right: bool,
    signed_bias: bool,
    left_shift: i32,
    right_shift: i32,
    int8_result: bool,
    relu: bool,
) {
    let (left, right) = unsafe { (array(left, rows * depth), array(right, depth * columns)) };
    let (bias, addend) = unsafe { (array(bias, columns), array(addend, rows * columns)) };
    let output = unsafe { array_mut(output, rows * columns) };
    for row in 0..rows {
        for column in 0..columns {
            let mut sum = 0i32;
            for k in 0..depth {
                let l = byte_value(left[row * depth + k], signed_left);
                sum = sum.wrapping_add(l * byte_value(right[k * columns + column], signed_right));
            }
            if let Some(&bias) = bias.get(column) {
                sum = sum.wrapping_add(if signed_bias { bias.into() } else { (bias as u16).into() });
            }
            if let Some(&addend) = addend.get(row * columns + column) {
                sum = sum.wrapping_add(i32::from(addend).unbounded_shl(left_shift as u32));
            }
            output[row * columns + column] = if int8_result {
                (round_and_saturate(sum, right_shift, 8, !relu) as i8).into()
            } else {
                (round_and_saturate(sum, right_shift, 16, !relu) as i16).into()
            };
        }
    }
}
