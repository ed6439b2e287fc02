//! Casts between element types that are chosen at run time.

use bytemuck::cast_slice;

use super::elements::{check_output, count_elements};
use crate::dtype::DType::{self, *};
use crate::error::{Error, ErrorKind, Result, invalid};
use crate::kernel::{self, search};
use crate::operand::Operand;

/// Casts from f16, bf16, f32 or f64 to any integer or real type, from i64 to i32, or from any type to itself.
///
/// A float is rounded once to nearest, ties to even. An integer is rounded toward zero and saturates, and NaN gives 0. An
/// i64 that does not fit is refused. In place, `output` is the whole input, and the results fill its start.
///
/// ```
/// use bytemuck::{cast_slice, cast_slice_mut};
/// use cpukern::{DType, Operand, ops::cast::cast};
///
/// let mut bytes = [0_i8; 3];
/// cast(DType::F32, Operand::Slice(cast_slice(&[-1.9_f32, 300.0, f32::NAN])), DType::I8, cast_slice_mut(&mut bytes))?;
/// assert_eq!(bytes, [-1, 127, 0]);
/// # Ok::<(), cpukern::Error>(())
/// ```
#[inline]
pub fn cast(from: DType, input: Operand<u8>, to: DType, output: &mut [u8]) -> Result {
    let from_float = matches!(from, F16 | Bf16 | F32 | F64) && !matches!(to, Bool | Complex64);
    if !(from_float || from == to || (from, to) == (I64, I32)) {
        return Err(Error::new(
            ErrorKind::Unsupported,
            format_args!("there is no cast from {} to {}", { from }, { to }),
        ));
    }
    let source = input.or(output);
    check_output(from, input, to, output, count_elements("input", from, source)?)?;
    if source.is_empty() {
        return Ok(());
    }
    if from == to {
        if let Operand::Slice(input) = input {
            output.copy_from_slice(input);
        }
    } else if from_float {
        kernel::cast::cast_floats(from, input, to, output);
    } else if let Some(index) = search::first_beyond_i32(cast_slice(source)) {
        return Err(invalid!("input[{index}] is {}, which does not fit i32", cast_slice::<_, i64>(source)[index]));
    } else {
        kernel::cast::wrap_to_i32(input, output);
    }
    Ok(())
}
