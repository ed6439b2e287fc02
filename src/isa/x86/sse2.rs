//! SSE2, which every x86-64 CPU has.

use std::arch::x86_64::*;

use super::{extreme, greater_unsigned, shared_methods};
use crate::isa::lane::id::*;
use crate::isa::simd::{bits, instructions};
use crate::isa::{Integer, Lane, Simd, lanewise};

#[derive(Clone, Copy)]
pub struct Sse2;

impl Simd for Sse2 {
    type Register = __m128i;
    const REGISTERS: usize = 16;

    #[inline(always)]
    unsafe fn assume() -> Self {
        Self
    }

    instructions! {
        add<Lane> {
            I8 | U8 => _mm_add_epi8, I16 | U16 => _mm_add_epi16, I32 | U32 => _mm_add_epi32,
            I64 | U64 => _mm_add_epi64, F32 => _mm_add_ps, F64 => _mm_add_pd,
        }
        sub<Lane> {
            I8 | U8 => _mm_sub_epi8, I16 | U16 => _mm_sub_epi16, I32 | U32 => _mm_sub_epi32,
            I64 | U64 => _mm_sub_epi64, F32 => _mm_sub_ps, F64 => _mm_sub_pd,
        }
        mul<Lane> { I16 | U16 => _mm_mullo_epi16, I32 | U32 => mul_32, F32 => _mm_mul_ps, F64 => _mm_mul_pd }
        div<Float> { F32 => _mm_div_ps, F64 => _mm_div_pd }
        min<Lane> {
            U8 => _mm_min_epu8, I16 => _mm_min_epi16, F32 => _mm_min_ps, F64 => _mm_min_pd,
            I8 | U16 | I32 | U32 => extreme::<Self, T, false>,
        }
        max<Lane> {
            U8 => _mm_max_epu8, I16 => _mm_max_epi16, F32 => _mm_max_ps, F64 => _mm_max_pd,
            I8 | U16 | I32 | U32 => extreme::<Self, T, true>,
        }
        equal<Lane> {
            I8 | U8 => _mm_cmpeq_epi8, I16 | U16 => _mm_cmpeq_epi16, I32 | U32 => _mm_cmpeq_epi32,
            F32 => _mm_cmpeq_ps, F64 => _mm_cmpeq_pd,
        }
        greater<Lane> {
            I8 => _mm_cmpgt_epi8, I16 => _mm_cmpgt_epi16, I32 => _mm_cmpgt_epi32,
            F32 => _mm_cmpgt_ps, F64 => _mm_cmpgt_pd,
            U8 => greater_unsigned::<Self, i8>, U16 => greater_unsigned::<Self, i16>, U32 => greater_unsigned::<Self, i32>,
        }
        add_saturating<Integer> { I8 => _mm_adds_epi8, U8 => _mm_adds_epu8, I16 => _mm_adds_epi16, U16 => _mm_adds_epu16 }
        and<Lane> { _ => _mm_and_si128 }
        or<Lane> { _ => _mm_or_si128 }
        xor<Lane> { _ => _mm_xor_si128 }
        zip_low<Lane> {
            I8 | U8 => _mm_unpacklo_epi8, I16 | U16 => _mm_unpacklo_epi16,
            I32 | U32 | F32 => _mm_unpacklo_epi32, _ => _mm_unpacklo_epi64,
        }
        zip_high<Lane> {
            I8 | U8 => _mm_unpackhi_epi8, I16 | U16 => _mm_unpackhi_epi16,
            I32 | U32 | F32 => _mm_unpackhi_epi32, _ => _mm_unpackhi_epi64,
        }
    }

    shared_methods! {
        splat: _mm_set1_epi8 _mm_set1_epi16 _mm_set1_epi32 _mm_set1_epi64x;
        left: _mm_sll_epi16 _mm_sll_epi32 _mm_sll_epi64;
        right: _mm_srl_epi16 _mm_srl_epi32 _mm_srl_epi64, signed _mm_sra_epi16 _mm_sra_epi32;
        pack: _mm_packs_epi16 _mm_packus_epi16 _mm_packs_epi32;
        shuffle: _mm_shuffle_ps;
        dot_pairs(a, b): _mm_madd_epi16;
        i32_to_f32(a): _mm_cvtepi32_ps;
        round_to_i32(a): _mm_cvtps_epi32;
        truncate_to_i32(a): _mm_cvttps_epi32;
    }

    #[inline(always)]
    fn widen<Narrow: Integer, Wide: Integer>(self, mut a: __m128i) -> __m128i {
        let zero = self.splat(0u8);
        // Every lane of the extension is all ones or all zeros, so it widens by zipping with itself.
        let mut extension = if Narrow::LOWEST.to_i64() < 0 { self.greater::<Narrow>(zero, a) } else { zero };
        let doubles = |bytes| (size_of::<Narrow>()..size_of::<Wide>()).contains(&bytes);
        if doubles(1) {
            (a, extension) = (self.zip_low::<u8>(a, extension), self.zip_low::<u8>(extension, extension));
        }
        if doubles(2) {
            (a, extension) = (self.zip_low::<u16>(a, extension), self.zip_low::<u16>(extension, extension));
        }
        if doubles(4) { self.zip_low::<u32>(a, extension) } else { a }
    }

    #[inline(always)]
    fn any(self, a: __m128i) -> bool {
        // SAFETY: SSE2 is part of x86-64.
        unsafe { _mm_movemask_epi8(self.equal::<u8>(a, self.splat(0u8))) != 0xFFFF }
    }

    #[inline(always)]
    unsafe fn stream(self, target: *mut u8, a: __m128i) {
        // SAFETY: the caller vouches for the target.
        unsafe { _mm_stream_si128(target.cast(), a) }
    }
}

/// SSE2 multiplies only the even 32-bit lanes.
#[inline(always)]
fn mul_32(a: __m128i, b: __m128i) -> __m128i {
    // SAFETY: SSE2 is part of x86-64.
    unsafe {
        let (even, odd) = (_mm_mul_epu32(a, b), _mm_mul_epu32(_mm_srli_epi64::<32>(a), _mm_srli_epi64::<32>(b)));
        _mm_unpacklo_epi32(_mm_shuffle_epi32::<8>(even), _mm_shuffle_epi32::<8>(odd))
    }
}
