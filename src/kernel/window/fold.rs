//! What is computed over a window.

use std::ops::Range;

use super::Sweep;
use super::direct::{GROUP, Windows};
use super::rolling::Roller;
use super::source::Source;
use super::staged::Taps;
use crate::isa::{Lane, Simd};
use crate::shape::Axis;

pub type Element<F> = <<F as Fold>::Source as Source>::Element;
pub type Cell<F> = <<F as Fold>::Source as Source>::Cell;

/// The order in which a fold takes the taps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// Row by row.
    Rows,
    /// Row by row, with the weights taken from the far end.
    Mirrored,
    /// Row by row, in two lists: the cells with even numbers, and those with odd ones. See [`is_odd`].
    EvenAndOdd,
    /// In two lists: taps that also stand for the one staged next to them, and taps that have no such partner.
    Pairs,
}

/// Whether a tap's cell has an odd number. A window's cells are numbered row by row, holes included, once it is clipped.
#[inline(always)]
pub fn is_odd(Sweep { height, width, .. }: &Sweep, row: usize, column: usize) -> bool {
    let cells = ((width.kernel - 1) * width.dilation + 1).min(width.extended().unwrap_or(usize::MAX));
    ((row & height.dilation & cells) ^ (column & width.dilation)) & 1 == 1
}

/// The taps that fall on `cells`, of the window that begins at cell `start`.
#[inline]
pub fn taps_within(axis: &Axis, start: usize, cells: Range<usize>) -> Range<usize> {
    let taps_before = |cell: usize| match axis.dilation {
        1 => cell.saturating_sub(start).min(axis.kernel),
        _ => cell.saturating_sub(start).div_ceil(axis.dilation).min(axis.kernel),
    };
    taps_before(cells.start)..taps_before(cells.end)
}

pub trait Fold: Sized + Sync {
    type Source: Source;
    type Output: Lane;
    /// A lane of the registers that accumulate.
    type Accumulator: Lane;
    /// What stays the same throughout a plane.
    type Plane<S: Simd>: Copy;
    /// Rough cycles that [`Self::reduce`] spends on a window, and on each vector of its cells.
    const DIRECT_CYCLES: [usize; 2];

    fn source(&self) -> Self::Source;

    fn order(&self) -> Order {
        Order::Rows
    }

    /// Whether planes differ in anything but their input.
    fn varies_by_channel(&self) -> bool {
        false
    }

    /// Rough tenths of a cycle that its roller spends on an input row, on each kernel column of that, and on a tap.
    fn rolling_tenths(&self) -> [usize; 3];

    /// The loop for windows of `K` by `K` cells, if there is one.
    fn roller<const K: usize, const STRIDE: usize>(&self, _: &Sweep) -> Option<Roller<Self>> {
        None
    }

    /// `spare` has a word for each tap, and lasts until the next call.
    fn begin<S: Simd>(&self, simd: S, channel: usize, taps: Taps, spare: &mut [u32]) -> Self::Plane<S>;

    /// Folds as many consecutive windows as `N` accumulators have lanes. `N` is 4 or 8.
    ///
    /// # Safety
    /// `plane` was begun with these taps. One cell more than there are windows is readable at each tap's offset from
    /// `cells`, and `results` is writable.
    unsafe fn block<S: Simd, const N: usize>(
        &self,
        simd: S,
        plane: Self::Plane<S>,
        taps: Taps,
        cells: *const Cell<Self>,
        results: *mut Self::Output,
    );

    /// Folds one window in each of several planes, straight from the input.
    fn reduce<S: Simd>(&self, simd: S, windows: &Windows<Element<Self>>, results: &mut [Self::Output; GROUP]);
}
