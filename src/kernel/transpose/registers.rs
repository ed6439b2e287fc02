//! Transposition in registers, for lanes of any size. Closures passed here must be `#[inline(always)]`.

use crate::isa::{Lane, Simd, Vector};
use crate::kernel::unrolling::unrolled;

/// The lanes in a block of 16 bytes.
pub const fn block_lanes<T>() -> usize {
    16 / size_of::<T>()
}

/// Alternates the lanes of the first half of a block's worth of rows with those of the second half.
#[inline(always)]
fn riffle<S: Simd, T: Lane>(rows: [Vector<S, T>; 16]) -> [Vector<S, T>; 16] {
    let mut mixed = rows;
    unrolled!(row < block_lanes::<T>() => {
        let (a, b) = (rows[row / 2], rows[row / 2 + block_lanes::<T>() / 2]);
        mixed[row] = if row.is_multiple_of(2) { a.zip_low(b) } else { a.zip_high(b) };
    });
    mixed
}

/// Transposes the square that each block of [`block_lanes`] rows forms. Only that many of the results mean anything.
#[inline(always)]
pub fn transpose_blocks<S: Simd, T: Lane>(simd: S, row: impl Fn(usize) -> Vector<S, T>) -> [Vector<S, T>; 16] {
    let mut rows = [Vector::zero(simd); 16];
    unrolled!(index < block_lanes::<T>() => rows[index] = row(index));
    unrolled!(_round < block_lanes::<T>().ilog2() => rows = riffle(rows));
    rows
}

/// Takes as many rows as a vector has lanes, all before the first call of `column`, and hands that each column.
#[inline(always)]
pub fn transpose_square<S: Simd, T: Lane>(
    simd: S,
    row: impl Fn(usize) -> Vector<S, T>,
    mut column: impl FnMut(usize, Vector<S, T>),
) {
    let side = block_lanes::<T>();
    let mut bands = [[Vector::zero(simd); 16]; 4];
    unrolled!(band < S::BYTES / 16 => bands[band] = transpose_blocks(simd, #[inline(always)] |index| row(band * side + index)));
    unrolled!(index < block_lanes::<T>() => {
        let columns = transpose_across_blocks([bands[0][index], bands[1][index], bands[2][index], bands[3][index]]);
        unrolled!(block < S::BYTES / 16 => column(block * side + index, columns[block]));
    });
}

/// Transposes the square of whole blocks that the first one, two or four vectors form.
#[inline(always)]
fn transpose_across_blocks<S: Simd, T: Lane>([a, b, c, d]: [Vector<S, T>; 4]) -> [Vector<S, T>; 4] {
    if const { S::BYTES == 64 } {
        let ([a, b], [c, d]) = (a.zip_blocks(c), b.zip_blocks(d));
        let ([a, b], [c, d]) = (a.zip_blocks(c), b.zip_blocks(d));
        [a, b, c, d]
    } else {
        let [a, b] = a.zip_blocks(b);
        [a, b, c, d]
    }
}
