//! Two steps of a tile at once, for instructions that multiply two rows by two columns.
//!
//! The operands lie in memory as for every other instruction, and are zipped in registers.

use super::tile::Sums;
use crate::isa::mac::{Groups, Mac};
use crate::isa::{Simd, Vector};

/// Fewer steps would not repay the regrouping of the sums.
pub const FEWEST_STEPS: usize = 8;

/// Turns the sums of each pair of rows into 2 x 2 squares, or back. An odd row stays as it is.
#[inline(always)]
pub fn regroup<M: Mac, const ROWS: usize, const WIDTH: usize>(sums: &mut Sums<M, ROWS, WIDTH>) {
    for pair in 0..ROWS / 2 {
        for vector in 0..WIDTH {
            let (upper, lower) = (sums[2 * pair][vector].cast::<u64>(), sums[2 * pair + 1][vector].cast());
            sums[2 * pair][vector] = upper.zip_low(lower).cast();
            sums[2 * pair + 1][vector] = upper.zip_high(lower).cast();
        }
    }
}

/// Adds the products of two steps to regrouped sums.
///
/// # Safety
/// The CPU must have the instruction. Each row must be readable for two groups at `offset`, and each step of `right`
/// for `WIDTH` vectors.
#[inline(always)]
pub unsafe fn add_two_steps<M: Mac, const ROWS: usize, const WIDTH: usize>(
    simd: M::Simd,
    sums: &mut Sums<M, ROWS, WIDTH>,
    rows: &[*const u8; ROWS],
    offset: usize,
    right: [*const u8; 2],
) {
    const { assert!(!M::HAS_SQUARES || M::Simd::BYTES == 16) };
    // SAFETY: the caller's promise.
    unsafe {
        let mut left = [Groups::zero(simd); ROWS];
        for pair in 0..ROWS / 2 {
            let upper = Groups::read_for::<u64>(simd, rows[2 * pair].wrapping_add(offset).cast());
            let lower = Groups::read_for::<u64>(simd, rows[2 * pair + 1].wrapping_add(offset).cast());
            left[pair] = upper.join_lower_halves(lower);
        }
        // One vector at a time, because the sums leave no room for more.
        for vector in 0..WIDTH {
            let first = Groups::read(simd, right[0].add(vector * M::Simd::BYTES).cast());
            let second = Vector::read(simd, right[1].add(vector * M::Simd::BYTES).cast());
            if ROWS % 2 == 1 {
                let (sum, row) = (&mut sums[ROWS - 1][vector], rows[ROWS - 1].wrapping_add(offset));
                *sum = M::accumulate(*sum, M::read_left(simd, row), first);
                *sum = M::accumulate(*sum, M::read_left(simd, row.add(4)), second);
            }
            let columns = [first.zip_low(second), first.zip_high(second)];
            for row in 0..ROWS & !1 {
                sums[row][vector] = M::accumulate_square(sums[row][vector], left[row / 2], columns[row % 2]);
            }
        }
    }
}
