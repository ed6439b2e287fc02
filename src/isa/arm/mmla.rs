//! The matrix multiplies, which do the work of two dot products. What they cannot take is left to those.

use std::marker::PhantomData;

use half::bf16;

use super::dot::Dot;
use super::neon::Neon;
use super::{WithFeatures, multiply_into};
use crate::isa::Vector;
use crate::isa::mac::{Groups, Mac};

pub struct Mmla<Left, Right>(PhantomData<(Left, Right)>);

type Sums<M> = Vector<Neon, <M as Mac>::Sum>;

macro_rules! matrix_multiplies {
    ($(<$left:ty, $right:ty>: $instruction:literal;)*) => {$(
        impl Mac for Mmla<$left, $right> {
            type Simd = Neon;
            type Sum = <Dot<$left, $right> as Mac>::Sum;
            const CHAINS: usize = Dot::<$left, $right>::CHAINS;
            const HAS_SQUARES: bool = true;

            #[inline(always)]
            unsafe fn enable(kernel: impl FnOnce()) {
                // SAFETY: the caller's promise.
                unsafe { kernel.with_i8mm() }
            }

            #[inline(always)]
            unsafe fn read_left(simd: Neon, source: *const u8) -> Groups<Neon> {
                // SAFETY: the caller's promise.
                unsafe { Dot::<$left, $right>::read_left(simd, source) }
            }

            #[inline(always)]
            unsafe fn accumulate(sums: Sums<Self>, left: Groups<Neon>, right: Groups<Neon>) -> Sums<Self> {
                // SAFETY: the caller's promise; this level includes the dot products.
                unsafe { Dot::<$left, $right>::accumulate(sums, left, right) }
            }

            #[inline(always)]
            unsafe fn accumulate_square(sums: Sums<Self>, rows: Groups<Neon>, columns: Groups<Neon>) -> Sums<Self> {
                // Not `pure`, so that later loads stay behind it: there are no registers to hold them.
                // SAFETY: the caller's promise.
                unsafe { multiply_into!(sums, $instruction, rows, columns) }
            }
        }
    )*};
}

matrix_multiplies! {
    <i8, i8>: "smmla {:v}.4s, {:v}.16b, {:v}.16b";
    <u8, i8>: "usmmla {:v}.4s, {:v}.16b, {:v}.16b";
    <bf16, bf16>: "bfmmla {:v}.4s, {:v}.8h, {:v}.8h";
}
