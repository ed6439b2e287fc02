//! Packs a right operand whose rows are contiguous into panels.

use std::ptr;

use super::conversion::{Conversion, with_conversion};
use super::{Format, Panels};
use crate::dtype::DType;
use crate::isa::mac::Groups;
use crate::isa::{Simd, Vector, with_simd};

/// Rows that are swept together from the first column to the last: few enough for the prefetchers to follow them all.
const ROWS_AT_ONCE: usize = 16;

/// Packs the first `columns` elements of `depth` rows, of which `row(index)` gives the start, or null for zeros.
/// Zeros also fill up the last step, and the columns up to `target.columns` rounded up to a whole vector.
///
/// # Safety
/// The rows must be readable for `columns` elements of `from`, and `target` writable for all that is described.
#[inline]
pub unsafe fn pack_panels(
    from: DType,
    to: Format,
    depth: usize,
    row: impl Fn(usize) -> *const u8,
    columns: usize,
    mut target: Panels,
) {
    for first in (0..depth).step_by(ROWS_AT_ONCE) {
        let mut rows = [ptr::null(); ROWS_AT_ONCE];
        let count = ROWS_AT_ONCE.min(depth - first);
        for index in 0..count {
            rows[index] = row(first + index);
        }
        let steps = (count * to.size()).div_ceil(4);
        // SAFETY: the caller's promise.
        unsafe { pack_steps(from, to, &rows, steps, columns, &target) };
        target = target.after_steps(steps);
    }
}

/// As [`pack_panels`], for rows that are `stride` bytes apart.
///
/// # Safety
/// As for [`pack_panels`].
pub unsafe fn pack_matrix(from: DType, to: Format, depth: usize, source: *const u8, stride: usize, target: &Panels) {
    let in_rows = to.lies_in_rows();
    // SAFETY: the caller's promise.
    unsafe {
        with_conversion!(from, to, |conversion| with_simd!(|simd| {
            let (mut target, mut first) = (*target, 0);
            while first < depth {
                let (start, count) = (source.add(first * stride), ROWS_AT_ONCE.min(depth - first));
                let steps = conversion.steps(count);
                let row = |index: usize| (index < count).then(|| start.add(index * stride));
                sweep(simd, conversion, in_rows, row, steps, target.columns, target);
                (target, first) = (target.after_steps(steps), first + count);
            }
        }))
    }
}

unsafe fn pack_steps(
    from: DType,
    to: Format,
    rows: &[*const u8; ROWS_AT_ONCE],
    steps: usize,
    columns: usize,
    target: &Panels,
) {
    let in_rows = to.lies_in_rows();
    let row = |index: usize| Some(rows[index % ROWS_AT_ONCE]).filter(|row| !row.is_null());
    // SAFETY: the caller's promise.
    unsafe {
        with_conversion!(from, to, |conversion| with_simd!(|simd| sweep(
            simd, conversion, in_rows, row, steps, columns, *target
        )))
    }
}

#[inline(always)]
unsafe fn sweep<S: Simd, C: Conversion>(
    simd: S,
    conversion: C,
    in_rows: bool,
    row: impl Fn(usize) -> Option<*const u8>,
    steps: usize,
    columns: usize,
    target: Panels,
) {
    let (width, lanes, group) = (Vector::<S, C::To>::LANES, Groups::<S>::LANES, 4 / size_of::<C::To>());
    let in_rows = group == 2 && in_rows;
    macro_rules! pack {
        ($column:expr, $count:expr, $vectors:expr) => {
            let mut targets = [ptr::null_mut(); 4];
            for index in 0..group {
                targets[index] = match in_rows {
                    true => target.column($column).wrapping_add(index * target.step / 2).cast_mut(),
                    false => target.column($column + index * lanes).cast_mut(),
                };
            }
            for step in 0..steps {
                let mut vectors = [Vector::zero(simd); 4];
                for index in 0..group {
                    if let Some(start) = row(step * group + index) {
                        let source = start.cast::<C::From>().wrapping_add($column);
                        // SAFETY: the row has `$count` elements from this column.
                        vectors[index] = unsafe { conversion.read(simd, source, $count) };
                    }
                }
                let vectors = if in_rows { vectors } else { interleave_rows(vectors, group) };
                for index in 0..group {
                    if in_rows || index < $vectors {
                        // SAFETY: the step and the columns are the target's.
                        unsafe { vectors[index].write(targets[index].add(step * target.step).cast()) };
                    }
                }
            }
        };
    }
    let mut column = 0;
    while column + width <= columns {
        pack!(column, width, group);
        column += width;
    }
    while column < target.columns {
        pack!(column, columns.saturating_sub(column).min(width - 1), (target.columns - column).div_ceil(lanes));
        column += width;
    }
}

/// Turns the first `group` rows into as many vectors that have a column in each lane.
#[inline(always)]
pub fn interleave_rows<S: Simd>(rows: [Groups<S>; 4], group: usize) -> [Groups<S>; 4] {
    let [a, b, c, d] = rows;
    match group {
        1 => rows,
        2 => {
            let [low, high] = a.cast::<u16>().interleave(b.cast());
            [low.cast(), high.cast(), c, d]
        }
        _ => zip_byte_rows([a.dealt::<4>(), b.dealt::<4>(), c.dealt::<4>(), d.dealt::<4>()]),
    }
}

/// As [`interleave_rows`] for four rows of bytes, but each block of 16 columns stays in its block of the vectors.
#[inline(always)]
pub fn zip_byte_rows<S: Simd>([a, b, c, d]: [Groups<S>; 4]) -> [Groups<S>; 4] {
    let (a, b, c, d) = (a.cast::<u8>(), b.cast(), c.cast::<u8>(), d.cast());
    let (low_ab, high_ab) = (a.zip_low(b).cast::<u16>(), a.zip_high(b).cast::<u16>());
    let (low_cd, high_cd) = (c.zip_low(d).cast(), c.zip_high(d).cast());
    [
        low_ab.zip_low(low_cd).cast(),
        low_ab.zip_high(low_cd).cast(),
        high_ab.zip_low(high_cd).cast(),
        high_ab.zip_high(high_cd).cast(),
    ]
}
