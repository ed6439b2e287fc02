//! What the operations share whose buffers are bytes, with element types chosen at run time.

use crate::dtype::DType;
use crate::error::{Result, ensure, invalid};
use crate::operand::Operand;
use crate::scratch::Scratch;

#[inline(always)]
pub fn check_whole_elements(name: &str, dtype: DType, bytes: usize) -> Result {
    let refusal = move || invalid!("{name} has {bytes} bytes, which is no whole number of {dtype}");
    if bytes & (dtype.size() - 1) == 0 { Ok(()) } else { Err(refusal()) }
}

/// Refuses bytes that are not whole, aligned elements.
#[inline(always)]
pub fn count_elements(name: &str, dtype: DType, bytes: &[u8]) -> Result<usize> {
    let (start, length) = (bytes.as_ptr(), bytes.len());
    check_whole_elements(name, dtype, length)?;
    let aligned = length == 0 || start.addr() & (dtype.alignment() - 1) == 0;
    ensure!(aligned, "{name} is {:p}; it must be aligned to {} bytes", { start }, dtype.alignment());
    Ok(length >> dtype.size().trailing_zeros())
}

/// Checks that the output has `count` elements or, in place, that they are no wider than the input's.
#[inline(always)]
pub fn check_output(from: DType, input: Operand<u8>, to: DType, output: &[u8], count: usize) -> Result {
    if let Operand::Output = input {
        ensure!(to.size() <= from.size(), "output is the input, but {} is wider than {}", { to }, { from });
    } else {
        let length = count_elements("output", to, output)?;
        ensure!(length == count, "output has {} elements, but the input has {}", { length }, { count });
    }
    Ok(())
}

/// Calls `operation(input, output)` on separate buffers. In place, its `bytes` of results pass through a copy.
#[inline(always)]
pub fn apart(
    input: Operand<u8>,
    output: &mut [u8],
    bytes: usize,
    operation: impl FnOnce(&[u8], &mut [u8]) -> Result,
) -> Result {
    if let Operand::Slice(input) = input {
        return operation(input, output);
    }
    let mut results = Scratch::take(bytes)?;
    operation(output, &mut results)?;
    output[..bytes].copy_from_slice(&results);
    Ok(())
}
