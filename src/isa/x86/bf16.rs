//! The bf16 dot product, which flushes subnormals.

use std::arch::x86_64::{__m512bh, __m512i, _mm512_dpbf16_ps};
use std::mem::transmute;

use super::{Avx512, WithFeatures};
use crate::isa::Vector;
use crate::isa::mac::{Groups, Mac};
use crate::isa::simd::bits;

pub struct Bf16Pairs;

impl Mac for Bf16Pairs {
    type Simd = Avx512;
    type Sum = f32;

    #[inline(always)]
    unsafe fn enable(kernel: impl FnOnce()) {
        // SAFETY: the caller's promise.
        unsafe { kernel.with_avx512_bf16() }
    }

    #[inline(always)]
    unsafe fn accumulate(
        sums: Vector<Avx512, f32>,
        left: Groups<Avx512>,
        right: Groups<Avx512>,
    ) -> Vector<Avx512, f32> {
        // SAFETY: the caller's promise; any bits are bf16 values.
        unsafe {
            let [left, right] = transmute::<[__m512i; 2], [__m512bh; 2]>([left.register, right.register]);
            sums.with(bits(_mm512_dpbf16_ps(bits(sums.register), left, right)))
        }
    }
}
