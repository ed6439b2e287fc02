//! AArch64: detection. Every level has the same vectors; they differ in their multiply-accumulates.

pub mod dot;
pub mod long;
pub mod mmla;
mod neon;

use std::arch::{asm, is_aarch64_feature_detected as has};

pub use neon::Neon as Baseline;

use super::Level;

#[inline]
pub fn supports(level: Level) -> bool {
    match level {
        Level::Neon => true,
        Level::DotProd => has!("dotprod"),
        // Armv8.6 brought the two together.
        Level::I8mm => has!("i8mm") && has!("bf16") && supports(Level::DotProd),
        _ => false,
    }
}

/// Asks for the cache line at `address`, which may be anywhere.
#[inline(always)]
pub fn prefetch(address: *const u8) {
    // SAFETY: a prefetch never faults.
    unsafe { asm!("prfm pldl1keep, [{}]", in(reg) address.addr(), options(nomem, nostack, preserves_flags)) }
}

/// Nothing to do: streamed stores are ordinary ones, since the cores notice a run of them by themselves.
#[inline(always)]
pub fn finish_streaming() {}

macro_rules! with_simd {
    (|$simd:ident| $kernel:expr) => {
        $crate::isa::enabled!($crate::isa::native::Baseline, $simd, $kernel)
    };
}

pub(crate) use with_simd;

super::simd::feature_sets! {
    with_dotprod: "dotprod",
    with_i8mm: "dotprod,i8mm,bf16",
}

/// `$sums`, after an instruction that adds products of `$a` and `$b` to it. These have no stable intrinsics.
macro_rules! multiply_into {
    ($sums:expr, $instruction:expr, $a:expr, $b:expr $(, $option:ident)?) => {{
        let mut sums = $sums;
        std::arch::asm!(
            $instruction,
            inout(vreg) sums.register,
            in(vreg) $a.register,
            in(vreg) $b.register,
            options($($option,)? nomem, nostack, preserves_flags),
        );
        sums
    }};
}

use multiply_into;
