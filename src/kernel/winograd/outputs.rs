//! The transform from the sums at each position back to outputs.

use super::domain::Scalable;
use super::{Domain, Positions, TILE, WINDOW, in_both_axes};
use crate::isa::{Simd, Vector, with_simd};

/// A rectangle of outputs whose rows follow each other, and in which the channels of a pixel lie side by side.
#[derive(Clone, Copy, Debug)]
pub struct OutputMap {
    pub start: *mut u8,
    pub channels: usize,
    pub pixel_bytes: usize,
    pub height: usize,
    pub width: usize,
    /// Add to what it holds, in place of overwriting that.
    pub accumulate: bool,
}

/// Fills the map from the tiles that cover it, which are consecutive rows of `sums`.
///
/// # Safety
/// Both must be as described, with the channels rounded up to whole vectors.
pub unsafe fn transform_outputs<D: Domain>(sums: Positions, map: OutputMap) {
    // SAFETY: the caller's promise.
    with_simd!(|simd| unsafe { sweep::<_, D>(simd, sums, map) })
}

#[inline(always)]
unsafe fn sweep<S: Simd, D: Domain>(simd: S, mut sums: Positions, map: OutputMap) {
    let row_bytes = map.width * map.pixel_bytes;
    for top in (0..map.height).step_by(TILE) {
        for left in (0..map.width).step_by(TILE) {
            let (height, width) = (map.height - top, map.width - left);
            for vector in 0..map.channels.div_ceil(Vector::<S, D::Sum>::LANES) {
                let offset = vector * S::BYTES;
                let corner = map.start.wrapping_add(top * row_bytes + left * map.pixel_bytes + offset);
                // SAFETY: the tile has a row at every position, and only its pixels inside the map are touched.
                unsafe {
                    in_both_axes!(
                        along_axis: 6 => 4,
                        |y, x| Vector::<S, D::Sum>::read(simd, sums.at(y * WINDOW + x, 0).add(offset).cast()),
                        |value| if y < height && x < width {
                            let (place, value) = (corner.add(y * row_bytes + x * map.pixel_bytes), D::unscaled(value));
                            if map.accumulate { value + Vector::read(simd, place.cast()) } else { value }
                                .write(place.cast());
                        }
                    );
                }
            }
            sums = sums.after_rows(1);
        }
    }
}

#[inline(always)]
fn along_axis<S: Simd, T: Scalable>([a, b, c, d, e, f]: [Vector<S, T>; WINDOW]) -> [Vector<S, T>; TILE] {
    let (even_at_one, odd_at_one) = (T::multiple(-4, b + c), T::multiple(-4, b - c));
    let (even_at_two, odd_at_two) = (d + e, d - e);
    [
        T::add_multiple(even_at_one + even_at_two, 6, a),
        T::add_multiple(odd_at_one, 2, odd_at_two),
        T::add_multiple(even_at_one, 4, even_at_two),
        T::add_multiple(T::add_multiple(odd_at_one, 8, odd_at_two), 24, f),
    ]
}
