//! Tiles for operands that have a scale for each *group* of the depth. The integers of a group stay in registers, and are
//! then scaled and added to f32 sums.
//!
//! Tiles are small, so that the scaling of one group overlaps with the products of the next. Each operand is one stream:
//!
//! - For each group, the left one has a [`GroupHeader`] for each row, and then for each [`RUN`] that of each row.
//! - For each group, a panel has a line of scales, and then the lines of nibbles.

use std::array;

use super::run::{RUN, RUN_LINES, Totals, add_run};
use crate::isa::mac::{Groups, Mac};
use crate::isa::{Simd, Vector, opaque, prefetch};

/// Vectors in a panel.
const WIDTH: usize = 2;
const MOST_ROWS: usize = 6;
const ZERO_POINT_BITS: u32 = 0xF;
/// That of weights which come with none.
pub const DEFAULT_ZERO_POINT: i32 = 8;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct GroupHeader {
    pub scale: f32,
    /// Minus the sum of the group's bytes, times [`DEFAULT_ZERO_POINT`] if that applies.
    pub correction: i32,
}

/// What stands for a scale if the weights have zero points. The zero point replaces the last four bits of the rounded
/// scale, so that it costs no memory traffic; a scale that was a 16-bit float loses nothing.
pub fn scale_with_zero_point(scale: f32, zero_point: u8) -> u32 {
    let rounded = f32::from_bits(scale.to_bits() + 8);
    let scale = if rounded.is_finite() { rounded } else { scale };
    scale.to_bits() & !ZERO_POINT_BITS | u32::from(zero_point) & ZERO_POINT_BITS
}

/// What a row of tiles works on.
pub struct GroupedOperands {
    pub left: *const u8,
    /// The first of `panels` that follow each other.
    pub right: *const u8,
    pub panels: usize,
    /// Both are at least 1.
    pub groups: usize,
    pub runs_in_group: usize,
    pub has_zero_points: bool,
    /// What the sums of each column start from.
    pub bias: *const f32,
    /// By panel, then by row, then by column.
    pub sums: *mut f32,
    /// Memory that will be needed later. Each line of a panel prefetches its own size here, and moves on by `ahead_step`.
    pub ahead: *const u8,
    pub ahead_step: usize,
}

type Tile = unsafe fn(&mut GroupedOperands);

pub struct GroupedTiles {
    /// Columns in a panel.
    pub width: usize,
    /// The most rows in a tile.
    pub rows: usize,
    by_rows: [Option<Tile>; MOST_ROWS],
}

impl GroupedTiles {
    pub(super) const fn of<M: Mac>() -> Self {
        const fn tile<M: Mac, const ROWS: usize>() -> Option<Tile> {
            if ROWS <= most_rows::<M>() { Some(sweep::<M, ROWS>) } else { None }
        }
        macro_rules! tiles {
            ($($rows:literal)*) => { [$(tile::<M, $rows>()),*] };
        }
        let by_rows = tiles!(1 2 3 4 5 6);
        Self { width: WIDTH * Groups::<M::Simd>::LANES, rows: most_rows::<M>(), by_rows }
    }

    /// # Safety
    /// The CPU must have the instruction, and the operands must be as described, for `1..=self.rows` rows.
    #[inline]
    pub unsafe fn run(&self, rows: usize, operands: &mut GroupedOperands) {
        // SAFETY: the caller's promise.
        unsafe { self.by_rows[rows - 1].expect("no tile of this size")(operands) }
    }
}

/// Besides the sums, a tile holds one step of the weights, their mask, one left group and the temporaries.
const fn most_rows<M: Mac>() -> usize {
    let rows = (M::Simd::REGISTERS - WIDTH - 2 - M::TEMPORARIES) / WIDTH;
    if rows < MOST_ROWS { rows } else { MOST_ROWS }
}

unsafe fn sweep<M: Mac, const ROWS: usize>(operands: &mut GroupedOperands) {
    // SAFETY: the promises made to `GroupedTiles::run`.
    unsafe {
        M::enable(
            #[inline(always)]
            move || {
                let (mut right, mut ahead) = (operands.right, operands.ahead);
                for panel in 0..operands.panels {
                    tile::<M, ROWS>(M::Simd::assume(), operands, panel, &mut right, &mut ahead);
                }
                operands.ahead = ahead;
            },
        )
    }
}

