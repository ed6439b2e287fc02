//! Integer products from the widening multiplies, which every core has.

use std::arch::aarch64::*;
use std::arch::asm;
use std::marker::PhantomData;

use super::neon::Neon;
use crate::isa::mac::{Groups, Mac};
use crate::isa::simd::bits;
use crate::isa::{Simd, Vector};

/// Both operands are of type `T`. A product of bytes fits 16 bits, but the sum of two might not.
pub struct Long<T>(PhantomData<T>);

/// The first two bytes of each group, and then the last two: so each half yields one sum for each column.
const RIGHT_ORDER: [u8; 16] = [0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15];
const LEFT_ORDER: [u8; 16] = [0, 1, 0, 1, 0, 1, 0, 1, 2, 3, 2, 3, 2, 3, 2, 3];

macro_rules! long {
    ($type:ty, $multiply_low:ident, $multiply_high:ident, $add_pairs:ident) => {
        impl Mac for Long<$type> {
            type Simd = Neon;
            type Sum = i32;
            const TEMPORARIES: usize = Neon::IN_FLIGHT;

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

impl Mac for Long<i16> {
    type Simd = Neon;
    type Sum = i32;

    #[inline(always)]
    unsafe fn read_left(simd: Neon, source: *const u8) -> Groups<Neon> {
        // SAFETY: the caller's promise.
        Vector::new(simd, unsafe { simd.load_low(source, 4) })
    }

    #[inline(always)]
    unsafe fn accumulate(mut sums: Vector<Neon, i32>, left: Groups<Neon>, right: Groups<Neon>) -> Vector<Neon, i32> {
        let right = Neon.shuffle_bytes(right.register, bits(RIGHT_ORDER));
        // SAFETY: NEON is part of AArch64.
        unsafe {
            asm!(
                "smlal {0:v}.4s, {1:v}.4h, {2:v}.h[0]",
                "smlal2 {0:v}.4s, {1:v}.8h, {2:v}.h[1]",
                inout(vreg) sums.register,
                in(vreg) right,
                in(vreg_low16) left.register,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        sums
    }
}

/// Signed bytes by nibbles, lane by lane, into two 16-bit sums for each lane, which hold no more than eight steps.
pub struct LongNibbles;

impl Mac for LongNibbles {
    type Simd = Neon;
    type Sum = i16;
    const TEMPORARIES: usize = Neon::IN_FLIGHT;

    #[inline(always)]
    unsafe fn accumulate(mut sums: Vector<Neon, i16>, left: Groups<Neon>, right: Groups<Neon>) -> Vector<Neon, i16> {
        // SAFETY: NEON is part of AArch64.
        unsafe {
            asm!(
                "smlal {0:v}.8h, {1:v}.8b, {2:v}.8b",
                "smlal2 {0:v}.8h, {1:v}.16b, {2:v}.16b",
                inout(vreg) sums.register,
                in(vreg) Neon.shuffle_bytes(left.register, bits(RIGHT_ORDER)),
                in(vreg) Neon.shuffle_bytes(right.register, bits(RIGHT_ORDER)),
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        sums
    }
}
