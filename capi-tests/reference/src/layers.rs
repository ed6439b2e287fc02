//! Prepared layers and the operations between them. Tensors are NCHW.

use crate::bm_layers::{ConvShape, convolve, ref_conv_outputs, windows};
use crate::common::{array, array_mut, byte_value};

#[repr(C)]
#[derive(Clone, Copy)]
pub struct ByteEncoding {
    pub is_signed: bool,
    pub scale: f32,
    pub zero_point: i32,
}

impl ByteEncoding {
    fn centred(self, byte: i8) -> i32 {
        byte_value(byte, self.is_signed) - self.zero_point
    }

    /// The nearest byte's value, for a number of steps from the zero point. NaN gives the lowest.
    fn nearest(self, steps: f32) -> i32 {
        let lowest = if self.is_signed { -128.0 } else { 0.0 };
        (steps.round_ties_even() + self.zero_point as f32).max(lowest).min(lowest + 255.0) as i32
    }
}

/// What follows the sums of an int8 layer. `bias` and `residual` may be null.
#[repr(C)]
pub struct Requantization {
    pub input: ByteEncoding,
    pub output: ByteEncoding,
    pub residual_encoding: ByteEncoding,
    pub weight_scales: *const f32,
    pub bias: *const i32,
    pub residual: *const i8,
    pub lowest: f32,
    pub highest: f32,
}

fn outputs(shape: &ConvShape) -> usize {
    (shape.batch * shape.out_channels * ref_conv_outputs(shape.y) * ref_conv_outputs(shape.x)) as usize
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ref_layer_conv_int8(
    shape: &ConvShape,
    input: *const i8,
    weights: *const i8,
    after: &Requantization,
    output: *mut i8,
) {
    let (channels, count, to) = (shape.out_channels as usize, outputs(shape), after.output);
    let (scales, bias) = unsafe { (array(after.weight_scales, channels), array(after.bias, channels)) };
    let mut values = vec![0.0f32; count];
    let add_product = |sum: i64, byte, weight| sum + i64::from(after.input.centred(byte)) * i64::from(weight);
    let scale = |sum, channel: usize, value: &mut f32| {
        let bias = bias.get(channel).copied().unwrap_or(0);
        *value = (sum as f32 + bias as f32) * (after.input.scale * scales[channel] / to.scale);
    };
    unsafe { convolve(shape, (input, weights, values.as_mut_ptr()), false, add_product, scale) };
    for (value, &byte) in values.iter_mut().zip(unsafe { array(after.residual, count) }) {
        *value += after.residual_encoding.centred(byte) as f32 * (after.residual_encoding.scale / to.scale);
    }
    let (lowest, highest) = (to.nearest(after.lowest / to.scale), to.nearest(after.highest / to.scale));
    for (output, value) in unsafe { array_mut(output, count) }.iter_mut().zip(values) {
        *output = to.nearest(value).clamp(lowest, highest) as i8;
    }
}

/// Sums in f64, with no bias. Returns the largest sum of the products' magnitudes, which bounds any rounding error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ref_layer_conv_sums(
    shape: &ConvShape,
    input: *const f32,
    weights: *const f32,
    sums: *mut f64,
) -> f64 {
    let largest = std::cell::Cell::new(0.0f64);
    let add_product = |(sum, magnitude): (f64, f64), value, weight| {
        let product = f64::from(value) * f64::from(weight);
        (sum + product, magnitude + product.abs())
    };
    let keep = |(sum, magnitude), _, output: &mut f64| {
        *output = sum;
        largest.set(largest.get().max(magnitude));
    };
    unsafe { convolve(shape, (input, weights, sums), false, add_product, keep) };
    largest.get()
}

#[unsafe(no_mangle)]
pub extern "C" fn ref_quantize_value(value: f32, encoding: ByteEncoding) -> i8 {
    encoding.nearest(value / encoding.scale) as i8
}

#[unsafe(no_mangle)]
pub extern "C" fn ref_dequantize_value(byte: i8, encoding: ByteEncoding) -> f32 {
    encoding.centred(byte) as f32 * encoding.scale
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ref_average_of_bytes(
    bytes: *const i8,
    count: usize,
    from: ByteEncoding,
    to: ByteEncoding,
) -> i8 {
    let sum: i64 = unsafe { array(bytes, count) }.iter().map(|&byte| i64::from(from.centred(byte))).sum();
    to.nearest(sum as f32 * (from.scale / (to.scale * count as f32))) as i8
}

/// The largest of `lowest` and each window of each input channel.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ref_layer_max_pool(shape: &ConvShape, input: *const f32, lowest: f32, output: *mut f32) {
    let (rows, columns) = (windows(shape.y), windows(shape.x));
    let (planes, height, width) =
        ((shape.batch * shape.in_channels) as usize, shape.y.size as usize, shape.x.size as usize);
    let mut outputs = unsafe { array_mut(output, planes * rows.len() * columns.len()) }.iter_mut();
    for plane in unsafe { array(input, planes * height * width) }.chunks(height * width) {
        for row in &rows {
            for column in &columns {
                let cells =
                    row.iter().flatten().flat_map(|y| column.iter().flatten().map(move |x| plane[y * width + x]));
                *outputs.next().unwrap() = cells.fold(lowest, f32::max);
            }
        }
    }
}
