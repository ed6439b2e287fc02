//! The dot products, in their by-element form: a plain load then serves for the left group, where a broadcast would take
//! a turn on the vector pipes.

use std::marker::PhantomData;

use half::bf16;

use super::neon::Neon;
use super::{WithFeatures, multiply_into};
use crate::isa::mac::{Groups, Mac};
use crate::isa::{Simd, Vector};

pub struct Dot<Left, Right>(PhantomData<(Left, Right)>);

macro_rules! dots {
    ($(<$left:ty, $right:ty> => $sum:ty, $chains:literal chains, $with_features:ident: $instruction:literal;)*) => {$(
        impl Mac for Dot<$left, $right> {
            type Simd = Neon;
            type Sum = $sum;
            const CHAINS: usize = $chains;

            #[inline(always)]
            unsafe fn enable(kernel: impl FnOnce()) {
                // SAFETY: the caller's promise.
                unsafe { kernel.$with_features() }
            }

            #[inline(always)]
            unsafe fn read_left(simd: Neon, source: *const u8) -> Groups<Neon> {
                // SAFETY: the caller's promise.
                Vector::new(simd, unsafe { simd.load_low(source, 4) })
            }

            #[inline(always)]
            unsafe fn accumulate(sums: Vector<Neon, $sum>, left: Groups<Neon>, right: Groups<Neon>) -> Vector<Neon, $sum> {
                // SAFETY: the caller's promise.
                unsafe { multiply_into!(sums, $instruction, right, left, pure) }
            }
        }
    )*};
}

dots! {
    <i8, i8> => i32, 8 chains, with_dotprod: "sdot {:v}.4s, {:v}.16b, {:v}.4b[0]";
    <u8, u8> => i32, 8 chains, with_dotprod: "udot {:v}.4s, {:v}.16b, {:v}.4b[0]";
    <u8, i8> => i32, 8 chains, with_i8mm: "sudot {:v}.4s, {:v}.16b, {:v}.4b[0]";
    <bf16, bf16> => f32, 1 chains, with_i8mm: "bfdot {:v}.4s, {:v}.8h, {:v}.2h[0]";
}
