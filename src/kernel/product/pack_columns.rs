//! Packs a right operand whose columns are contiguous into panels.

use super::conversion::{Conversion, with_conversion};
use super::{Format, Panels};
use crate::dtype::DType;
use crate::isa::mac::Groups;
use crate::isa::{Simd, Vector, with_simd};
use crate::kernel::transpose::transpose_square;

/// Packs `depth` elements of each of `target.columns` columns, which start `stride` bytes apart. Zeros fill up the last
/// step, and copies of the last column fill up the last vector.
///
/// # Safety
/// The columns must be readable for `depth` elements of `from`, and `target` writable for all that is described.
pub unsafe fn pack_columns(from: DType, to: Format, depth: usize, source: *const u8, stride: usize, target: Panels) {
    let in_rows = to.lies_in_rows();
    // SAFETY: the caller's promise.
    unsafe {
        with_conversion!(from, to, |conversion| with_simd!(|simd| transpose(
            simd, conversion, in_rows, depth, source, stride, target
        )))
    }
}

/// A column's groups are already side by side, so a square of them only needs transposing.
#[inline(always)]
unsafe fn transpose<S: Simd, C: Conversion>(
    simd: S,
    conversion: C,
    in_rows: bool,
    depth: usize,
    source: *const u8,
    stride: usize,
    target: Panels,
) {
    let (run, lanes, group) = (Vector::<S, C::To>::LANES, Groups::<S>::LANES, 4 / size_of::<C::To>());
    for column in (0..target.columns).step_by(lanes) {
        let (first, last) = (source.wrapping_add(column * stride), target.columns - column - 1);
        let top = target.column(column).cast_mut();
        macro_rules! pack {
            ($position:expr, $count:expr) => {
                // SAFETY: the columns have `$count` elements from this position, and their steps are the target's.
                unsafe {
                    transpose_square(
                        simd,
                        #[inline(always)]
                        |index| {
                            let start = first.add(index.min(last) * stride).cast::<C::From>();
                            conversion.read(simd, start.add($position), $count)
                        },
                        #[inline(always)]
                        |step, groups| {
                            if step * group < $count {
                                let place = top.add(($position / group + step) * target.step);
                                write_step(groups, group == 2 && in_rows, place, target.step);
                            }
                        },
                    )
                }
            };
        }
        for index in 0..depth / run {
            pack!(index * run, run);
        }
        if !depth.is_multiple_of(run) {
            pack!(depth - depth % run, depth % run);
        }
    }
}

#[inline(always)]
unsafe fn write_step<S: Simd>(groups: Groups<S>, in_rows: bool, place: *mut u8, step: usize) {
    // SAFETY: the caller vouches for the step.
    unsafe {
        if in_rows {
            let [first, second] = groups.cast::<u16>().deinterleave(groups.cast());
            first.write_first(place.cast(), Groups::<S>::LANES);
            second.write_first(place.add(step / 2).cast(), Groups::<S>::LANES);
        } else {
            groups.write(place.cast());
        }
    }
}
