//! The transform of inputs, into rows for the left operand.

use std::ops::Range;
use std::ptr;

use super::domain::Scalable;
use super::{Domain, Positions, TILE, WINDOW, in_both_axes};
use crate::isa::{Simd, Vector, with_simd};

/// A rectangle of one image, in which the channels of a pixel lie side by side.
#[derive(Clone, Debug)]
pub struct InputMap {
    /// The first channel of the first pixel.
    pub start: *const u8,
    pub channels: usize,
    pub pixel_bytes: usize,
    pub row_bytes: usize,
    /// The cells of the padded image that it covers. Every other cell is `padding`.
    pub rows: Range<usize>,
    pub columns: Range<usize>,
    pub padding: *const u8,
    /// Whether it holds unsigned bytes, from which 128 is then subtracted.
    pub is_unsigned: bool,
}

/// Transforms a rectangle of tiles, row by row, into consecutive rows of `target`.
///
/// # Safety
/// The map and its padding must be readable as described, and have at least a vector's worth of channels. `target` must be
/// writable for these tiles and channels.
pub unsafe fn transform_inputs<D: Domain>(
    map: &InputMap,
    rows: Range<usize>,
    columns: Range<usize>,
    target: Positions,
) {
    // SAFETY: the caller's promise.
    with_simd!(|simd| unsafe { sweep::<_, D>(simd, map.clone(), rows, columns, target) })
}

#[inline(always)]
unsafe fn sweep<S: Simd, D: Domain>(
    simd: S,
    map: InputMap,
    rows: Range<usize>,
    columns: Range<usize>,
    mut target: Positions,
) {
    let (lanes, flip) = (Vector::<S, D::Value>::LANES, Vector::splat(simd, u8::from(map.is_unsigned) << 7));
    for row in rows {
        for column in columns.clone() {
            let pixels = window(simd, &map, row * TILE, column * TILE);
            for vector in 0..map.channels.div_ceil(lanes) {
                // The last vector overlaps the one before it.
                let channel = (vector * lanes).min(map.channels - lanes);
                let offset = channel * D::STORED.size();
                let row = Positions { start: target.start.wrapping_add(channel * size_of::<D::Value>()), ..target };
                // SAFETY: these channels are in every pixel, and in the tile's row at every position.
                unsafe {
                    in_both_axes!(
                        along_axis: 6 => 6,
                        |y, x| D::read_input(ptr::with_exposed_provenance(pixels[y][x] as usize + offset), flip),
                        |value| value.write(row.at(y * WINDOW + x, 0).cast())
                    );
                }
            }
            target = target.after_rows(1);
        }
    }
}

/// The address of the pixel in each cell of the window that starts at this cell of the padded image.
#[inline(always)]
fn window<S: Simd>(simd: S, map: &InputMap, top: usize, left: usize) -> [[u64; 8]; WINDOW] {
    let inside = |first: usize| (map.columns.start.saturating_sub(first), map.columns.end.saturating_sub(first));
    let offsets: [u64; 8] = std::array::from_fn(|x| x.wrapping_mul(map.pixel_bytes) as u64);
    let corner = map.start.wrapping_add(left.wrapping_sub(map.columns.start).wrapping_mul(map.pixel_bytes));
    let (padding, mut pixels) = (Vector::splat(simd, map.padding.expose_provenance() as u64), [[0; 8]; WINDOW]);
    for x in (0..WINDOW).step_by(Vector::<S, u64>::LANES) {
        let (start, end) = inside(left + x);
        let is_inside = Vector::first_lanes(simd, start) ^ Vector::first_lanes(simd, end);
        for y in 0..WINDOW {
            let row = corner.wrapping_add((top + y).wrapping_sub(map.rows.start).wrapping_mul(map.row_bytes));
            let row = Vector::splat(simd, row.expose_provenance() as u64) + Vector::load(simd, &offsets[x..]);
            let row = if map.rows.contains(&(top + y)) { is_inside.select(row, padding) } else { padding };
            row.store(&mut pixels[y][x..]);
        }
    }
    pixels
}

#[inline(always)]
fn along_axis<S: Simd, T: Scalable>([a, b, c, d, e, f]: [Vector<S, T>; WINDOW]) -> [Vector<S, T>; WINDOW] {
    let (even_at_one, odd_at_one) = (T::add_multiple(e, -4, c), T::add_multiple(d, -4, b));
    let (even_at_two, odd_at_two) = (e - c, d - b);
    [
        T::add_multiple(even_at_two, 4, a - c),
        even_at_one + odd_at_one,
        even_at_one - odd_at_one,
        T::add_multiple(even_at_two, 2, odd_at_two),
        T::add_multiple(even_at_two, -2, odd_at_two),
        T::add_multiple(f - d, -4, odd_at_two),
    ]
}
