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

unsafe fn pack_steps(
    from: DType,
    to: Format,
    rows: &[*const u8; ROWS_AT_ONCE],
    steps: usize,
    columns: usize,
    target: &Panels,
) {
    let in_rows = to.lies_in_rows();
    // SAFETY: the caller's promise.
    unsafe {
        with_conversion!(from, to, |conversion| with_simd!(|simd| sweep(
            simd, conversion, in_rows, rows, steps, columns, *target
        )))
    }
}

#[inline(always)]
unsafe fn sweep<S: Simd, C: Conversion>(
    simd: S,
    conversion: C,
    in_rows: bool,
    rows: &[*const u8; ROWS_AT_ONCE],
    steps: usize,
    columns: usize,
    target: Panels,
) {
    let (width, lanes, group) = (Vector::<S, C::To>::LANES, Groups::<S>::LANES, 4 / size_of::<C::To>());
    let rows = &rows[..steps * group];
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
            for (step, rows) in rows.chunks_exact(group).enumerate() {
                let mut vectors = [Vector::zero(simd); 4];
                for index in 0..group {
                    if !rows[index].is_null() {
                        let source = rows[index].cast::<C::From>().wrapping_add($column);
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
        _ => {
            let (a, b) = (a.cast::<u8>().dealt::<4>(), b.cast::<u8>().dealt::<4>());
            let (c, d) = (c.cast::<u8>().dealt::<4>(), d.cast::<u8>().dealt::<4>());
            let (low_ab, high_ab) = (a.zip_low(b).cast::<u16>(), a.zip_high(b).cast::<u16>());
            let (low_cd, high_cd) = (c.zip_low(d).cast(), c.zip_high(d).cast());
            [
                low_ab.zip_low(low_cd).cast(),
                low_ab.zip_high(low_cd).cast(),
                high_ab.zip_low(high_cd).cast(),
                high_ab.zip_high(high_cd).cast(),
            ]
        }
    }
}
