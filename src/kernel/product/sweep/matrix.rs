//! Sweeps of a wide matrix that is read in place.
//!
//! A tile would walk down the columns, and touch a new page at each step. A sweep goes along a band of a few rows, each of
//! which the hardware's prefetcher follows.

use super::Passing;
use crate::isa::mac::{Groups, Mac};
use crate::isa::{Simd, Vector, prefetch};
use crate::kernel::product::conversion::Conversion;

/// With more left rows, packing pays.
pub const MOST_ROWS: usize = 96;
/// The most steps in a band: with two vectors each, they leave four registers.
const MOST_STEPS: usize = 6;
/// The depth of every band divides this.
pub const DEPTH_UNIT: usize = 24;
/// More rows than the cache has ways would evict each other when they are a power of two apart.
const MOST_BAND_ROWS: usize = 8;
/// How far ahead each row is prefetched.
const AHEAD_COLUMNS: usize = 128;

pub struct SweepOperands<'a> {
    /// The start of each left row, in the kernel's format.
    pub rows: &'a [*const u8],
    /// Bytes from one group of a left row to the next.
    pub group_stride: usize,
    pub right: *const u8,
    /// Bytes from one row of the right operand to the next.
    pub line: usize,
    pub depth: usize,
    pub columns: usize,
    /// The sums to go on from. Each row has room for the columns rounded up to two vectors.
    pub sums: *mut u8,
    /// Bytes from one row of sums to the next.
    pub sums_stride: usize,
}

/// # Safety
/// The CPU must have the instruction, and the operands must be as described, with `1..=MOST_ROWS` rows.
pub type Sweep = unsafe fn(&SweepOperands);

pub(in crate::kernel::product) unsafe fn sweep<M: Mac, C: Conversion + Default>(operands: &SweepOperands) {
    // SAFETY: the promises of `Sweep`.
    unsafe {
        M::enable(
            #[inline(always)]
            move || {
                let (simd, band_rows) = (M::Simd::assume(), band_steps::<C>() * group::<C>());
                exchange_blocks::<_, C>(simd, operands);
                let mut left = [[0; MOST_STEPS]; MOST_ROWS];
                let left = &mut left[..operands.rows.len()];
                for first in (0..operands.depth).step_by(band_rows) {
                    let depth = band_rows.min(operands.depth - first);
                    gather_left::<C>(operands, first, depth, left);
                    sweep_band::<M, C>(simd, operands, operands.right.add(first * operands.line), depth, left);
                }
                exchange_blocks::<_, C>(simd, operands);
            },
        )
    }
}

/// Rows of the right operand in a step: 1 or 2.
const fn group<C: Conversion>() -> usize {
    4 / size_of::<C::To>()
}

const fn band_steps<C: Conversion>() -> usize {
    if MOST_STEPS * group::<C>() <= MOST_BAND_ROWS { MOST_STEPS } else { MOST_BAND_ROWS / group::<C>() }
}

/// Zipping two rows leaves the blocks of two vectors crossed. This crosses those of the sums, or puts them back.
#[inline(always)]
unsafe fn exchange_blocks<S: Simd, C: Conversion>(simd: S, operands: &SweepOperands) {
    if group::<C>() == 1 {
        return;
    }
    assert!(S::BYTES == 32);
    for row in 0..operands.rows.len() {
        for pair in 0..operands.columns.div_ceil(2 * Groups::<S>::LANES) {
            // SAFETY: the caller vouches for the sums.
            unsafe {
                let first = operands.sums.add(row * operands.sums_stride + 2 * pair * S::BYTES);
                let [a, b] = Vector::read(simd, first).zip_blocks(Vector::read(simd, first.add(S::BYTES)));
                a.write(first);
                b.write(first.add(S::BYTES));
            }
        }
    }
}

