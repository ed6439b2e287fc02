//! AVX2, with FMA and F16C.

use std::arch::x86_64::*;

use super::{Baseline, WithFeatures, extreme, greater_unsigned, shared_methods, widen_with};
use crate::isa::lane::id::*;
use crate::isa::simd::{bits, instructions};
use crate::isa::{Integer, Lane, Simd, lanewise};

#[derive(Clone, Copy)]
pub struct Avx2(());

impl Simd for Avx2 {
    type Register = __m256i;
    const REGISTERS: usize = 16;

    #[inline(always)]
    unsafe fn assume() -> Self {
        Self(())
    }

    #[inline(always)]
    fn enable<T>(self, kernel: impl FnOnce() -> T) -> T {
        // SAFETY: the token proves that the features are there.
        unsafe { kernel.with_avx2() }
    }

    instructions! {
        add<Lane> {
            I8 | U8 => _mm256_add_epi8, I16 | U16 => _mm256_add_epi16, I32 | U32 => _mm256_add_epi32,
            I64 | U64 => _mm256_add_epi64, F32 => _mm256_add_ps, F64 => _mm256_add_pd,
        }
        sub<Lane> {
            I8 | U8 => _mm256_sub_epi8, I16 | U16 => _mm256_sub_epi16, I32 | U32 => _mm256_sub_epi32,
            I64 | U64 => _mm256_sub_epi64, F32 => _mm256_sub_ps, F64 => _mm256_sub_pd,
        }
        mul<Lane> {
            I16 | U16 => _mm256_mullo_epi16, I32 | U32 => _mm256_mullo_epi32, F32 => _mm256_mul_ps, F64 => _mm256_mul_pd,
        }
        div<Float> { F32 => _mm256_div_ps, F64 => _mm256_div_pd }
        min<Lane> {
            I8 => _mm256_min_epi8, U8 => _mm256_min_epu8, I16 => _mm256_min_epi16, U16 => _mm256_min_epu16,
            I32 => _mm256_min_epi32, U32 => _mm256_min_epu32, F32 => _mm256_min_ps, F64 => _mm256_min_pd,
            _ => extreme::<Self, T, false>,
        }
        max<Lane> {
            I8 => _mm256_max_epi8, U8 => _mm256_max_epu8, I16 => _mm256_max_epi16, U16 => _mm256_max_epu16,
            I32 => _mm256_max_epi32, U32 => _mm256_max_epu32, F32 => _mm256_max_ps, F64 => _mm256_max_pd,
            _ => extreme::<Self, T, true>,
        }
        equal<Lane> {
            I8 | U8 => _mm256_cmpeq_epi8, I16 | U16 => _mm256_cmpeq_epi16, I32 | U32 => _mm256_cmpeq_epi32,
            I64 | U64 => _mm256_cmpeq_epi64, F32 => _mm256_cmp_ps::<_CMP_EQ_OQ>, F64 => _mm256_cmp_pd::<_CMP_EQ_OQ>,
        }
        greater<Lane> {
            I8 => _mm256_cmpgt_epi8, I16 => _mm256_cmpgt_epi16, I32 => _mm256_cmpgt_epi32, I64 => _mm256_cmpgt_epi64,
            U8 => greater_unsigned::<Self, i8>, U16 => greater_unsigned::<Self, i16>,
            U32 => greater_unsigned::<Self, i32>, U64 => greater_unsigned::<Self, i64>,
            F32 => _mm256_cmp_ps::<_CMP_GT_OQ>, F64 => _mm256_cmp_pd::<_CMP_GT_OQ>,
        }
        add_saturating<Integer> {
            I8 => _mm256_adds_epi8, U8 => _mm256_adds_epu8, I16 => _mm256_adds_epi16, U16 => _mm256_adds_epu16,
        }
        and<Lane> { _ => _mm256_and_si256 }
        or<Lane> { _ => _mm256_or_si256 }
        xor<Lane> { _ => _mm256_xor_si256 }
        zip_low<Lane> {
            I8 | U8 => _mm256_unpacklo_epi8, I16 | U16 => _mm256_unpacklo_epi16,
            I32 | U32 | F32 => _mm256_unpacklo_epi32, _ => _mm256_unpacklo_epi64,
        }
        zip_high<Lane> {
            I8 | U8 => _mm256_unpackhi_epi8, I16 | U16 => _mm256_unpackhi_epi16,
            I32 | U32 | F32 => _mm256_unpackhi_epi32, _ => _mm256_unpackhi_epi64,
        }
    }