/// Leaves `right` at the next panel.
#[inline(always)]
unsafe fn tile<M: Mac, const ROWS: usize>(
    simd: M::Simd,
    operands: &GroupedOperands,
    panel: usize,
    right: &mut *const u8,
    ahead: &mut *const u8,
) {
    let GroupedOperands { mut left, groups, runs_in_group, has_zero_points, bias, ahead_step, .. } = *operands;
    let (lanes, line_bytes) = (Groups::<M::Simd>::LANES, WIDTH * M::Simd::BYTES);
    let mut look_ahead = || {
        (0..line_bytes).step_by(64).for_each(|offset| prefetch(ahead.wrapping_add(offset)));
        *ahead = ahead.wrapping_add(ahead_step);
    };
    let scale_bits = if has_zero_points { !ZERO_POINT_BITS } else { u32::MAX };
    // SAFETY: the promises made to `GroupedTiles::run`.
    unsafe {
        let mut sums = [[Vector::zero(simd); WIDTH]; ROWS];
        for vector in 0..WIDTH {
            let bias = Vector::read(simd, bias.add((panel * WIDTH + vector) * lanes));
            for row in 0..ROWS {
                sums[row][vector] = bias;
            }
        }
        for _ in 0..groups {
            let (headers, scales) = (left.cast::<GroupHeader>(), right.cast::<u32>());
            let mut totals: [[Totals<M>; WIDTH]; ROWS] = [[Vector::zero(simd); WIDTH]; ROWS];
            if has_zero_points {
                let mut zero_points = [Vector::zero(simd); WIDTH];
                for vector in 0..WIDTH {
                    let words = Groups::read(simd, scales.add(vector * lanes));
                    zero_points[vector] = (words & Vector::splat(simd, ZERO_POINT_BITS)).cast::<i16>();
                }
                for row in 0..ROWS {
                    // It fits 16 bits, and its upper half meets zeros.
                    let correction = Vector::splat(simd, (*headers.add(row)).correction).cast();
                    for vector in 0..WIDTH {
                        totals[row][vector] = zero_points[vector].dot_pairs(correction);
                    }
                }
            } else {
                for row in 0..ROWS {
                    totals[row] = [Vector::splat(simd, (*headers.add(row)).correction); WIDTH];
                }
            }
            look_ahead();
            (left, *right) = (headers.add(ROWS).cast(), right.add(line_bytes));

            let mut runs = runs_in_group;
            loop {
                let (rows, mut offset) = (array::from_fn(|row| left.add(row * RUN)), 0);
                let next_offset = || {
                    offset += 4;
                    // For Arm the compiler would merge the step into a load of one lane, which needs a vector pipe.
                    if cfg!(target_arch = "aarch64") { opaque(offset - 4) } else { offset - 4 }
                };
                add_run::<M, ROWS, WIDTH>(&mut totals, rows, next_offset, (*right, line_bytes), &mut look_ahead);
                (left, *right, runs) = (left.add(ROWS * RUN), right.add(RUN_LINES * line_bytes), runs - 1);
                if runs == 0 {
                    break;
                }
            }

            let mut column_scales = [Vector::zero(simd); WIDTH];
            for vector in 0..WIDTH {
                let words = Groups::read(simd, scales.add(vector * lanes));
                column_scales[vector] = (words & Vector::splat(simd, scale_bits)).cast::<f32>();
            }
            for row in 0..ROWS {
                let row_scale = Vector::splat(simd, (*headers.add(row)).scale);
                for vector in 0..WIDTH {
                    let scale = row_scale * column_scales[vector];
                    sums[row][vector] = totals[row][vector].to_f32().mul_add(scale, sums[row][vector]);
                }
            }
        }
        for row in 0..ROWS {
            for vector in 0..WIDTH {
                sums[row][vector].write(operands.sums.add(((panel * ROWS + row) * WIDTH + vector) * lanes));
            }
        }
    }
}
