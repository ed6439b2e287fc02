//! The bf16 dot product, which flushes subnormals.

use std::arch::asm;
use std::arch::x86_64::__m512i;

use super::{Avx512, WithFeatures};
use crate::isa::Vector;
use crate::isa::mac::{Groups, Mac};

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
        // SAFETY: the caller's promise.
        sums.with(unsafe { dot(sums.register, left.register, right.register) })
    }
}

/// The intrinsic may take an operand from memory, whose address Bochs gets wrong. This form can be tested there.
#[inline]
#[target_feature(enable = "avx512bf16,avx512f")]
fn dot(mut sums: __m512i, left: __m512i, right: __m512i) -> __m512i {
    // SAFETY: the features are enabled, and any bits are bf16 values.
    unsafe {
        asm!(
            "vdpbf16ps {}, {}, {}",
            inout(zmm_reg) sums,
            in(zmm_reg) left,
            in(zmm_reg) right,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sums
}
