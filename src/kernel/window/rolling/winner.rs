//! Rolls a [`Winner`]: the first largest cell of each row meets the first largest of the rows above.

use super::Job;
use super::spread::{gathered, spread_masks, spread_row};
use super::strip::{Roll, roll_strips};
use crate::isa::{Simd, Vector, with_simd};
use crate::kernel::window::extreme::{Leader, Winner};
use crate::kernel::window::source::{FloatOrder, Source};

pub fn winner_roller<'a, const K: usize, const STRIDE: usize>(winner: &Winner<'a>, job: &mut Job<Winner<'a>>) {
    with_simd!(|simd| roll_strips::<_, _, _, K, STRIDE>(simd, Winner(winner.0), job))
}

impl<S: Simd, const K: usize, const STRIDE: usize> Roll<S, K, STRIDE> for Winner<'_> {
    type Element = f32;
    type Output = i32;
    const LANES: usize = Vector::<S, f32>::LANES;
    type Strip = [Vector<S, f32>; K];
    /// The width of the input.
    type Plane = i32;
    type Row = Leader<S>;
    type Partial = Leader<S>;

    #[inline(always)]
    fn padding(&self, simd: S) -> Vector<S, f32> {
        Leader::none(simd).cell
    }

    #[inline(always)]
    fn strip(&self, simd: S, first: isize, width: usize) -> Self::Strip {
        spread_masks::<S, f32, K, STRIDE>(simd, first, width)
    }

    #[inline(always)]
    fn plane(&self, simd: S, _: usize) -> (i32, Leader<S>) {
        (self.0.width.input as i32, Leader::none(simd))
    }

    #[inline(always)]
    unsafe fn read(&self, simd: S, masks: &Self::Strip, source: *const f32) -> Leader<S> {
        // SAFETY: the caller's promise.
        let (cells, mut leader) = (unsafe { spread_row::<S, f32, K, STRIDE>(simd, source) }, Leader::none(simd));
        for column in 0..K {
            let cell = FloatOrder::<false>::losing_outside(cells[column], masks[column]);
            leader = leader.against(cell, Vector::splat(simd, column as i32));
        }
        leader
    }

    #[inline(always)]
    fn take(width: &i32, kernel_row: usize, above: Leader<S>, row: Leader<S>) -> Leader<S> {
        let distance = row.distance + Vector::splat(row.cell.simd(), kernel_row as i32 * width);
        if kernel_row == 0 { row } else { above.against(row.cell, distance) }
    }

    #[inline(always)]
    fn finish(_: &i32, leader: Leader<S>) -> Vector<S, i32> {
        gathered::<S, i32, STRIDE>(leader.distance)
    }
}
