//! Dot products with the depth in the lanes, for the few columns that would leave most of a tile's lanes idle.
//!
//! They add in another order than tiles do, so they serve only integers.

use super::{MAX_ROWS, Panels};
use crate::isa::mac::{Groups, Mac};
use crate::isa::{Simd, Vector};

/// What [`Dots`] works on.
pub struct DotOperands<'a> {
    /// The start of each row of the left operand, whose groups lie side by side.
    pub rows: &'a [*const u8],
    pub steps: usize,
    /// As [`straighten_columns`] leaves them.
    pub columns: &'a [u32],
    /// The sum of the first row and column.
    pub sums: *mut i32,
    /// Bytes from one row of sums to the next.
    pub sums_stride: usize,
    /// Added to each sum of a row.
    pub row_terms: Option<&'a [i32]>,
    /// Add to the sums that are there.
    pub resume: bool,
}

/// # Safety
/// The CPU must have the instruction, and each row must be readable for the steps, and the sums must be writable.
pub type Dots = unsafe fn(&mut DotOperands);

/// The groups in a straightened column: whole vectors.
pub const fn column_length(steps: usize) -> usize {
    steps.next_multiple_of(16)
}

/// Copies the columns of `panels` from `first` on, one after another, each filled up with zeros.
///
/// # Safety
/// The panels must be readable for the steps, and hold 32-bit groups.
pub unsafe fn straighten_columns(panels: &Panels, first: usize, steps: usize, target: &mut [u32]) {
    let target = &mut target[..(panels.columns - first) * column_length(steps)];
    for (column, groups) in (first..).zip(target.chunks_exact_mut(column_length(steps))) {
        let (start, (groups, rest)) = (panels.column(column), groups.split_at_mut(steps));
        for (step, group) in groups.iter_mut().enumerate() {
            // SAFETY: the caller's promise.
            *group = unsafe { start.add(step * panels.step).cast::<u32>().read_unaligned() };
        }
        rest.fill(0);
    }
}

pub(super) unsafe fn dots<M: Mac<Sum = i32>>(operands: &mut DotOperands) {
    // SAFETY: the promises of `Dots`.
    unsafe {
        M::enable(
            #[inline(always)]
            move || {
                let (simd, length) = (M::Simd::assume(), column_length(operands.steps));
                for row in (0..operands.rows.len()).step_by(MAX_ROWS) {
                    let (mut column, mut rest) = (0, operands.columns);
                    while let Some(pair) = rest.split_off(..2 * length) {
                        block::<M, 2>(simd, operands, row, column, pair);
                        column += 2;
                    }
                    if !rest.is_empty() {
                        block::<M, 1>(simd, operands, row, column, rest);
                    }
                }
            },
        )
    }
}

#[inline(always)]
unsafe fn block<M: Mac<Sum = i32>, const COLUMNS: usize>(
    simd: M::Simd,
    operands: &mut DotOperands,
    first_row: usize,
    first_column: usize,
    columns: &[u32],
) {
    let (lanes, steps, length) = (Groups::<M::Simd>::LANES, operands.steps, columns.len() / COLUMNS);
    let last_row = operands.rows.len() - 1;
    let rows: [_; MAX_ROWS] = std::array::from_fn(|row| operands.rows[last_row.min(first_row + row)].cast::<u32>());
    let mut sums = [[Vector::zero(simd); COLUMNS]; MAX_ROWS];
    macro_rules! add {
        ($step:expr, $count:expr) => {
            for row in 0..MAX_ROWS {
                // SAFETY: the row has `$count` steps from here, and the columns a whole vector.
                unsafe {
                    let left = Vector::read_first(simd, rows[row].add($step), $count);
                    for column in 0..COLUMNS {
                        let right = Vector::read(simd, columns.as_ptr().add(column * length + $step));
                        sums[row][column] = M::accumulate(sums[row][column], left, right);
                    }
                }
            }
        };
    }
    for vector in 0..steps / lanes {
        add!(vector * lanes, lanes);
    }
    if !steps.is_multiple_of(lanes) {
        add!(steps - steps % lanes, steps % lanes);
    }
    for row in 0..MAX_ROWS {
        if first_row + row <= last_row {
            let term = operands.row_terms.map_or(0, |terms| terms[first_row + row]);
            for column in 0..COLUMNS {
                // SAFETY: it is one of the sums.
                unsafe {
                    let target =
                        operands.sums.byte_add((first_row + row) * operands.sums_stride).add(first_column + column);
                    let old = if operands.resume { target.read() } else { 0 };
                    target.write(sums[row][column].sum().wrapping_add(term).wrapping_add(old));
                }
            }
        }
    }
}