    shared_methods! {
        splat: _mm256_set1_epi8 _mm256_set1_epi16 _mm256_set1_epi32 _mm256_set1_epi64x;
        left: _mm256_sll_epi16 _mm256_sll_epi32 _mm256_sll_epi64;
        right: _mm256_srl_epi16 _mm256_srl_epi32 _mm256_srl_epi64, signed _mm256_sra_epi16 _mm256_sra_epi32;
        pack: _mm256_packs_epi16 _mm256_packus_epi16 _mm256_packs_epi32 _mm256_packus_epi32;
        shuffle: _mm256_shuffle_ps;
        mul_add(a, b, addend): _mm256_fmadd_ps;
        shuffle_bytes(a, indices): _mm256_shuffle_epi8;
        permute(a, indices): _mm256_permutevar8x32_epi32;
        dot_pairs(a, b): _mm256_madd_epi16;
        dot_byte_pairs(a, b): _mm256_maddubs_epi16;
        i32_to_f32(a): _mm256_cvtepi32_ps;
        round_to_i32(a): _mm256_cvtps_epi32;
        truncate_to_i32(a): _mm256_cvttps_epi32;
        f16_to_f32(a): _mm256_cvtph_ps;
    }

    widen_with! {
        I8 => { 2 => _mm256_cvtepi8_epi16, 4 => _mm256_cvtepi8_epi32, 8 => _mm256_cvtepi8_epi64 }
        U8 => { 2 => _mm256_cvtepu8_epi16, 4 => _mm256_cvtepu8_epi32, 8 => _mm256_cvtepu8_epi64 }
        I16 => { 4 => _mm256_cvtepi16_epi32, 8 => _mm256_cvtepi16_epi64 }
        U16 => { 4 => _mm256_cvtepu16_epi32, 8 => _mm256_cvtepu16_epi64 }
        I32 => { 8 => _mm256_cvtepi32_epi64 }
        U32 => { 8 => _mm256_cvtepu32_epi64 }
    }

    #[inline(always)]
    fn f32_to_f16(self, a: __m256i) -> __m256i {
        // SAFETY: the token proves that the instructions are there.
        unsafe { _mm256_zextsi128_si256(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(bits(a))) }
    }

    #[inline(always)]
    fn select<T: Lane>(self, mask: __m256i, set: __m256i, clear: __m256i) -> __m256i {
        // SAFETY: the token proves that the instruction is there.
        unsafe { _mm256_blendv_epi8(clear, set, mask) }
    }

    #[inline(always)]
    fn any(self, a: __m256i) -> bool {
        // SAFETY: the token proves that the instruction is there.
        unsafe { _mm256_testz_si256(a, a) == 0 }
    }

    #[inline(always)]
    fn upper_half(self, a: __m256i) -> __m256i {
        self.zip_blocks(a, a)[1]
    }

    #[inline(always)]
    fn join_lower_halves(self, a: __m256i, b: __m256i) -> __m256i {
        self.zip_blocks(a, b)[0]
    }

    #[inline(always)]
    fn zip_blocks(self, a: __m256i, b: __m256i) -> [__m256i; 2] {
        // SAFETY: the token proves that the instruction is there.
        unsafe { [_mm256_permute2x128_si256::<0x20>(a, b), _mm256_permute2x128_si256::<0x31>(a, b)] }
    }

    #[inline(always)]
    fn splat_block(self, block: u128) -> __m256i {
        // SAFETY: the token proves that the instruction is there.
        unsafe { _mm256_broadcastsi128_si256(bits(block)) }
    }

    #[inline(always)]
    unsafe fn load_low(self, source: *const u8, bytes: usize) -> __m256i {
        // SAFETY: the caller vouches for the bytes, and the token for the instructions.
        unsafe {
            match bytes {
                32 => _mm256_loadu_si256(source.cast()),
                _ => _mm256_zextsi128_si256(Baseline.load_low(source, bytes)),
            }
        }
    }

    #[inline(always)]
    unsafe fn load_blocks(self, source: *const u8, stride: usize) -> __m256i {
        // SAFETY: the caller vouches for the blocks, and the token for the instructions.
        unsafe { _mm256_loadu2_m128i(source.add(stride).cast(), source.cast()) }
    }

    // AVX2's masked moves have no byte form, and their stores take tens of cycles on AMD.
    #[inline(always)]
    unsafe fn load_partial(self, source: *const u8, bytes: usize) -> __m256i {
        // SAFETY: the whole block and the rest make up the caller's bytes; the token proves the instructions.
        unsafe {
            let rest = Baseline.load_partial(source.add(bytes & 16), bytes & 15);
            if bytes < 16 {
                _mm256_zextsi128_si256(rest)
            } else {
                _mm256_set_m128i(rest, _mm_loadu_si128(source.cast()))
            }
        }
    }

    #[inline(always)]
    unsafe fn store_partial(self, target: *mut u8, mut a: __m256i, bytes: usize) {
        // SAFETY: the whole block and the rest make up the caller's bytes; the token proves the instructions.
        unsafe {
            if bytes >= 16 {
                _mm_storeu_si128(target.cast(), bits(a));
                a = self.upper_half(a);
            }
            Baseline.store_partial(target.add(bytes & 16), bits(a), bytes & 15);
        }
    }

    #[inline(always)]
    unsafe fn stream(self, target: *mut u8, a: __m256i) {
        // SAFETY: the caller vouches for the target, and the token for the instruction.
        unsafe { _mm256_stream_si256(target.cast(), a) }
    }
}
