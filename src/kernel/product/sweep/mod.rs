//! The tile loop turned inside out, for AVX2: a piece of the right operand stays in registers while all the left rows pass
//! it, and the sums are in the cache. Each piece is thus read and converted once, with no packed copy.

mod matrix;
#[cfg(target_arch = "x86_64")]
pub mod panel;

pub(super) use matrix::sweep;
pub use matrix::{DEPTH_UNIT, MOST_ROWS, Sweep, SweepOperands};

use super::Operands;
use crate::isa::Vector;
use crate::isa::mac::{Groups, Mac};

/// Whether sweeping packed panels pays. With fewer rows or steps, a tile's sums that stay in registers count for more.
#[inline]
pub fn panels_pay(rows: usize, steps: usize) -> bool {
    rows >= 3 && steps >= 16
}

/// Does the work of a kernel's tiles for packed panels and returns true, unless the operands do not suit it.
///
/// # Safety
/// As for [`Tiles::run`](super::Tiles::run).
pub type PanelSweep = unsafe fn(&Operands) -> bool;

/// Left rows, and their sums. The strides are in bytes.
#[derive(Clone, Copy)]
pub struct Passing {
    pub count: usize,
    pub left: *const u8,
    pub left_stride: usize,
    pub sums: *mut u8,
    pub sums_stride: usize,
}

impl Passing {
    /// Adds the products with a piece, which has two vectors from `column` for each step from `first_group`.
    ///
    /// # Safety
    /// The CPU must have the instruction, those groups of the rows must be readable, and their sums writable.
    #[inline(always)]
    unsafe fn add<M: Mac>(&self, simd: M::Simd, piece: &[[Groups<M::Simd>; 2]], first_group: usize, column: usize) {
        let (mut left, mut place) = (self.left.wrapping_add(4 * first_group), self.sums.wrapping_add(4 * column));
        for _ in 0..self.count {
            // SAFETY: the caller's promise.
            unsafe {
                let places = [place.cast(), place.add(4 * Groups::<M::Simd>::LANES).cast()];
                let mut sums = [Vector::read(simd, places[0]), Vector::read(simd, places[1])];
                for (step, right) in piece.iter().enumerate() {
                    let left = M::read_left(simd, left.add(4 * step));
                    sums = [M::accumulate(sums[0], left, right[0]), M::accumulate(sums[1], left, right[1])];
                }
                sums[0].write(places[0]);
                sums[1].write(places[1]);
            }
            (left, place) = (left.wrapping_add(self.left_stride), place.wrapping_add(self.sums_stride));
        }
    }
}
