//! The tiles for panels of nibbles with no scales.

use std::mem;
use std::ops::Range;

use super::run::{RUN, RUN_LINES, Totals, add_run};
use crate::isa::mac::{Groups, Mac};
use crate::isa::{Simd, Vector, opaque, prefetch};
use crate::kernel::product::tile::{MAX_WIDTH, Tile, widest};
use crate::kernel::product::{Operands, Tiles};

pub(super) const fn tiles<M: Mac>() -> Tiles {
    let sizes =
        [widths::<M, 1>(), widths::<M, 2>(), widths::<M, 3>(), widths::<M, 4>(), widths::<M, 5>(), widths::<M, 6>()];
    Tiles::from_sizes(Groups::<M::Simd>::LANES, sizes)
}

/// Weights are wide, so the few columns that are left over go one vector at a time.
const fn widths<M: Mac, const ROWS: usize>() -> [Option<Tile>; MAX_WIDTH] {
    let narrow: Option<Tile> = Some(sweep::<M, ROWS, 1>);
    if widest::<M>(ROWS) == 4 {
        [narrow, narrow, narrow, Some(sweep::<M, ROWS, 4>)]
    } else {
        [narrow, Some(sweep::<M, ROWS, 2>), None, None]
    }
}

unsafe fn sweep<M: Mac, const ROWS: usize, const WIDTH: usize>(operands: &mut Operands, columns: Range<usize>) {
    assert!(operands.segments == [0], "nibbles take rows in one piece");
    // SAFETY: the promises made to `Tiles::run`.
    unsafe {
        M::enable(
            #[inline(always)]
            move || {
                for column in columns.step_by(WIDTH * Groups::<M::Simd>::LANES) {
                    tile::<M, ROWS, WIDTH>(M::Simd::assume(), operands, column);
                }
            },
        )
    }
}

#[inline(always)]
unsafe fn tile<M: Mac, const ROWS: usize, const WIDTH: usize>(simd: M::Simd, operands: &mut Operands, column: usize) {
    // SAFETY: the promises made to `Tiles::run`; `rows` has `ROWS` entries, since that chose this tile.
    unsafe {
        let Operands { steps, group_stride, sums_stride, mut ahead, ahead_step, resume, .. } = *operands;
        let (rows, line_bytes) = (operands.rows.as_ptr().cast::<[*const u8; ROWS]>().read(), operands.right.step);
        let mut totals: [[Totals<M>; WIDTH]; ROWS] = [[Vector::zero(simd); WIDTH]; ROWS];
        let (mut right, mut offset) = (operands.right.column(column), 0);
        for _ in 0..4 * steps / RUN {
            let next_offset = || {
                let following = opaque(offset + group_stride);
                mem::replace(&mut offset, following)
            };
            add_run::<M, ROWS, WIDTH>(&mut totals, rows, next_offset, (right, line_bytes), || {
                prefetch(ahead);
                prefetch(ahead.wrapping_add(ahead_step));
                ahead = ahead.wrapping_add(2 * ahead_step);
            });
            right = right.wrapping_add(RUN_LINES * line_bytes);
        }
        operands.ahead = ahead;

        let corner = operands.sums.add(4 * column);
        for row in 0..ROWS {
            for vector in 0..WIDTH {
                let place = corner.add(row * sums_stride + vector * M::Simd::BYTES).cast();
                let old = if resume { Vector::read(simd, place) } else { Vector::zero(simd) };
                (old + (totals[row][vector] << 4)).write(place);
            }
        }
    }
}
