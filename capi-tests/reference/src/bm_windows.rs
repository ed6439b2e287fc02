//! The depthwise convolutions and the pooling of `bm_native_ref.h`. A shape's channels are its `in_channels`.

use crate::bm_layers::{ConvAxis, ConvShape, ref_conv_outputs, ref_conv_slack};
use crate::common::{array, array_mut, byte_value, round_and_saturate};

#[derive(Clone, Copy)]
enum Cell<T> {
    Padding,
    Inserted,
    Element(T),
}

/// A cell under the kernel, its place among the channel's weights, and its number in the dilated and clipped window.
struct Tap<T> {
    cell: Cell<T>,
    weight: usize,
    number: usize,
}

/// A window along one axis, clipped to the extended map.
struct Span {
    cells: usize,
    taps: Vec<Cell<usize>>,
}

/// What lies at a place of the extended map.
fn cell(axis: ConvAxis, place: i64) -> Cell<usize> {
    let (size, period, offset) = (i64::from(axis.size), i64::from(axis.insert) + 1, place - i64::from(axis.pad_before));
    let occupied = ((size - 1) * period + 1).max(0);
    if !(0..occupied + i64::from(axis.insert_last)).contains(&offset) {
        Cell::Padding
    } else if offset < occupied && offset % period == 0 {
        Cell::Element((offset / period) as usize)
    } else {
        Cell::Inserted
    }
}

fn spans(axis: ConvAxis) -> Vec<Span> {
    let cells = i64::from(axis.kernel - 1) * i64::from(axis.dilation) + 1 + ref_conv_slack(axis).min(0);
    let span = |output: i32| {
        let start = i64::from(output) * i64::from(axis.stride);
        let taps = (start..start + cells).step_by(axis.dilation as usize).map(|place| cell(axis, place));
        Span { cells: cells as usize, taps: taps.collect() }
    };
    (0..ref_conv_outputs(axis)).map(span).collect()
}

/// Sets each output to `fold` of its channel and its taps.
unsafe fn slide<T: Copy>(shape: &ConvShape, input: *const T, output: *mut T, fold: impl Fn(usize, &[Tap<T>]) -> T) {
    let (y, x, rows, columns) = (shape.y, shape.x, spans(shape.y), spans(shape.x));
    let [batch, channels, height, width] = [shape.batch, shape.in_channels, y.size, x.size].map(|size| size as usize);
    let input = unsafe { array(input, batch * channels * height * width) };
    let output = unsafe { array_mut(output, batch * channels * rows.len() * columns.len()) };
    let mut taps = Vec::new();
    for (index, output) in output.iter_mut().enumerate() {
        let (column, row) = (&columns[index % columns.len()], &rows[index / columns.len() % rows.len()]);
        let plane = index / columns.len() / rows.len();
        taps.clear();
        for (kernel_row, &in_row) in row.taps.iter().enumerate() {
            for (kernel_column, &in_column) in column.taps.iter().enumerate() {
                let (i, j) = (kernel_row * y.dilation as usize, kernel_column * x.dilation as usize);
                let cell = match (in_row, in_column) {
                    (Cell::Element(y), Cell::Element(x)) => Cell::Element(input[(plane * height + y) * width + x]),
                    (Cell::Padding, _) | (_, Cell::Padding) => Cell::Padding,
                    _ => Cell::Inserted,
                };
                let weight = kernel_row * x.kernel as usize + kernel_column;
                taps.push(Tap { cell, weight, number: i.wrapping_mul(column.cells).wrapping_add(j) });
            }
        }
        *output = fold(plane % channels, &taps);
    }
}

fn elements<T: Copy>(taps: &[Tap<T>]) -> impl Iterator<Item = (T, &Tap<T>)> {
    taps.iter().filter_map(|tap| if let Cell::Element(value) = tap.cell { Some((value, tap)) } else { None })
}

