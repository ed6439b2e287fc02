//! The tile loop for panels of nibbles.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::{RUN, Totals, begin_run, end_run, nibbles};
use crate::isa::mac::{Groups, Mac};
use crate::isa::{Simd, Vector, opaque, prefetch};
use crate::kernel::product::feed::{Feed, Plain, Streamed};
use crate::kernel::product::tile::{MAX_WIDTH, Tile, widest};
use crate::kernel::product::{Operands, Tiles};

/// What comes before each group of a left row.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct GroupHeader {
    pub scale: f32,
    /// Minus the sum of the group's bytes; it must fit 16 bits.
    pub negated_sum: i32,
}

// SAFETY: two plain fields with no padding.
unsafe impl Zeroable for GroupHeader {}
// SAFETY: as above.
unsafe impl Pod for GroupHeader {}

const ZERO_POINT_BITS: u32 = 0xF;

/// The lane that comes before each group of a column. The zero point replaces the last four bits of the rounded scale,
/// so that it costs no memory traffic; a scale that was a 16-bit float loses nothing.
pub fn scale_with_zero_point(scale: f32, zero_point: u8) -> u32 {
    let rounded = f32::from_bits(scale.to_bits().wrapping_add(8) & !ZERO_POINT_BITS);
    let scale = if rounded.is_finite() { rounded } else { scale };
    scale.to_bits() & !ZERO_POINT_BITS | u32::from(zero_point) & ZERO_POINT_BITS
}

pub(super) const fn tiles<M: Mac, const GROUPED: bool>() -> Tiles {
    let sizes = [
        widths::<M, GROUPED, 1>(),
        widths::<M, GROUPED, 2>(),
        widths::<M, GROUPED, 3>(),
        widths::<M, GROUPED, 4>(),
        widths::<M, GROUPED, 5>(),
        widths::<M, GROUPED, 6>(),
    ];
    Tiles::from_sizes(Groups::<M::Simd>::LANES, sizes)
}

/// Weights are wide, so the few columns that are left over go one vector at a time.
const fn widths<M: Mac, const GROUPED: bool, const ROWS: usize>() -> [Option<Tile>; MAX_WIDTH] {
    let narrow: Option<Tile> = Some(sweep::<M, GROUPED, ROWS, 1>);
    if widest::<M>(ROWS) == 4 {
        [narrow, narrow, narrow, Some(sweep::<M, GROUPED, ROWS, 4>)]
    } else {
        [narrow, Some(sweep::<M, GROUPED, ROWS, 2>), None, None]
    }
}

unsafe fn sweep<M: Mac, const GROUPED: bool, const ROWS: usize, const WIDTH: usize>(
    operands: &mut Operands,
    columns: Range<usize>,
) {
    // SAFETY: the promises made to `Tiles::run`.
    unsafe {
        M::enable(
            #[inline(always)]
            move || {
                for column in columns.step_by(WIDTH * Groups::<M::Simd>::LANES) {
                    tile::<M, GROUPED, ROWS, WIDTH>(M::Simd::assume(), operands, column);
                }
            },
        )
    }
}

/// The integers of one segment stay in registers, and are then added to the sums in memory.
#[inline(always)]
unsafe fn tile<M: Mac, const GROUPED: bool, const ROWS: usize, const WIDTH: usize>(
    simd: M::Simd,
    operands: &mut Operands,
    column: usize,
) {
    // SAFETY: the promises made to `Tiles::run`; `rows` has `ROWS` entries, since that chose this tile.
    unsafe {
        let Operands { steps, sums_stride, mut ahead, ahead_step, .. } = *operands;
        let group_stride = if GROUPED { 4 } else { operands.group_stride };
        let (rows, panels) = (operands.rows.as_ptr().cast::<[*const u8; ROWS]>().read(), *operands.right);
        let (corner, bytes) = (operands.sums.add(4 * column), M::Simd::BYTES);
        let place = |row: usize, vector: usize| corner.add(row * sums_stride + vector * bytes);
        let zeros: [[Totals<M>; WIDTH]; ROWS] = [[Vector::zero(simd); WIDTH]; ROWS];
        if !operands.resume {
            for row in 0..ROWS {
                for vector in 0..WIDTH {
                    zeros[row][vector].write(place(row, vector).cast());
                }
            }
        }

        let mut right = panels.column(column);
        for &segment in operands.segments {
            let (mut totals, mut offset, scales) = (zeros, segment, right);
            let header = |row: usize| rows[row].add(segment).cast::<GroupHeader>();
            if GROUPED {
                let words = Streamed::read::<_, WIDTH>(simd, scales, &panels, 0);
                for row in 0..ROWS {
                    let negated_sum = Vector::splat(simd, (*header(row)).negated_sum).cast();
                    for vector in 0..WIDTH {
                        let zero_points = words[vector] & Vector::splat(simd, ZERO_POINT_BITS);
                        totals[row][vector] = zero_points.cast::<i16>().dot_pairs(negated_sum);
                    }
                }
                (right, offset) = (right.add(panels.step), offset + size_of::<GroupHeader>());
            }

            for _ in 0..steps / (RUN / 4) {
                let mut sums = [[Vector::zero(simd); WIDTH]; ROWS];
                for row in 0..ROWS {
                    for vector in 0..WIDTH {
                        sums[row][vector] = begin_run::<M>(totals[row][vector]);
                    }
                }
                for _ in 0..RUN / 8 {
                    macro_rules! step {
                        ($feed:ty, $high:literal) => {
                            let packed = <$feed>::read::<_, WIDTH>(simd, right, &panels, 0);
                            for row in 0..ROWS {
                                let left = M::read_left(simd, rows[row].wrapping_add(offset));
                                for vector in 0..WIDTH {
                                    let weights = nibbles(packed[vector], $high);
                                    sums[row][vector] = M::accumulate(sums[row][vector], left, weights);
                                }
                            }
                            prefetch(ahead);
                            (offset, ahead) = (opaque(offset + group_stride), ahead.wrapping_add(ahead_step));
                        };
                    }
                    step!(Streamed, false);
                    // A large tile has no registers to keep the line in.
                    if (ROWS + 2) * WIDTH + 2 > M::Simd::REGISTERS {
                        right = right.map_addr(opaque);
                    }
                    step!(Plain, true);
                    right = right.wrapping_add(panels.step);
                }
                for row in 0..ROWS {
                    for vector in 0..WIDTH {
                        totals[row][vector] = end_run::<M>(totals[row][vector], sums[row][vector]);
                    }
                }
            }

            if GROUPED {
                let mut column_scales = [Vector::zero(simd); WIDTH];
                for vector in 0..WIDTH {
                    let words = Groups::read(simd, scales.add(vector * bytes).cast());
                    column_scales[vector] = (words & Vector::splat(simd, !ZERO_POINT_BITS)).cast::<f32>();
                }
                for row in 0..ROWS {
                    let row_scale = Vector::splat(simd, (*header(row)).scale);
                    for vector in 0..WIDTH {
                        let (place, scale) = (place(row, vector).cast(), row_scale * column_scales[vector]);
                        totals[row][vector].to_f32().mul_add(scale, Vector::read(simd, place)).write(place);
                    }
                }
            } else {
                for row in 0..ROWS {
                    for vector in 0..WIDTH {
                        let place = place(row, vector).cast();
                        (Vector::read(simd, place) + (totals[row][vector] << 4)).write(place);
                    }
                }
            }
        }
        operands.ahead = ahead;
    }
}
