//! Preparing weights for an accelerator: quantised or as they are, with the maxima that describe them.

mod passes;

use std::marker::PhantomData;

use bytemuck::{cast_slice, cast_slice_mut};
use half::{bf16, f16};

use super::cast::cast;
use super::elements::{apart, check_output, count_elements};
use super::transpose::transpose;
use crate::dtype::DType::{self, *};
use crate::error::{Error, ErrorKind, Result, ensure, invalid};
use crate::kernel::quantize::{Weight, Widened};
use crate::kernel::transpose::{Shape, transpose_converted};
use crate::operand::{Operand, check_same_length};
use crate::threads::Threads;

/// A row-major matrix of weights.
#[derive(Clone, Copy, Debug)]
pub struct Weights<'a> {
    /// With [`Operand::Output`], the output is the whole matrix, and the results fill its start.
    pub data: Operand<'a, u8>,
    pub dtype: DType,
    pub rows: usize,
    pub columns: usize,
    /// Whether the result is `[columns, rows]`.
    pub transpose: bool,
}

/// Where the prepared weights go.
#[derive(Debug)]
pub struct Prepared<'a> {
    pub output: &'a mut [u8],
    /// One or more copies of the tensor's maximum, or of 1.0 where each channel has its own.
    pub weight_max: &'a mut [f32],
    /// Each channel's maximum. It is ignored where the tensor has only one.
    pub scale_max: &'a mut [f32],
}

/// Which weights share a maximum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Granularity {
    PerTensor,
    PerChannel,
}

impl Weights<'_> {
    /// The rows of the result.
    pub fn channels(&self) -> usize {
        if self.transpose { self.columns } else { self.rows }
    }

    /// The type that [`pass_through`] gives.
    pub fn passed_dtype(&self) -> Result<DType> {
        match self.dtype {
            I8 | I16 => Ok(self.dtype),
            F16 | Bf16 | F32 => Ok(F32),
            other => Err(unsupported("dtype", other, "i8, i16, f16, bf16 or f32")),
        }
    }

    /// Whether transposing moves any element.
    fn is_reordered(&self) -> bool {
        self.transpose && self.rows > 1 && self.columns > 1
    }

    fn check(&self, to: DType, granularity: Granularity, prepared: &Prepared) -> Result {
        let Self { data, dtype, rows, columns, .. } = *self;
        let count = count_elements("data", dtype, data.or(prepared.output))?;
        ensure!(
            rows.checked_mul(columns) == Some(count),
            "data has {count} elements, which is not {rows} by {columns}"
        );
        check_output(dtype, data, to, prepared.output, count)?;
        ensure!(!prepared.weight_max.is_empty(), "weight_max is empty; it needs at least 1 entry");
        if granularity == Granularity::PerChannel {
            check_same_length("scale_max", prepared.scale_max.len(), "the result's first axis", self.channels())?;
        }
        Ok(())
    }
}

#[cold]
fn unsupported(name: &str, dtype: DType, supported: &str) -> Error {
    Error::new(ErrorKind::Unsupported, format_args!("{name} is {dtype}; it must be {supported}"))
}

/// Refuses types that [`quantize`] does not take.
pub(crate) fn check_quantized_types(from: DType, to: DType) -> Result {
    match (from, to) {
        (F16 | Bf16 | F32, I8 | I16) => Ok(()),
        (F16 | Bf16 | F32, _) => Err(unsupported("to", to, "i8 or i16")),
        _ => Err(unsupported("dtype", from, "f16, bf16 or f32")),
    }
}