/// The weight of a tap in a channel.
unsafe fn weight_table<T: Copy + 'static>(
    shape: &ConvShape,
    weights: *const T,
    shared: bool,
) -> impl Fn(usize, &Tap<T>) -> T {
    let taps = shape.y.kernel as usize * shape.x.kernel as usize;
    let weights = unsafe { array(weights, if shared { 1 } else { shape.in_channels as usize * taps }) };
    move |channel, tap| weights[if shared { 0 } else { channel * taps + tap.weight }]
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ref_depthwise_int8(
    shape: &ConvShape,
    input: *const i8,
    weights: *const i8,
    bias: *const i16,
    output: *mut i8,
    shared_weight: bool,
    signed_input: bool,
    signed_output: bool,
    shift: i32,
) {
    let (weight, bias) =
        unsafe { (weight_table(shape, weights, shared_weight), array(bias, shape.in_channels as usize)) };
    let fold = |channel: usize, taps: &[Tap<i8>]| {
        let mut sum = bias.get(channel).map_or(0, |&bias| i32::from(bias));
        for (value, tap) in elements(taps) {
            sum = sum.wrapping_add(byte_value(value, signed_input) * byte_value(weight(channel, tap), !shared_weight));
        }
        round_and_saturate(sum, shift, 8, signed_output) as i8
    };
    unsafe { slide(shape, input, output, fold) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ref_depthwise_fp32(
    shape: &ConvShape,
    input: *const f32,
    weights: *const f32,
    bias: *const f32,
    output: *mut f32,
    shared_weight: bool,
) {
    let (weight, bias) =
        unsafe { (weight_table(shape, weights, shared_weight), array(bias, shape.in_channels as usize)) };
    let fold = |channel: usize, taps: &[Tap<f32>]| {
        let mut sums = [0.0; 2];
        for (value, tap) in elements(taps) {
            sums[tap.number % 2] += value * weight(channel, tap);
        }
        sums[0] + sums[1] + bias.get(channel).unwrap_or(&0.0)
    };
    unsafe { slide(shape, input, output, fold) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ref_extreme_int8(
    shape: &ConvShape,
    input: *const i8,
    output: *mut i8,
    signed: bool,
    smallest: bool,
) {
    let (lowest, highest) = if signed { (-128, 127) } else { (0, 255) };
    let fold = |_, taps: &[Tap<i8>]| {
        let values = elements(taps).map(|(value, _)| byte_value(value, signed));
        (if smallest { values.fold(highest, i32::min) } else { values.fold(lowest, i32::max) }) as i8
    };
    unsafe { slide(shape, input, output, fold) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ref_max_fp32(shape: &ConvShape, input: *const f32, output: *mut f32) {
    let value = |tap: &Tap<f32>| match tap.cell {
        Cell::Padding => f32::MIN,
        Cell::Inserted => 0.0,
        Cell::Element(value) => value,
    };
    unsafe { slide(shape, input, output, |_, taps| taps.iter().map(value).fold(f32::MIN, f32::max)) }
}

/// One axis of `native_pooling_forward_*`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PooledAxis {
    pub size: i32,
    pub pooled: i32,
    pub kernel: i32,
    pub stride: i32,
    pub pad: i32,
}

/// The elements under a window, and its length within the padded image.
fn clipped(axis: PooledAxis, output: usize) -> (std::ops::Range<usize>, i64) {
    let [size, kernel, stride, pad] = [axis.size, axis.kernel, axis.stride, axis.pad].map(i64::from);
    let start = output as i64 * stride - pad;
    let end = (start + kernel).min(size + pad);
    (start.max(0) as usize..end.clamp(0, size) as usize, (end - start).max(0))
}

/// Computes all three results of `native_pooling_forward_max` and `native_pooling_forward_ave`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ref_pooling_forward(
    y: PooledAxis,
    x: PooledAxis,
    count: usize,
    input: *const f32,
    maxima: *mut f32,
    mask: *mut i32,
    averages: *mut f32,
) {
    let [height, width, rows, columns] = [y.size, x.size, y.pooled, x.pooled].map(|size| size as usize);
    let input = unsafe { array(input, count.div_ceil(rows * columns) * height * width) };
    let (maxima, mask, averages) =
        unsafe { (array_mut(maxima, count), array_mut(mask, count), array_mut(averages, count)) };
    for index in 0..count {
        let plane = &input[index / columns / rows * height * width..];
        let ((ys, tall), (xs, wide)) = (clipped(y, index / columns % rows), clipped(x, index % columns));
        let mut sum = 0.0;
        (maxima[index], mask[index]) = (f32::MIN, -1);
        for place in ys.flat_map(|y| xs.clone().map(move |x| y * width + x)) {
            sum += plane[place];
            if plane[place] > maxima[index] {
                (maxima[index], mask[index]) = (plane[place], place as i32);
            }
        }
        averages[index] = if tall * wide == 0 { 0.0 } else { sum / (tall * wide) as f32 };
    }
}
