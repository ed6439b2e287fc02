//! AVX-512 F, BW, DQ and VL.

use std::arch::x86_64::*;

use super::{Avx2, WithFeatures, shared_methods, widen_with};
use crate::isa::lane::id::*;
use crate::isa::simd::{bits, instructions};
use crate::isa::{Integer, Lane, Simd, lanewise};

#[derive(Clone, Copy)]
pub struct Avx512(());

/// Comparisons give a vector, as elsewhere; the compiler cancels the move against the one in `select`.
macro_rules! comparison {
    ($name:ident { $($lanes:pat => $expand:ident($compare:expr),)* }) => {
        #[inline(always)]
        fn $name<T: Lane>(self, a: __m512i, b: __m512i) -> __m512i {
            match T::ID {
                // SAFETY: the token proves that the instructions are there.
                $($lanes => unsafe { $expand($compare(bits(a), bits(b))) },)*
            }
        }
    };
}

impl Simd for Avx512 {
    type Register = __m512i;
    const REGISTERS: usize = 32;
    const MASKS: bool = true;

    #[inline(always)]
    unsafe fn assume() -> Self {
        Self(())
    }

    #[inline(always)]
    fn enable<T>(self, kernel: impl FnOnce() -> T) -> T {
        // SAFETY: the token proves that the features are there.
        unsafe { kernel.with_avx512() }
    }

    instructions! {
        add<Lane> {
            I8 | U8 => _mm512_add_epi8, I16 | U16 => _mm512_add_epi16, I32 | U32 => _mm512_add_epi32,
            I64 | U64 => _mm512_add_epi64, F32 => _mm512_add_ps, F64 => _mm512_add_pd,
        }
        sub<Lane> {
            I8 | U8 => _mm512_sub_epi8, I16 | U16 => _mm512_sub_epi16, I32 | U32 => _mm512_sub_epi32,
            I64 | U64 => _mm512_sub_epi64, F32 => _mm512_sub_ps, F64 => _mm512_sub_pd,
        }
        mul<Lane> {
            I16 | U16 => _mm512_mullo_epi16, I32 | U32 => _mm512_mullo_epi32, F32 => _mm512_mul_ps, F64 => _mm512_mul_pd,
        }
        div<Float> { F32 => _mm512_div_ps, F64 => _mm512_div_pd }
        min<Lane> {
            I8 => _mm512_min_epi8, U8 => _mm512_min_epu8, I16 => _mm512_min_epi16, U16 => _mm512_min_epu16,
            I32 => _mm512_min_epi32, U32 => _mm512_min_epu32, I64 => _mm512_min_epi64, U64 => _mm512_min_epu64,
            F32 => _mm512_min_ps, F64 => _mm512_min_pd,
        }
        max<Lane> {
            I8 => _mm512_max_epi8, U8 => _mm512_max_epu8, I16 => _mm512_max_epi16, U16 => _mm512_max_epu16,
            I32 => _mm512_max_epi32, U32 => _mm512_max_epu32, I64 => _mm512_max_epi64, U64 => _mm512_max_epu64,
            F32 => _mm512_max_ps, F64 => _mm512_max_pd,
        }
        add_saturating<Integer> {
            I8 => _mm512_adds_epi8, U8 => _mm512_adds_epu8, I16 => _mm512_adds_epi16, U16 => _mm512_adds_epu16,
        }
        and<Lane> { _ => _mm512_and_si512 }
        or<Lane> { _ => _mm512_or_si512 }
        xor<Lane> { _ => _mm512_xor_si512 }
        zip_low<Lane> {
            I8 | U8 => _mm512_unpacklo_epi8, I16 | U16 => _mm512_unpacklo_epi16,
            I32 | U32 | F32 => _mm512_unpacklo_epi32, _ => _mm512_unpacklo_epi64,
        }
        zip_high<Lane> {
            I8 | U8 => _mm512_unpackhi_epi8, I16 | U16 => _mm512_unpackhi_epi16,
            I32 | U32 | F32 => _mm512_unpackhi_epi32, _ => _mm512_unpackhi_epi64,
        }
    }

