//! The dot products of VNNI. That of bytes takes one unsigned and one signed operand.

use std::arch::asm;
use std::arch::x86_64::{_mm256_dpbusd_avx_epi32, _mm256_dpwssd_avx_epi32, _mm512_dpbusd_epi32, _mm512_dpwssd_epi32};
use std::marker::PhantomData;

use super::{Avx2, Avx512, WithFeatures};
use crate::isa::mac::{Groups, Mac};
use crate::isa::{Simd, Vector};

pub const LEFT_UNSIGNED: u8 = 0;
pub const RIGHT_UNSIGNED: u8 = 1;
/// Both are signed in memory, and 128 is added to the left one on its way into the register.
pub const LEFT_RAISED: u8 = 2;
/// Pairs of i16.
pub const WORDS: u8 = 3;

pub struct Vnni<S, const SIGNS: u8>(PhantomData<S>);

macro_rules! vnni {
    ($simd:ty, $with_features:ident, $bytes:ident, $words:ident, $feature:literal, $class:ident) => {
        impl $simd {
            /// A constant that the compiler does not know. It would flip the bits before the broadcast, which then is a
            /// shuffle and no longer a plain load.
            #[inline]
            #[target_feature(enable = $feature)]
            fn top_bits(self) -> <Self as Simd>::Register {
                let mut bits = self.splat(0x80u8);
                // SAFETY: there is no instruction.
                unsafe { asm!("/* {} */", inout($class) bits, options(pure, nomem, nostack, preserves_flags)) };
                bits
            }
        }

        impl<const SIGNS: u8> Mac for Vnni<$simd, SIGNS> {
            type Simd = $simd;
            type Sum = i32;
            // Two pipes, four cycles each.
            const CHAINS: usize = 8;

            #[inline(always)]
            unsafe fn enable(kernel: impl FnOnce()) {
                // SAFETY: the caller's promise.
                unsafe { kernel.$with_features() }
            }

            #[inline(always)]
            unsafe fn accumulate(
                sums: Vector<$simd, i32>,
                left: Groups<$simd>,
                right: Groups<$simd>,
            ) -> Vector<$simd, i32> {
                if SIGNS == WORDS {
                    // SAFETY: the caller's promise.
                    return sums.with(unsafe { $words(sums.register, left.register, right.register) });
                }
                let (unsigned, signed) = match SIGNS {
                    LEFT_UNSIGNED => (left, right),
                    RIGHT_UNSIGNED => (right, left),
                    // SAFETY: the token proves that the feature is there.
                    _ => (left ^ left.with(unsafe { left.simd.top_bits() }), right),
                };
                // SAFETY: the caller's promise.
                sums.with(unsafe { $bytes(sums.register, unsigned.register, signed.register) })
            }
        }
    };
}

vnni!(Avx2, with_avx_vnni, _mm256_dpbusd_avx_epi32, _mm256_dpwssd_avx_epi32, "avx2", ymm_reg);
vnni!(Avx512, with_avx512_vnni, _mm512_dpbusd_epi32, _mm512_dpwssd_epi32, "avx512f", zmm_reg);
