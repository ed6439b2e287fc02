//! What is computed over a window.

use super::direct::{GROUP, Windows};
use super::source::Source;
use super::taps::{Order, Taps};
use crate::isa::{Lane, Simd};

pub type Element<F> = <<F as Fold>::Source as Source>::Element;
pub type Cell<F> = <<F as Fold>::Source as Source>::Cell;

pub trait Fold: Sync {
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

    /// Whether planes differ in anything but their input. If not, a vector may span several.
    fn varies_by_channel(&self) -> bool {
        false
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
