//! The prepared linear layer, on f32.

use crate::common::{array, array_mut};

/// The layer's arrays, as `cpukern_linear_params` has them. A `group_size` of 0 means 8-bit weights.
#[repr(C)]
pub struct RefLinear {
    pub inputs: usize,
    pub outputs: usize,
    pub group_size: usize,
    pub weights: *const u8,
    pub scales: *const f32,
    pub zero_points: *const u8,
    pub bias: *const f32,
    /// Whether a group of 4-bit weights is scaled and added with one rounding.
    pub fused: bool,
}

fn nibble(bytes: &[u8], index: usize) -> i32 {
    i32::from(bytes[index / 2] >> (index % 2 * 4) & 15)
}

/// The scale of some inputs, and their steps.
fn quantize(values: &[f32]) -> (f32, Vec<i32>) {
    let largest = values.iter().fold(0.0, |largest: f32, value| largest.max(value.abs()));
    if values.iter().any(|value| !value.is_finite()) {
        (f32::NAN, vec![0; values.len()])
    } else if largest < 2f64.powi(-120) as f32 {
        (0.0, vec![0; values.len()])
    } else {
        (largest / 127.0, values.iter().map(|value| (value * (127.0 / largest)).round_ties_even() as i32).collect())
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ref_linear(layer: &RefLinear, rows: usize, input: *const f32, output: *mut f32) {
    let RefLinear { inputs, outputs, group_size, fused, .. } = *layer;
    let group = if group_size == 0 { inputs } else { group_size };
    let groups = inputs.div_ceil(group);
    let weights = unsafe { array(layer.weights, outputs * if group_size == 0 { inputs } else { groups * group / 2 }) };
    let (scales, bias) = unsafe { (array(layer.scales, outputs * groups), array(layer.bias, outputs)) };
    let zero_points = unsafe { array(layer.zero_points, outputs * groups.div_ceil(2)) };
    let (input, output) = unsafe { (array(input, rows * inputs), array_mut(output, rows * outputs)) };

    for (input, output) in input.chunks(inputs).zip(output.chunks_mut(outputs)) {
        let quantized: Vec<_> = input.chunks(group).map(quantize).collect();
        for j in 0..outputs {
            output[j] = bias.get(j).copied().unwrap_or(0.0);
            for (g, (input_scale, steps)) in quantized.iter().enumerate() {
                let (mut scale, mut zero_point) = (scales[j * groups + g], 8);
                if !zero_points.is_empty() {
                    zero_point = nibble(&zero_points[j * groups.div_ceil(2)..], g);
                    scale = f32::from_bits((scale.to_bits() + 8) / 16 * 16);
                }
                let weight = |p: usize| match group_size {
                    0 => i32::from(weights[j * inputs + p] as i8),
                    _ => nibble(weights, (j * groups + g) * group + p) - zero_point,
                };
                let sum = (0..steps.len()).map(|p| steps[p] * weight(p)).sum::<i32>() as f32;
                let scale = input_scale * scale;
                output[j] =
                    if fused && group_size != 0 { sum.mul_add(scale, output[j]) } else { sum * scale + output[j] };
            }
        }
    }
}
