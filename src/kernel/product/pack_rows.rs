//! Converts rows of the left operand that a tile cannot read in place.

use super::Format;
use super::conversion::{Conversion, with_conversion};
use crate::dtype::DType;
use crate::isa::{Simd, Vector, with_simd};

/// Converts `depth` elements at each of `rows` into `target`, `stride` bytes apart, and points `rows` at the copies.
/// Each copy is filled up with zeros to a whole vector.
///
/// # Safety
/// Each row must be readable for `depth` elements of `from`, and `target` writable for a `stride` for each row, which
/// must hold a row rounded up to 64 bytes.
pub unsafe fn pack_rows(from: DType, to: Format, rows: &mut [*const u8], depth: usize, target: *mut u8, stride: usize) {
    let even_odd = to == Format::I16EvenOdd;
    // SAFETY: the caller's promise.
    unsafe {
        with_conversion!(from, to, |conversion| with_simd!(|simd| {
            for (index, row) in rows.iter_mut().enumerate() {
                let copy = target.add(index * stride);
                pack_row(simd, conversion, even_odd, row.cast(), depth, copy);
                *row = copy;
            }
        }))
    }
}

#[inline(always)]
unsafe fn pack_row<S: Simd, C: Conversion>(
    simd: S,
    conversion: C,
    even_odd: bool,
    source: *const C::From,
    depth: usize,
    target: *mut u8,
) {
    let lanes = Vector::<S, C::To>::LANES;
    let order = Vector::splat_block(simd, &[0, 1, 4, 5, 2, 3, 6, 7, 8, 9, 12, 13, 10, 11, 14, 15]);
    macro_rules! pack {
        ($position:expr, $count:expr) => {
            // SAFETY: the elements are in the row, and the vector is in its copy.
            unsafe {
                let mut bytes = conversion.read(simd, source.add($position), $count).cast::<u8>();
                if size_of::<C::To>() == 2 && even_odd {
                    bytes = bytes.shuffle_bytes(order);
                }
                bytes.write(target.add($position * size_of::<C::To>()));
            }
        };
    }
    let whole = depth - depth % lanes;
    for vector in 0..whole / lanes {
        pack!(vector * lanes, lanes);
    }
    if whole < depth {
        pack!(whole, depth - whole);
    }
}
