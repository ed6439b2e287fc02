//! The transform of filters, into panels for the right operand.

use super::domain::Scalable;
use super::{Domain, PANEL_FILTERS, Positions, TAPS, WINDOW, in_both_axes};
use crate::isa::mac::Groups;
use crate::isa::{Simd, Vector, with_simd};
use crate::kernel::product::Panels;

/// Transforms panels of OIHW weights, packed with a filter in each column. For integers, it also adds the sum of each
/// filter's weights to `weight_sums`.
///
/// # Safety
/// `weights` must be readable, and `target` writable, in whole vectors and for the channels rounded up to a whole group.
/// `weight_sums` must hold whole vectors too.
pub unsafe fn transform_filters<D: Domain>(
    weights: Panels,
    channels: usize,
    target: Positions,
    weight_sums: &mut [i32],
) {
    // SAFETY: the caller's promise.
    with_simd!(|simd| unsafe { sweep::<_, D>(simd, weights, channels, target, weight_sums.as_mut_ptr()) })
}

#[inline(always)]
unsafe fn sweep<S: Simd, D: Domain>(
    simd: S,
    weights: Panels,
    channels: usize,
    target: Positions,
    weight_sums: *mut i32,
) {
    let (group, steps) = (4 / D::STORED.size(), size_of::<D::Value>() / D::STORED.size());
    for unit in 0..channels.div_ceil(group) {
        for vector in 0..weights.columns.div_ceil(Groups::<S>::LANES) {
            let offset = vector * S::BYTES;
            let taps = weights.after_steps(unit * TAPS).column(vector * Groups::<S>::LANES);
            let mut groups = [Vector::zero(simd); TAPS];
            // SAFETY: the caller's promise.
            unsafe {
                for index in 0..TAPS {
                    groups[index] = Vector::read(simd, taps.add(index * 4 * PANEL_FILTERS).cast());
                }
                let (place, sums) = (target.at(0, unit * steps).add(offset), weight_sums.byte_add(offset));
                transform::<S, D, 0>(&groups, Positions { start: place, ..target }, sums);
                if const { D::STORED.size() == 1 } {
                    transform::<S, D, 1>(&groups, Positions { start: place, ..target }, sums);
                }
            }
        }
    }
}

#[inline(always)]
unsafe fn transform<S: Simd, D: Domain, const STEP: usize>(
    groups: &[Groups<S>; TAPS],
    target: Positions,
    weight_sums: *mut i32,
) {
    let simd = groups[0].simd();
    // SAFETY: the caller vouches for this step of every position, and for the sums.
    in_both_axes!(along_axis: 3 => 6, |y, x| D::tap(groups, STEP, 3 * y + x), |value| unsafe {
        value.write(target.at(y * WINDOW + x, STEP).cast());
        if D::STORED.size() == 1 && (y, x) == (1, 1) {
            // This position holds the sum of the taps.
            let sums = value.cast::<i16>().dot_pairs(Vector::splat(simd, 1));
            (Vector::read(simd, weight_sums) + sums).write(weight_sums);
        }
    });
}

/// Each value lacks a constant factor, which the outputs' transform applies to far fewer numbers.
#[inline(always)]
pub(super) fn along_axis<S: Simd, T: Scalable>([a, b, c]: [Vector<S, T>; 3]) -> [Vector<S, T>; WINDOW] {
    let (at_one, at_two) = (a + c, T::add_multiple(a, 4, c));
    [a, at_one + b, at_one - b, T::add_multiple(at_two, 2, b), T::add_multiple(at_two, -2, b), c]
}
