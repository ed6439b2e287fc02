//! Packs signed bytes into panels of a stored format, and sums their columns on the way.
//!
//! Unlike the packers of a product, these fill up with zeros whatever the instruction set. A second pass for the sums
//! would take half as long again.

use super::{Panels, interleave_rows};
use crate::isa::mac::Groups;
use crate::isa::{Simd, Vector, with_simd};
use crate::kernel::transpose::transpose_square;

/// Rows of the source that are read side by side.
const ROWS_AT_ONCE: usize = 32;

/// A part of a matrix of signed bytes.
#[derive(Clone, Copy)]
pub struct Bytes {
    pub corner: *const u8,
    /// From one contiguous line to the next.
    pub stride: usize,
    /// Whether those lines are columns.
    pub transposed: bool,
    pub depth: usize,
    pub columns: usize,
}

/// Writes all of `target`, with zeros past the source's depth and columns, and adds the sum of each column to `sums`.
///
/// # Safety
/// The source must be readable, and `target` writable for its steps. That has a multiple of 16 columns, in one panel or in
/// panels of 64.
pub unsafe fn pack_summed(source: Bytes, target: Panels, sums: &mut [i32]) {
    let sums = &mut sums[..target.columns];
    // SAFETY: the caller's promise.
    unsafe {
        if source.transposed {
            with_simd!(|simd| from_columns(simd, source, target, sums))
        } else {
            with_simd!(|simd| from_rows(simd, source, target, sums))
        }
    }
}

/// `pairs` has two sums for each column, which hold no more than 128 steps.
#[inline(always)]
fn add_step<S: Simd>(pairs: Vector<S, i16>, groups: Groups<S>) -> Vector<S, i16> {
    pairs + Vector::<S, u8>::splat(pairs.simd(), 1).dot_byte_pairs(groups.cast())
}

#[inline(always)]
fn add_pairs<S: Simd>(pairs: Vector<S, i16>, sums: &mut [i32]) {
    let (simd, sums) = (pairs.simd(), &mut sums[..Groups::<S>::LANES]);
    (Vector::load(simd, sums) + pairs.dot_pairs(Vector::splat(simd, 1))).store(sums);
}

#[inline(always)]
unsafe fn from_columns<S: Simd>(simd: S, source: Bytes, target: Panels, sums: &mut [i32]) {
    let (Bytes { corner, stride, depth, columns, .. }, lanes) = (source, Groups::<S>::LANES);
    for column in (0..target.columns).step_by(lanes) {
        for position in (0..depth).step_by(S::BYTES) {
            let first = corner.wrapping_add(column.wrapping_mul(stride)).wrapping_add(position);
            let (top, mut pairs) = (target.after_steps(position / 4).column(column).cast_mut(), Vector::zero(simd));
            macro_rules! square {
                ($columns:expr, $depth:expr) => {
                    transpose_square(
                        simd,
                        #[inline(always)]
                        |index| match index < $columns {
                            // SAFETY: the source has this column, and so much depth is left.
                            true => unsafe { Vector::read_first(simd, first.add(index * stride), $depth) }.cast(),
                            false => Groups::zero(simd),
                        },
                        #[inline(always)]
                        |step, groups| {
                            if 4 * step < $depth {
                                // SAFETY: the target has this step.
                                unsafe { groups.write(top.add(step * target.step).cast()) };
                                pairs = add_step(pairs, groups);
                            }
                        },
                    )
                };
            }
            if column + lanes <= columns && position + S::BYTES <= depth {
                square!(lanes, S::BYTES);
            } else {
                square!(columns.saturating_sub(column), depth - position);
            }
            add_pairs(pairs, &mut sums[column..]);
        }
    }
}

#[inline(always)]
unsafe fn from_rows<S: Simd>(simd: S, source: Bytes, target: Panels, sums: &mut [i32]) {
    let (Bytes { corner, stride, depth, columns, .. }, lanes) = (source, Groups::<S>::LANES);
    for position in (0..depth).step_by(ROWS_AT_ONCE) {
        for column in (0..target.columns).step_by(S::BYTES) {
            let first = corner.wrapping_add(position * stride + column);
            let (top, mut pairs) =
                (target.after_steps(position / 4).column(column).cast_mut(), [Vector::zero(simd); 4]);
            macro_rules! steps {
                ($depth:expr, $columns:expr, $padded_columns:expr) => {
                    for step in 0..$depth.div_ceil(4) {
                        let mut rows = [Groups::zero(simd); 4];
                        for index in 0..4 {
                            let row = 4 * step + index;
                            if row < $depth {
                                let start = first.wrapping_add(row * stride);
                                // SAFETY: the source has this row, and so many columns are left.
                                rows[index] = unsafe { Vector::read_first(simd, start, $columns) }.cast();
                            }
                        }
                        let vectors = interleave_rows(rows, 4);
                        for index in 0..4 {
                            if index * lanes < $padded_columns {
                                // SAFETY: the target has these columns, and in one panel.
                                unsafe { vectors[index].write(top.add(step * target.step + index * S::BYTES).cast()) };
                                pairs[index] = add_step(pairs[index], vectors[index]);
                            }
                        }
                    }
                    for index in 0..4 {
                        if index * lanes < $padded_columns {
                            add_pairs(pairs[index], &mut sums[column + index * lanes..]);
                        }
                    }
                };
            }
            if column + S::BYTES <= columns && position + ROWS_AT_ONCE <= depth {
                steps!(ROWS_AT_ONCE, S::BYTES, S::BYTES);
            } else {
                steps!(ROWS_AT_ONCE.min(depth - position), columns.saturating_sub(column), target.columns - column);
            }
        }
    }
}