    comparison!(equal {
        I8 | U8 => _mm512_movm_epi8(_mm512_cmpeq_epi8_mask),
        I16 | U16 => _mm512_movm_epi16(_mm512_cmpeq_epi16_mask),
        I32 | U32 => _mm512_movm_epi32(_mm512_cmpeq_epi32_mask),
        I64 | U64 => _mm512_movm_epi64(_mm512_cmpeq_epi64_mask),
        F32 => _mm512_movm_epi32(_mm512_cmp_ps_mask::<_CMP_EQ_OQ>),
        _ => _mm512_movm_epi64(_mm512_cmp_pd_mask::<_CMP_EQ_OQ>),
    });

    comparison!(greater {
        I8 => _mm512_movm_epi8(_mm512_cmpgt_epi8_mask),
        U8 => _mm512_movm_epi8(_mm512_cmpgt_epu8_mask),
        I16 => _mm512_movm_epi16(_mm512_cmpgt_epi16_mask),
        U16 => _mm512_movm_epi16(_mm512_cmpgt_epu16_mask),
        I32 => _mm512_movm_epi32(_mm512_cmpgt_epi32_mask),
        U32 => _mm512_movm_epi32(_mm512_cmpgt_epu32_mask),
        I64 => _mm512_movm_epi64(_mm512_cmpgt_epi64_mask),
        U64 => _mm512_movm_epi64(_mm512_cmpgt_epu64_mask),
        F32 => _mm512_movm_epi32(_mm512_cmp_ps_mask::<_CMP_GT_OQ>),
        _ => _mm512_movm_epi64(_mm512_cmp_pd_mask::<_CMP_GT_OQ>),
    });

    shared_methods! {
        splat: _mm512_set1_epi8 _mm512_set1_epi16 _mm512_set1_epi32 _mm512_set1_epi64;
        left: _mm512_sll_epi16 _mm512_sll_epi32 _mm512_sll_epi64;
        right: _mm512_srl_epi16 _mm512_srl_epi32 _mm512_srl_epi64, signed _mm512_sra_epi16 _mm512_sra_epi32;
        pack: _mm512_packs_epi16 _mm512_packus_epi16 _mm512_packs_epi32 _mm512_packus_epi32;
        shuffle: _mm512_shuffle_ps;
        mul_add(a, b, addend): _mm512_fmadd_ps;
        shuffle_bytes(a, indices): _mm512_shuffle_epi8;
        dot_pairs(a, b): _mm512_madd_epi16;
        dot_byte_pairs(a, b): _mm512_maddubs_epi16;
        i32_to_f32(a): _mm512_cvtepi32_ps;
        round_to_i32(a): _mm512_cvtps_epi32;
        truncate_to_i32(a): _mm512_cvttps_epi32;
        f16_to_f32(a): _mm512_cvtph_ps;
    }

    widen_with! {
        I8 => { 2 => _mm512_cvtepi8_epi16, 4 => _mm512_cvtepi8_epi32, 8 => _mm512_cvtepi8_epi64 }
        U8 => { 2 => _mm512_cvtepu8_epi16, 4 => _mm512_cvtepu8_epi32, 8 => _mm512_cvtepu8_epi64 }
        I16 => { 4 => _mm512_cvtepi16_epi32, 8 => _mm512_cvtepi16_epi64 }
        U16 => { 4 => _mm512_cvtepu16_epi32, 8 => _mm512_cvtepu16_epi64 }
        I32 => { 8 => _mm512_cvtepi32_epi64 }
        U32 => { 8 => _mm512_cvtepu32_epi64 }
    }

    #[inline(always)]
    fn permute(self, a: __m512i, indices: __m512i) -> __m512i {
        // SAFETY: the token proves that the instruction is there.
        unsafe { _mm512_permutexvar_epi32(indices, a) }
    }

    #[inline(always)]
    fn f32_to_f16(self, a: __m512i) -> __m512i {
        // SAFETY: the token proves that the instructions are there.
        unsafe { _mm512_zextsi256_si512(_mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(bits(a))) }
    }

