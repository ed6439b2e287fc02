//! Rolls a [`Largest`]: each row is reduced across once, whichever windows it belongs to.

use super::Roller;
use super::spread::{gathered, spread_lanes, spread_masks, spread_row};
use super::strip::{Roll, roll_strips};
use crate::isa::{Lane, Simd, Vector, with_simd};
use crate::kernel::window::extreme::Largest;
use crate::kernel::window::source::Source;

pub fn largest_roller<T: Lane, R: Source<Element = T, Cell = T>, const K: usize, const STRIDE: usize>()
-> Roller<Largest<R>> {
    |largest, job| with_simd!(|simd| roll_strips::<_, _, _, K, STRIDE>(simd, Largest(largest.0), job))
}

impl<S: Simd, T: Lane, R: Source<Element = T, Cell = T>, const K: usize, const STRIDE: usize> Roll<S, K, STRIDE>
    for Largest<R>
{
    type Element = T;
    type Output = T;
    const LANES: usize = spread_lanes::<S, T>(STRIDE);
    type Strip = [Vector<S, T>; K];
    type Plane = R;
    type Row = Vector<S, T>;
    type Partial = Vector<S, T>;

    #[inline(always)]
    fn padding(&self, simd: S) -> Vector<S, T> {
        self.0.cells(Vector::splat(simd, self.0.padding()))
    }

    #[inline(always)]
    fn strip(&self, simd: S, first: isize, width: usize) -> Self::Strip {
        spread_masks::<S, T, K, STRIDE>(simd, first, width)
    }

    #[inline(always)]
    fn plane(&self, simd: S, _: usize) -> (R, Self::Partial) {
        (self.0, Vector::splat(simd, self.0.padding()))
    }

    #[inline(always)]
    unsafe fn read(&self, simd: S, masks: &Self::Strip, source: *const T) -> Self::Row {
        // SAFETY: the caller's promise.
        let elements = unsafe { spread_row::<S, T, K, STRIDE>(simd, source) };
        let mut largest = Vector::splat(simd, self.0.padding());
        for column in 0..K {
            largest = R::losing_outside(self.0.cells(elements[column]), masks[column]).max(largest);
        }
        largest
    }

    #[inline(always)]
    fn take(_: &R, kernel_row: usize, largest: Self::Partial, row: Self::Row) -> Self::Partial {
        if kernel_row == 0 { row } else { row.max(largest) }
    }

    #[inline(always)]
    fn finish(source: &R, largest: Self::Partial) -> Vector<S, T> {
        gathered::<S, T, STRIDE>(source.cells(largest))
    }
}
