//! Byte products for cores with no dot product: a widening multiply, and a pairwise add into the sums.

use std::arch::aarch64::*;
use std::marker::PhantomData;

use super::neon::Neon;
use crate::isa::mac::{Groups, Mac};
use crate::isa::simd::bits;
use crate::isa::{Simd, Vector};

/// Both operands are of type `T`. One product fits 16 bits; the sum of two might not.
pub struct Long<T>(PhantomData<T>);

/// The first two bytes of each group, and then the last two: so each half yields one sum for each column.
const RIGHT_ORDER: [u8; 16] = [0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15];
const LEFT_ORDER: [u8; 16] = [0, 1, 0, 1, 0, 1, 0, 1, 2, 3, 2, 3, 2, 3, 2, 3];

macro_rules! long {
    ($type:ty, $multiply_low:ident, $multiply_high:ident, $add_pairs:ident) => {
        impl Mac for Long<$type> {
            type Simd = Neon;
            type Sum = i32;
            const TEMPORARIES: usize = Neon::PRODUCTS_IN_FLIGHT;

            #[inline(always)]
            unsafe fn read_left(simd: Neon, source: *const u8) -> Groups<Neon> {
                // SAFETY: the caller's promise.
                Vector::new(simd, simd.shuffle_bytes(unsafe { simd.load_low(source, 4) }, bits(LEFT_ORDER)))
            }

            #[inline(always)]
            unsafe fn accumulate(
                sums: Vector<Neon, i32>,
                left: Groups<Neon>,
                right: Groups<Neon>,
            ) -> Vector<Neon, i32> {
                // The compiler shares this shuffle among all the rows.
                let (left, right) = (left.register, Neon.shuffle_bytes(right.register, bits(RIGHT_ORDER)));
                // SAFETY: NEON is part of AArch64.
                sums.with(bits(unsafe {
                    let half_done = $add_pairs(bits(sums.register), $multiply_low(bits(left), bits(right)));
                    $add_pairs(half_done, $multiply_high(bits(left), bits(right)))
                }))
            }
        }
    };
}

long!(i8, vmull_s8, vmull_high_s8, vpadalq_s16);
long!(u8, vmull_u8, vmull_high_u8, vpadalq_u16);
