//! Turns a row into one vector for each kernel column.

use crate::isa::{Lane, Simd, Vector};

/// The elements of a row that a strip may read, counted from its first.
#[derive(Clone, Copy)]
pub struct Bounds<S: Simd> {
    before: Vector<S, i8>,
    end: Vector<S, i8>,
}

impl<S: Simd> Bounds<S> {
    /// The strip begins at element `first` of a row of `width`.
    #[inline(always)]
    pub fn new(simd: S, first: isize, width: usize) -> Self {
        let clamped = |element: isize| element.clamp(-1, i8::MAX.into()) as i8;
        Self {
            before: Vector::splat(simd, clamped(-first - 1)),
            end: Vector::splat(simd, clamped(width as isize - first)),
        }
    }

    /// The lanes that are inside the row, in the vector that begins `offset` elements into the strip.
    #[inline(always)]
    pub fn mask<T: Lane>(self, offset: usize) -> Vector<S, T> {
        let simd = self.end.simd();
        let elements =
            Vector::load(simd, &const { lane_of_each_byte(size_of::<T>()) }) + Vector::splat(simd, offset as i8);
        (elements.greater(self.before) & self.end.greater(elements)).cast()
    }
}

const fn lane_of_each_byte(lane_bytes: usize) -> [i8; 64] {
    let (mut lanes, mut byte) = ([0; 64], 0);
    while byte < 64 {
        lanes[byte] = (byte / lane_bytes) as i8;
        byte += 1;
    }
    lanes
}

/// For each kernel column, its cell of every window, given the vector that begins at each `offset` in the row. At stride 2
/// the windows are in an order that [`gathered`] undoes.
#[inline(always)]
fn spread<S: Simd, T: Lane, const K: usize, const STRIDE: usize>(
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
    let bounds = Bounds::new(simd, first, width);
    spread::<S, T, K, STRIDE>(
        simd,
        #[inline(always)]
        |offset| bounds.mask(offset),
    )
}

/// # Safety
/// `K` elements and two vectors are readable at `source`.
#[inline(always)]
pub unsafe fn spread_row<S: Simd, T: Lane, const K: usize, const STRIDE: usize>(
    simd: S,
    source: *const T,
) -> [Vector<S, T>; K] {
    spread::<S, T, K, STRIDE>(
        simd,
        #[inline(always)]
        // SAFETY: the caller's promise.
        |offset| unsafe { Vector::read(simd, source.add(offset)) },
    )
}