/// Copies the left groups of a band, which has `depth` rows from `first`, to one place.
#[inline(always)]
unsafe fn gather_left<C: Conversion>(
    operands: &SweepOperands,
    first: usize,
    depth: usize,
    left: &mut [[u32; MOST_STEPS]],
) {
    let (steps, stride) = (depth.div_ceil(group::<C>()), operands.group_stride);
    for (row, groups) in operands.rows.iter().zip(left) {
        // SAFETY: the caller vouches for the steps of the row.
        unsafe {
            let source = row.add(first / group::<C>() * stride);
            if steps == band_steps::<C>() && stride == 4 {
                source.copy_to_nonoverlapping(groups.as_mut_ptr().cast(), 4 * band_steps::<C>());
                continue;
            }
            // The missing steps meet zeros, and adding -0 changes no float.
            *groups = [(-0f32).to_bits(); _];
            for step in 0..steps {
                groups[step] = source.add(step * stride).cast::<u32>().read_unaligned();
            }
        }
    }
}

#[inline(always)]
unsafe fn sweep_band<M: Mac, C: Conversion + Default>(
    simd: M::Simd,
    operands: &SweepOperands,
    band: *const u8,
    depth: usize,
    left: &[[u32; MOST_STEPS]],
) {
    let SweepOperands { line, columns, sums, sums_stride, .. } = *operands;
    let (width, size) = (2 * Groups::<M::Simd>::LANES, size_of::<C::From>());
    let band_rows = band_steps::<C>() * group::<C>();
    let rows =
        Passing { count: left.len(), left: left.as_ptr().cast(), left_stride: 4 * MOST_STEPS, sums, sums_stride };
    let (whole, mut column) = (if depth == band_rows { columns - columns % width } else { 0 }, 0);
    // From the last columns, prefetching goes on at the start of the next band.
    let row_bytes = (columns * size).next_multiple_of(64);
    let distance = row_bytes.min(AHEAD_COLUMNS * size);
    let turn = line.wrapping_mul(band_rows).wrapping_sub(row_bytes - distance);
    // SAFETY: the caller vouches for the band and the sums.
    unsafe {
        while column < whole {
            let source = band.add(column * size);
            if (column * size).is_multiple_of(64) {
                let ahead = source.wrapping_add(if column * size + distance < row_bytes { distance } else { turn });
                (0..band_rows).for_each(|row| prefetch(ahead.wrapping_add(row * line)));
            }
            let mut piece = [[Vector::zero(simd); 2]; MOST_STEPS];
            for step in 0..band_steps::<C>() {
                piece[step] = read_step::<_, C>(simd, source.add(step * group::<C>() * line), line, 2, width);
            }
            rows.add::<M>(simd, &piece[..band_steps::<C>()], 0, column);
            column += width;
        }
        while column < columns {
            let mut piece = [[Vector::zero(simd); 2]; MOST_STEPS];
            for first in (0..depth).step_by(group::<C>()) {
                let source = band.add(first * line + column * size);
                piece[first / group::<C>()] = read_step::<_, C>(simd, source, line, depth - first, columns - column);
            }
            rows.add::<M>(simd, &piece[..band_steps::<C>()], 0, column);
            column += width;
        }
    }
}

/// Two vectors of one step, in which only so many rows and columns may be read.
#[inline(always)]
unsafe fn read_step<S: Simd, C: Conversion + Default>(
    simd: S,
    source: *const u8,
    line: usize,
    rows: usize,
    columns: usize,
) -> [Groups<S>; 2] {
    let (conversion, source, lanes) = (C::default(), source.cast::<C::From>(), Groups::<S>::LANES);
    // SAFETY: the caller vouches for the rows and columns.
    unsafe {
        let (first, zero) = (conversion.read(simd, source, columns), Vector::zero(simd));
        if group::<C>() == 1 {
            return [
                first,
                if columns > lanes { conversion.read(simd, source.add(lanes), columns - lanes) } else { zero },
            ];
        }
        let second = if rows > 1 { conversion.read(simd, source.byte_add(line), columns) } else { zero };
        let (first, second) = (first.cast::<u16>(), second.cast());
        [first.zip_low(second).cast(), first.zip_high(second).cast()]
    }
}
