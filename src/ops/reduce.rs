//! Element-wise sums, maxima and minima: the inner step of an all-reduce.
//!
//! Buffers are the bytes of elements whose type is chosen at run time, as they come from a network. They need no alignment.

use super::elements::check_whole_elements;
use crate::dtype::DType;
use crate::error::{Result, invalid};
use crate::kernel;
use crate::numeric::Reduction;
use crate::operand::Operand;

/// Takes each element of `input` into the accumulator at the same place in `output`.
///
/// ```
/// use bytemuck::{cast_slice, cast_slice_mut};
/// use cpukern::{DType, Operand, Reduction, ops::reduce::reduce};
///
/// let mut totals = [1.0_f32, 2.0];
/// reduce(Reduction::Sum, DType::F32, Operand::Slice(cast_slice(&[0.5_f32, 4.0])), cast_slice_mut(&mut totals))?;
/// assert_eq!(totals, [1.5, 6.0]);
/// # Ok::<(), cpukern::Error>(())
/// ```
#[inline(always)]
pub fn reduce(reduction: Reduction, dtype: DType, input: Operand<u8>, output: &mut [u8]) -> Result {
    check_whole_elements("output", dtype, output.len())?;
    input.check_length("input", output.len())?;
    kernel::reduce::reduce(reduction, dtype, [Operand::Output, input], output);
    Ok(())
}

/// Folds one or more inputs from left to right in a single pass, with the bits that repeated calls of [`reduce`] give.
pub fn reduce_many(reduction: Reduction, dtype: DType, inputs: &[Operand<u8>], output: &mut [u8]) -> Result {
    check_whole_elements("output", dtype, output.len())?;
    for (index, input) in inputs.iter().enumerate() {
        input.check_length(format_args!("inputs[{index}]"), output.len())?;
    }
    match *inputs {
        [] => return Err(invalid!("inputs is empty; there must be at least 1")),
        // The maximum of a value and itself is its own bits, or for bool 0 or 1.
        [only] => kernel::reduce::reduce(Reduction::Max, dtype, [only, only], output),
        [a, b] => kernel::reduce::reduce(reduction, dtype, [a, b], output),
        _ => kernel::reduce::reduce_many(reduction, dtype, inputs, output)?,
    }
    Ok(())
}
