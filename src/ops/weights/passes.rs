//! The two passes of quantisation: one finds the maxima, and one writes.

use bytemuck::{cast_slice, cast_slice_mut};

use super::Weights;
use crate::error::{Error, Result, invalid};
use crate::isa::Integer;
use crate::kernel::magnitude::{largest, largest_in_columns, largest_in_rows};
use crate::kernel::quantize::{STEP, Scales, Weight};
use crate::kernel::transpose::Shape;
use crate::operand::Operand;
use crate::ops::cast::cast;
use crate::ops::elements::apart;
use crate::scratch::Scratch;

/// Channels whose maxima are held at a time. More are done in groups, after a pass of their own that vets the weights.
const GROUP: usize = 1 << 17;
/// Elements that pass through a buffer at a time, in place.
const IN_PLACE_CHUNK: usize = 1 << 13;

/// The largest magnitude; weights that are not all finite are refused.
pub fn finite_maximum<W: Weight>(bytes: &[u8]) -> Result<f32> {
    if bytes.is_empty() {
        return Ok(0.0);
    }
    finite::<W>(largest(cast_slice(bytes)), bytes)
}

/// The value of a magnitude that was found in `bytes`.
fn finite<W: Weight>(magnitude: W::Bits, bytes: &[u8]) -> Result<f32> {
    let value = cast_slice::<_, W>(&[magnitude])[0].to_f32();
    if value.is_finite() { Ok(value) } else { Err(not_finite::<W>(cast_slice(bytes))) }
}

#[cold]
fn not_finite<W: Weight>(weights: &[W]) -> Error {
    let index = weights.iter().position(|weight| !weight.to_f32().is_finite()).unwrap_or_default();
    invalid!("data[{index}] is {}; weights must be finite", weights[index].to_f32())
}

/// The weights are not empty. There is one of `maxima` for the tensor, or one for each channel.
pub fn quantize<W: Weight, Q: Integer>(weights: Weights, output: &mut [u8], maxima: &mut [f32]) -> Result {
    let count = weights.rows * weights.columns;
    if maxima.len() > GROUP {
        finite_maximum::<W>(weights.data.or(output))?;
    }
    if weights.is_reordered() {
        apart(weights.data, output, count * size_of::<Q>(), |input, output| {
            quantize_groups::<W, Q>(Weights { data: Operand::Slice(input), ..weights }, output, maxima)
        })
    } else {
        quantize_groups::<W, Q>(weights, output, maxima)
    }
}

fn quantize_groups<W: Weight, Q: Integer>(weights: Weights, output: &mut [u8], maxima: &mut [f32]) -> Result {
    let Weights { data, dtype, rows, columns, .. } = weights;
    let (whole, reordered) = (Shape::dense(rows, columns), weights.is_reordered());
    let by_column = reordered && maxima.len() > 1;
    let (length, group) = (rows * columns / maxima.len(), maxima.len().min(GROUP));
    // Groups of equal size leave none so narrow that it counts columns as a skinny matrix does.
    let group = if group < GROUP { group } else { maxima.len().div_ceil(maxima.len().div_ceil(GROUP)) };
    let factors = if by_column { group.max(whole.columns_counted().min(GROUP)) + STEP } else { group };
    let buffer_bytes = if let Operand::Output = data { IN_PLACE_CHUNK * size_of::<Q>() } else { 0 };

    // Nothing of the caller's is written while a failure is still possible.
    let mut scratch = Scratch::take(buffer_bytes + (2 * group + factors) * size_of::<f32>())?;
    let (buffer, floats) = cast_slice_mut::<_, f32>(&mut scratch).split_at_mut(buffer_bytes / size_of::<f32>());
    let (factors, floats) = floats.split_at_mut(factors);
    let (found, bits) = floats.split_at_mut(group);
    for (index, maxima) in maxima.chunks_mut(group).enumerate() {
        let (first, channels) = (index * group, maxima.len());
        let (bits, found) = (&mut cast_slice_mut::<_, W::Bits>(bits)[..channels], &mut found[..channels]);
        let elements = first * length..(first + channels) * length;
        let source: &[W::Bits] = cast_slice(data.or(output));
        if by_column {
            largest_in_columns(&source[first..], rows, columns, bits);
        } else {
            largest_in_rows(&source[elements.clone()], length, bits)?;
        }
        finite::<W>(largest(bits), cast_slice(source))?;
        cast(dtype, Operand::Slice(cast_slice(bits)), crate::DType::F32, cast_slice_mut(found))?;

        let scales = Scales::<W, Q>::new(found, length, factors);
        if let Operand::Slice(input) = data {
            let (input, output): (&[W::Bits], _) = (cast_slice(input), &mut cast_slice_mut(output)[elements.clone()]);
            if reordered {
                let shape = if by_column { Shape { columns: channels, ..whole } } else { whole };
                scales.apply_to_columns(shape, &input[first..], output)?;
            } else {
                scales.apply_to_rows(0, &input[elements], output)?;
            }
        } else {
            for start in elements.clone().step_by(IN_PLACE_CHUNK) {
                let chunk = start..elements.end.min(start + IN_PLACE_CHUNK);
                let results = &mut cast_slice_mut(buffer)[..chunk.len()];
                scales.apply_to_rows(start - elements.start, &cast_slice(output)[chunk.clone()], results)?;
                cast_slice_mut(output)[chunk].copy_from_slice(results);
            }
        }
        maxima.copy_from_slice(found);
    }
    Ok(())
}