    #[inline(always)]
    fn select<T: Lane>(self, mask: __m512i, set: __m512i, clear: __m512i) -> __m512i {
        // SAFETY: the token proves that the instructions are there.
        unsafe {
            match const { size_of::<T>() } {
                1 => _mm512_mask_blend_epi8(_mm512_movepi8_mask(mask), clear, set),
                2 => _mm512_mask_blend_epi16(_mm512_movepi16_mask(mask), clear, set),
                4 => _mm512_mask_blend_epi32(_mm512_movepi32_mask(mask), clear, set),
                _ => _mm512_mask_blend_epi64(_mm512_movepi64_mask(mask), clear, set),
            }
        }
    }

    #[inline(always)]
    fn any(self, a: __m512i) -> bool {
        // SAFETY: the token proves that the instruction is there.
        unsafe { _mm512_test_epi32_mask(a, a) != 0 }
    }

    #[inline(always)]
    fn upper_half(self, a: __m512i) -> __m512i {
        // SAFETY: the token proves that the instruction is there.
        unsafe { _mm512_shuffle_i64x2::<0xEE>(a, a) }
    }

    #[inline(always)]
    fn join_lower_halves(self, a: __m512i, b: __m512i) -> __m512i {
        // SAFETY: the token proves that the instruction is there.
        unsafe { _mm512_inserti64x4::<1>(a, bits(b)) }
    }

    #[inline(always)]
    fn zip_blocks(self, a: __m512i, b: __m512i) -> [__m512i; 2] {
        // SAFETY: the token proves that the instructions are there.
        unsafe {
            [
                _mm512_permutex2var_epi64(a, _mm512_setr_epi64(0, 1, 8, 9, 2, 3, 10, 11), b),
                _mm512_permutex2var_epi64(a, _mm512_setr_epi64(4, 5, 12, 13, 6, 7, 14, 15), b),
            ]
        }
    }

    #[inline(always)]
    fn splat_block(self, block: u128) -> __m512i {
        // SAFETY: the token proves that the instruction is there.
        unsafe { _mm512_broadcast_i32x4(bits(block)) }
    }

    #[inline(always)]
    unsafe fn load_low(self, source: *const u8, bytes: usize) -> __m512i {
        // SAFETY: the caller vouches for the bytes, and the token for the instructions, AVX2's among them.
        unsafe {
            match bytes {
                64 => _mm512_loadu_si512(source.cast()),
                _ => _mm512_zextsi256_si512(Avx2::assume().load_low(source, bytes)),
            }
        }
    }

    #[inline(always)]
    unsafe fn load_blocks(self, source: *const u8, stride: usize) -> __m512i {
        // SAFETY: the caller vouches for the blocks, and the token for the instructions, AVX2's among them.
        unsafe {
            let low = _mm512_castsi256_si512(Avx2::assume().load_blocks(source, stride));
            _mm512_inserti64x4::<1>(low, Avx2::assume().load_blocks(source.add(2 * stride), stride))
        }
    }

    #[inline(always)]
    unsafe fn load_partial(self, source: *const u8, bytes: usize) -> __m512i {
        // SAFETY: the caller vouches for the bytes under the mask; the others are not accessed.
        unsafe { _mm512_maskz_loadu_epi8(_bzhi_u64(u64::MAX, bytes as u32), source.cast()) }
    }

    #[inline(always)]
    unsafe fn store_partial(self, target: *mut u8, a: __m512i, bytes: usize) {
        // SAFETY: the caller vouches for the bytes under the mask; the others are not accessed.
        unsafe { _mm512_mask_storeu_epi8(target.cast(), _bzhi_u64(u64::MAX, bytes as u32), a) }
    }

    #[inline(always)]
    unsafe fn stream(self, target: *mut u8, a: __m512i) {
        // SAFETY: the caller vouches for the target, and the token for the instruction.
        unsafe { _mm512_stream_si512(target.cast(), a) }
    }
}
