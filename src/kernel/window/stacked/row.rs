//! Folds a row of windows in a stack.

use super::folds::Stackable;
use crate::isa::{Lane, Simd, Vector};
use crate::kernel::unrolling::unrolled;
use crate::kernel::window::staged::Tap;

/// How the taps of a window are walked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Walk {
    /// One by one, from their lists.
    Listed,
    /// A kernel row of 5 or 7 adjacent taps at a time, at stride 1 or 2. It loads each cell once for all its windows.
    Sliding { kernel: usize, stride: usize, alternates: bool },
}

/// The most windows whose sums fit the registers in a sliding walk.
pub const fn most_sliding(registers: usize) -> usize {
    registers / 4
}

/// The windows of one row of output. What runs over its end lands on the next.
pub struct Row<'a, A> {
    /// For a sliding walk, the first list has the first tap of each kernel row.
    pub lists: [&'a [Tap]; 2],
    pub walk: Walk,
    /// Bytes from one phase of the stride to the next.
    pub phase_bytes: usize,
    pub cells: *const A,
    pub weights: *const A,
    pub results: *mut A,
    pub columns: usize,
}

impl<A: Lane> Row<'_, A> {
    /// # Safety
    /// Rounded up to `N` windows, the cells of each tap are readable and the results writable. Each tap has a weight.
    #[inline(always)]
    pub unsafe fn fold<S: Simd, F: Stackable<Accumulator = A>, const N: usize>(&self, simd: S, fold: &F) {
        macro_rules! each_block {
            (|$cells:ident| $results:expr) => {
                for first in (0..self.columns).step_by(N) {
                    let $cells = self.cells.wrapping_byte_add(first * S::BYTES);
                    // SAFETY: the caller's promise.
                    unsafe {
                        let results: [_; N] = $results;
                        for window in 0..N {
                            results[window].write(self.results.byte_add((first + window) * S::BYTES));
                        }
                    }
                }
            };
        }
        macro_rules! slide {
            ($shape:expr, $(($kernel:literal, $stride:literal)),*) => {
                match $shape {
                    $(($kernel, $stride, false) => each_block!(|cells| self.slide::<S, F, N, $kernel, $stride, 1>(simd, fold, cells)),
                    ($kernel, $stride, true) => each_block!(|cells| self.slide::<S, F, N, $kernel, $stride, 2>(simd, fold, cells)),)*
                    _ => unreachable!("the plan slides no other window"),
                }
            };
        }
        match self.walk {
            Walk::Sliding { kernel, stride, alternates } if const { F::SLIDES && N <= most_sliding(S::REGISTERS) } => {
                slide!((kernel, stride, alternates), (5, 1), (5, 2), (7, 1), (7, 2));
            }
            Walk::Sliding { .. } => unreachable!("the plan slides only what fits the registers"),
            Walk::Listed => each_block!(|cells| {
                let mut results = self.fold_list::<S, F, N>(simd, fold, self.lists[0], cells);
                if F::ALTERNATES {
                    let others = self.fold_list::<S, F, N>(simd, fold, self.lists[1], cells);
                    for window in 0..N {
                        results[window] = results[window] + others[window];
                    }
                }
                results
            }),
        }
    }

    /// The taps take turns among `SUMS` running sums.
    ///
    /// # Safety
    /// As for [`Self::fold`].
    #[inline(always)]
    unsafe fn slide<
        S: Simd,
        F: Stackable<Accumulator = A>,
        const N: usize,
        const K: usize,
        const STRIDE: usize,
        const SUMS: usize,
    >(
        &self,
        simd: S,
        fold: &F,
        cells: *const A,
    ) -> [Vector<S, A>; N] {
        let mut sums = [[fold.start(simd); N]; SUMS];
        for first in self.lists[0] {
            let (cells, mut weights) = (cells.wrapping_byte_add(first.offset as usize), [Vector::zero(simd); K]);
            // SAFETY: the caller's promise.
            unsafe {
                for tap in 0..K {
                    weights[tap] = Vector::read(simd, self.weights.byte_add(first.weight as usize + tap * S::BYTES));
                }
                unrolled!(position < N + (K - 1) / STRIDE => for phase in 0..STRIDE {
                    let cell = Vector::read(simd, cells.byte_add(phase * self.phase_bytes + position * S::BYTES));
                    for step in 0..(K - phase).div_ceil(STRIDE) {
                        let tap = step * STRIDE + phase;
                        if let Some(sum) = sums[tap % SUMS].get_mut(position.wrapping_sub(step)) {
                            *sum = F::take(*sum, cell, weights[tap]);
                        }
                    }
                });
            }
            // `K` is odd, so the next row begins with the other sum. Which was first makes no difference to the total.
            (sums[0], sums[SUMS - 1]) = (sums[SUMS - 1], sums[0]);
        }
        let mut results = [Vector::zero(simd); N];
        for window in 0..N {
            let (first, last) = (F::result(sums[0][window]), F::result(sums[SUMS - 1][window]));
            results[window] = if SUMS == 1 { first } else { first + last };
        }
        results
    }

    /// # Safety
    /// As for [`Self::fold`].
    #[inline(always)]
    unsafe fn fold_list<S: Simd, F: Stackable<Accumulator = A>, const N: usize>(
        &self,
        simd: S,
        fold: &F,
        taps: &[Tap],
        cells: *const A,
    ) -> [Vector<S, A>; N] {
        let mut partials = [fold.start(simd); N];
        for tap in taps {
            let cells = cells.wrapping_byte_add(tap.offset as usize);
            // SAFETY: the caller's promise.
            unsafe {
                let weight = Vector::read(simd, self.weights.byte_add(tap.weight as usize));
                for window in 0..N {
                    partials[window] =
                        F::take(partials[window], Vector::read(simd, cells.byte_add(window * S::BYTES)), weight);
                }
            }
        }
        let mut results = [Vector::zero(simd); N];
        for window in 0..N {
            results[window] = F::result(partials[window]);
        }
        results
    }
}
