//! One row of signed bytes by one narrow panel of signed bytes, with AVX2 alone.
//!
//! Its byte multiply saturates unless one operand is small. So each left byte is raised by 128 and split into nibbles,
//! which take the weights as they are: no more instructions than 16-bit pairs need, and nothing to widen.

use super::one_panel::STEP_UNIT;
use crate::isa::mac::{Groups, Mac, NibblePairs};
use crate::isa::native::Avx2;
use crate::isa::{Simd, Vector, opaque, prefetch};

/// The columns that are summed at a time.
pub const COLUMN_UNIT: usize = WIDTH * LANES;
const WIDTH: usize = 4;
const LANES: usize = Groups::<Avx2>::LANES;
/// Their sums fit 16 bits.
const BATCH_STEPS: usize = 2 * STEP_UNIT;
/// The steps that are split at a time.
const SLICE_STEPS: usize = 128;
/// Memory delivers one stream at three quarters of its speed, so a panel this large is read in several runs at once.
const FEWEST_BYTES_IN_RUNS: usize = 64 << 10;
/// How far ahead all the runs together are prefetched.
const AHEAD_BYTES: usize = 2 << 10;

#[derive(Clone, Copy)]
pub struct RowOperands {
    pub left: *const u8,
    pub right: *const u8,
    /// A multiple of [`STEP_UNIT`].
    pub steps: usize,
    /// One or two [`COLUMN_UNIT`]s.
    pub columns: usize,
    /// 128 times the sum of each column, at any address.
    pub column_sums: *const i32,
    pub sums: *mut i32,
}

/// The low nibbles of a slice and the high ones. Each run has an equal part.
#[repr(align(64))]
struct Nibbles([[u32; SLICE_STEPS]; 2]);

/// # Safety
/// The CPU must have AVX2, and the operands must be as described.
pub unsafe fn multiply_row(operands: RowOperands) {
    let multiply = match (operands.columns, 4 * operands.columns * operands.steps >= FEWEST_BYTES_IN_RUNS) {
        (COLUMN_UNIT, false) => in_runs::<COLUMN_UNIT, 1>,
        (COLUMN_UNIT, true) => in_runs::<COLUMN_UNIT, STEP_UNIT>,
        (_, false) => in_runs::<{ 2 * COLUMN_UNIT }, 1>,
        (_, true) => in_runs::<{ 2 * COLUMN_UNIT }, STEP_UNIT>,
    };
    // SAFETY: the caller's promise.
    unsafe { multiply(operands) }
}

unsafe fn in_runs<const COLUMNS: usize, const RUNS: usize>(operands: RowOperands) {
    let RowOperands { left, right, steps, column_sums, sums, .. } = operands;
    // SAFETY: the promises made to `multiply_row`; a slice stays within the runs.
    unsafe {
        let simd = Avx2::assume();
        simd.enable(
            #[inline(always)]
            move || {
                for column in (0..COLUMNS).step_by(LANES) {
                    (Vector::zero(simd) - Vector::read(simd, column_sums.wrapping_add(column))).write(sums.add(column));
                }
                let (run_steps, step_bytes, mut nibbles) = (steps / RUNS, 4 * COLUMNS, Nibbles([[0; _]; _]));
                for first in (0..run_steps).step_by(SLICE_STEPS / RUNS) {
                    let count = (SLICE_STEPS / RUNS).min(run_steps - first);
                    for run in 0..RUNS {
                        nibbles.split(
                            simd,
                            left.add(4 * (run * run_steps + first)).cast(),
                            count,
                            run * SLICE_STEPS / RUNS,
                        );
                    }
                    let (mut step, mut column) = (0, 0);
                    while step < count {
                        let start = right.add((first + step) * step_bytes);
                        let batch = Batch {
                            right: start.add(4 * column),
                            ahead: start.wrapping_add(AHEAD_BYTES / RUNS + 4 * column * BATCH_STEPS / RUNS),
                            stride: run_steps * step_bytes,
                            first: step,
                            remaining: RUNS * (count - step),
                        };
                        batch.add::<COLUMNS, RUNS>(simd, &nibbles, sums.add(column));
                        column = opaque(column + COLUMN_UNIT) % COLUMNS;
                        step += if column == 0 { BATCH_STEPS / RUNS } else { 0 };
                    }
                }
            },
        )
    }
}

impl Nibbles {
    /// # Safety
    /// `source` must be readable for the steps.
    #[inline(always)]
    unsafe fn split(&mut self, simd: Avx2, source: *const u32, steps: usize, place: usize) {
        let (top_bits, mask) = (Vector::splat(simd, 0x8080_8080), Vector::splat(simd, 0x0F0F_0F0F));
        for first in (0..steps).step_by(LANES) {
            // SAFETY: the caller's promise.
            let raised = unsafe { Vector::read_first(simd, source.add(first), steps - first) } ^ top_bits;
            (raised & mask).store(&mut self.0[0][place + first..][..LANES]);
            (raised >> 4 & mask).store(&mut self.0[1][place + first..][..LANES]);
        }
    }
}

/// Some steps of each run, for one unit of columns.
struct Batch {
    right: *const u8,
    /// It prefetches as much here as it reads.
    ahead: *const u8,
    /// Bytes from one run to the next.
    stride: usize,
    /// In the slice.
    first: usize,
    /// The slice's steps from there, in all runs.
    remaining: usize,
}

impl Batch {
    /// # Safety
    /// The steps must be readable, and the totals writable.
    #[inline(always)]
    unsafe fn add<const COLUMNS: usize, const RUNS: usize>(&self, simd: Avx2, nibbles: &Nibbles, totals: *mut i32) {
        let mut sums = [[Vector::zero(simd); WIDTH]; 2];
        // SAFETY: the caller's promise.
        unsafe {
            macro_rules! add {
                ($batch:lifetime: $($index:literal)*) => {$(
                    // The exits also keep the compiler from reordering the additions, for which it has no registers.
                    if $index > 0 && opaque(self.remaining + $index) == 2 * $index {
                        break $batch;
                    }
                    let (step, run) = ($index / RUNS, $index % RUNS);
                    let ahead = self.ahead.wrapping_add(run * self.stride + 4 * COLUMN_UNIT * step);
                    (0..4 * COLUMN_UNIT).step_by(64).for_each(|line| prefetch(ahead.wrapping_add(line)));
                    let right = self.right.add(run * self.stride + 4 * COLUMNS * step);
                    for vector in 0..WIDTH {
                        let weights = Vector::read(simd, right.add(vector * Avx2::BYTES).cast());
                        for half in 0..2 {
                            let left = *nibbles.0[half].get_unchecked(run * SLICE_STEPS / RUNS + self.first + step);
                            sums[half][vector] = NibblePairs::accumulate(sums[half][vector], weights, Vector::splat(simd, left));
                        }
                    }
                )*};
            }
            'batch: {
                add!('batch: 0 1 2 3 4 5 6 7);
            }
            for vector in 0..WIDTH {
                let (place, [low, high]) = (totals.add(vector * LANES), [sums[0][vector], sums[1][vector]]);
                let sum = low.dot_pairs(Vector::splat(simd, 1)) + high.dot_pairs(Vector::splat(simd, 16));
                (Vector::read(simd, place) + sum).write(place);
            }
        }
    }
}
