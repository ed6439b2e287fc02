//! Matrix transposition.

use super::elements::apart;
use crate::error::{Result, ensure};
use crate::kernel::transpose::{self as kernel, Shape};
use crate::operand::Operand;
use crate::threads::Threads;

/// Turns `[rows, columns]` into `[columns, rows]`, for elements of 1, 2, 4 or 8 bytes. In place, it takes one copy.
#[inline]
pub fn transpose(element_size: usize, [rows, columns]: [usize; 2], input: Operand<u8>, output: &mut [u8]) -> Result {
    check_element_size(element_size)?;
    input.check_length("input", output.len())?;
    let bytes = output.len();
    ensure!(
        rows.saturating_mul(columns).saturating_mul(element_size) == bytes,
        "output has {bytes} bytes, which is not {rows} by {columns} elements of {element_size}"
    );
    if rows > 1 && columns > 1 {
        return apart(input, output, bytes, |input, output| {
            kernel::transpose(Shape::dense(rows, columns), element_size, input, output, Threads::Pool)
        });
    }
    if let Operand::Slice(input) = input {
        output.copy_from_slice(input);
    }
    Ok(())
}

#[inline(always)]
pub(crate) fn check_element_size(size: usize) -> Result {
    ensure!(matches!(size, 1 | 2 | 4 | 8), "element_size is {}; it must be 1, 2, 4 or 8", { size });
    Ok(())
}
