//! Turns a row into one vector for each kernel column.

use crate::isa::{Lane, Simd, Vector};

/// A mask of the lanes that are inside a row of `width`, in a vector from its element `first`.
#[inline(always)]
pub fn inside<S: Simd, T: Lane>(simd: S, first: isize, width: usize) -> Vector<S, T> {
    Vector::first_lanes(simd, (width as isize - first).max(0) as usize)
        ^ Vector::first_lanes(simd, (-first).max(0) as usize)
}

/// For each kernel column, its cell of every window, given the vector that begins at each `offset` in the row. At stride 2
/// the windows are in an order that [`gathered`] undoes.
#[inline(always)]
pub fn spread<S: Simd, T: Lane, const K: usize, const STRIDE: usize>(
    simd: S,
    vector_at: impl Fn(usize) -> Vector<S, T>,
) -> [Vector<S, T>; K] {
    let mut cells = [Vector::zero(simd); K];
    for column in 0..K {
        let even = column & !1;
        cells[column] = if STRIDE == 1 || size_of::<T>() == 1 && column == even {
            vector_at(column)
        } else if size_of::<T>() == 1 {
            // Bytes stay in the low halves of 16-bit lanes.
            (cells[even].cast::<u16>() >> 8).cast()
        } else {
            let (low, high) = (vector_at(even), vector_at(even + Vector::<S, T>::LANES));
            if column == even { low.unzip_even(high) } else { low.unzip_odd(high) }
        };
    }
    cells
}

/// How many windows [`spread`] serves.
pub const fn spread_lanes<S: Simd, T: Lane>(stride: usize) -> usize {
    Vector::<S, T>::LANES / if size_of::<T>() == 1 { stride } else { 1 }
}

#[inline(always)]
pub fn gathered<S: Simd, T: Lane, const STRIDE: usize>(results: Vector<S, T>) -> Vector<S, T> {
    match (STRIDE, size_of::<T>()) {
        (1, _) => results,
        (_, 1) => {
            let words = results.cast::<i16>() & Vector::splat(results.simd(), 0xFF);
            words.pack::<u8>(words).in_order::<2>().cast()
        }
        _ => results.in_order::<2>(),
    }
}

/// The masks for [`spread`] cells.
#[inline(always)]
pub fn spread_masks<S: Simd, T: Lane, const K: usize, const STRIDE: usize>(
    simd: S,
    first: isize,
    width: usize,
) -> [Vector<S, T>; K] {
    spread::<S, T, K, STRIDE>(
        simd,
        #[inline(always)]
        |offset| inside(simd, first + offset as isize, width),
    )
}
