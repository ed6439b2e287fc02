//! Casts and transposition.

use std::ffi::{c_int, c_void};

use crate::capi::arguments::{self, check_apart, product};
use crate::capi::boundary::status;
use crate::capi::raw;
use crate::dtype::DType;
use crate::error::Result;
use crate::operand::Operand;
use crate::ops::cast::cast;
use crate::ops::transpose::{check_element_size, transpose};

/// Casts `count` elements: from f16, bf16, f32 or f64 to any integer or real type, from i64 to i32, or from any type to
/// itself, which copies the bytes. Other pairs give `CPUKERN_ERR_UNSUPPORTED`.
///
/// To a float, values round once to nearest, ties to even; subnormals are kept, and NaN stays NaN. To an integer, floats
/// round toward zero and saturate, and NaN gives 0; an i64 that does not fit is refused. `output` may be `input` if `to`
/// is no wider than `from`, but may not overlap it otherwise. Returns a status.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cpukern_cast(
    from: raw::cpukern_dtype,
    input: *const c_void,
    to: raw::cpukern_dtype,
    output: *mut c_void,
    count: usize,
) -> c_int {
    status("cpukern_cast", move || {
        let (from, to) = (DType::from_number("from", from as c_int)?, DType::from_number("to", to as c_int)?);
        let bytes = [product("input", [count, from.size()])?, product("output", [count, to.size()])?];
        // SAFETY: the caller's buffers have `count` elements.
        let (input, output) = unsafe { same_or_apart("input", input, output, bytes) }?;
        cast(from, input, to, output)
    })
}

/// Turns a row-major `[rows, columns]` into `[columns, rows]`. `element_size` is 1, 2, 4 or 8 bytes.
///
/// `output` may be `input`, at the cost of a temporary copy, but may not overlap it otherwise. Returns a status.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cpukern_transpose(
    element_size: usize,
    input: *const c_void,
    output: *mut c_void,
    rows: usize,
    columns: usize,
) -> c_int {
    status("cpukern_transpose", move || {
        check_element_size(element_size)?;
        let bytes = product("input", [rows, columns, element_size])?;
        // SAFETY: the caller's buffers have the matrix's bytes.
        let (input, output) = unsafe { same_or_apart("input", input, output, [bytes, bytes]) }?;
        transpose(element_size, [rows, columns], input, output)
    })
}

/// An input, which messages call `name`, and an output. If they start together, the output has the input's bytes.
///
/// # Safety
/// Unless they are refused, the two have those bytes, and nobody else writes them during `'a`.
#[inline(always)]
pub(super) unsafe fn same_or_apart<'a>(
    name: &str,
    input: *const c_void,
    output: *mut c_void,
    [input_bytes, output_bytes]: [usize; 2],
) -> Result<(Operand<'a, u8>, &'a mut [u8])> {
    // SAFETY: the caller's promise; the output is borrowed alone, or once it is known to lie apart.
    unsafe {
        if input == output && input_bytes > 0 {
            return Ok((Operand::Output, arguments::output(name, output.cast(), input_bytes)?));
        }
        let input = arguments::input(name, input.cast(), input_bytes)?;
        check_apart("output", output.cast::<u8>(), output_bytes, name, input)?;
        Ok((Operand::Slice(input), arguments::output("output", output.cast(), output_bytes)?))
    }
}