/// Quantises finite f32, f16 or bf16 weights to i8 or i16: `round_ties_even(x * (R / m))` in f32, where `R` is 127 or 32767
/// and `m` is the largest magnitude in the tensor or the channel.
///
/// ```
/// use bytemuck::{cast_slice, cast_slice_mut};
/// use cpukern::ops::weights::{Granularity, Prepared, Weights, quantize};
/// use cpukern::{DType, Operand};
///
/// let data = Operand::Slice(cast_slice(&[1.0_f32, -2.0, 4.0, 0.5]));
/// let weights = Weights { data, dtype: DType::F32, rows: 2, columns: 2, transpose: true };
/// let (mut bytes, mut scale_max) = ([0_i8; 4], [0.0; 2]);
/// let prepared = Prepared { output: cast_slice_mut(&mut bytes), weight_max: &mut [0.0; 4], scale_max: &mut scale_max };
/// quantize(weights, DType::I8, Granularity::PerChannel, prepared)?;
/// assert_eq!((bytes, scale_max), ([32, 127, -127, 32], [4.0, 2.0]));
/// # Ok::<(), cpukern::Error>(())
/// ```
pub fn quantize(weights: Weights, to: DType, granularity: Granularity, prepared: Prepared) -> Result {
    check_quantized_types(weights.dtype, to)?;
    weights.check(to, granularity, &prepared)?;
    let run = match (weights.dtype, to) {
        (F16, I8) => passes::quantize::<f16, i8>,
        (F16, _) => passes::quantize::<f16, i16>,
        (Bf16, I8) => passes::quantize::<bf16, i8>,
        (Bf16, _) => passes::quantize::<bf16, i16>,
        (_, I8) => passes::quantize::<f32, i8>,
        _ => passes::quantize::<f32, i16>,
    };
    let mut tensor_max = [1.0];
    let maxima = if granularity == Granularity::PerTensor { &mut tensor_max } else { prepared.scale_max };
    if prepared.output.is_empty() {
        maxima.fill(0.0);
    } else {
        run(weights, prepared.output, maxima)?;
    }
    prepared.weight_max.fill(tensor_max[0]);
    Ok(())
}

/// Keeps the weights' values. i8 and i16 come with `scales`: one for the tensor, or one for each of several channels.
/// Floats must be finite; they are widened to f32, their largest magnitude is the tensor's maximum, and `scales` is ignored.
pub fn pass_through(weights: Weights, scales: &[f32], prepared: Prepared) -> Result {
    let to = weights.passed_dtype()?;
    let granularity = passed_granularity(&weights, scales.len())?;
    weights.check(to, granularity, &prepared)?;
    let Prepared { output, weight_max, scale_max } = prepared;
    let source = weights.data.or(output);
    let tensor_max = match weights.dtype {
        F16 => passes::finite_maximum::<f16>(source)?,
        Bf16 => passes::finite_maximum::<bf16>(source)?,
        F32 => passes::finite_maximum::<f32>(source)?,
        _ if granularity == Granularity::PerTensor => scales[0],
        _ => 1.0,
    };
    match weights.dtype {
        from if !weights.is_reordered() => cast(from, weights.data, to, output)?,
        F16 => transpose_widened::<f16>(weights, output)?,
        Bf16 => transpose_widened::<bf16>(weights, output)?,
        _ => transpose(to.size(), [weights.rows, weights.columns], weights.data, output)?,
    }
    weight_max.fill(tensor_max);
    if granularity == Granularity::PerChannel {
        scale_max.copy_from_slice(scales);
    }
    Ok(())
}

/// What so many scales mean to [`pass_through`].
pub(crate) fn passed_granularity(weights: &Weights, scale_count: usize) -> Result<Granularity> {
    let channels = weights.channels();
    if scale_count == 1 || weights.passed_dtype()? == F32 {
        Ok(Granularity::PerTensor)
    } else if scale_count == channels && channels > 1 {
        Ok(Granularity::PerChannel)
    } else {
        Err(invalid!("scale_count is {scale_count}; there must be 1 scale, or one for each of the {channels} channels"))
    }
}

fn transpose_widened<W: Weight>(weights: Weights, output: &mut [u8]) -> Result {
    apart(weights.data, output, output.len(), |input, output| {
        let (shape, widened) = (Shape::dense(weights.rows, weights.columns), Widened::<W>(PhantomData));
        transpose_converted(shape, &widened, cast_slice(input), cast_slice_mut(output), Threads::Pool)
    })
}

/// Whether no maximum differs from the first by more than 1e-6.
pub fn is_per_tensor(maxima: &[f32]) -> Result<bool> {
    let first = maxima.first().ok_or_else(|| invalid!("maxima is empty; there must be at least 1"))?;
    Ok(!maxima.iter().any(|maximum| (first - maximum).abs() > 1e-6))
}
