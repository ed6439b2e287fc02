//! The dot products.

use std::marker::PhantomData;

use half::bf16;

use super::neon::Neon;
use super::{WithFeatures, multiply_into};
use crate::isa::mac::{Groups, Mac};
use crate::isa::{Simd, Vector};

/// The by-element form, which takes the left group from the first lane. A plain load then serves, where a broadcast would
/// take a turn on the vector pipes.
pub struct Dot<Left, Right>(PhantomData<(Left, Right)>);

/// The form that multiplies lane by lane.
pub struct LaneDot<Left, Right>(PhantomData<(Left, Right)>);

/// As `Dot<i8, i8>`, but later loads stay behind it: a tile that unpacks nibbles has no registers to hold them.
pub struct InOrder;

/// As `Dot<i8, i8>`, for an unsigned right operand, from which 128 is taken on its way into the register.
pub struct RightLowered;

macro_rules! dots {
    ($(
        $form:ty => $sum:ty, $chains:literal chains, $with_features:ident, |$left:ident, $right:ident|
        $instruction:literal, $a:expr, $b:expr $(, $option:ident)?;
    )*) => {$(
        impl Mac for $form {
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
                let group = Groups::new(simd, unsafe { simd.load_low(source, 4) });
                let by_element = const { matches!($instruction.as_bytes(), [.., b']']) };
                if by_element { group } else { Vector::splat(simd, group.lanes()[0]) }
            }

            #[inline(always)]
            unsafe fn accumulate(sums: Vector<Neon, $sum>, $left: Groups<Neon>, $right: Groups<Neon>) -> Vector<Neon, $sum> {
                // SAFETY: the caller's promise.
                unsafe { multiply_into!(sums, $instruction, $a, $b $(, $option)?) }
            }
        }
    )*};
}

dots! {
    Dot<i8, i8> => i32, 8 chains, with_dotprod, |a, b| "sdot {:v}.4s, {:v}.16b, {:v}.4b[0]", b, a, pure;
    Dot<u8, u8> => i32, 8 chains, with_dotprod, |a, b| "udot {:v}.4s, {:v}.16b, {:v}.4b[0]", b, a, pure;
    Dot<u8, i8> => i32, 8 chains, with_i8mm, |a, b| "sudot {:v}.4s, {:v}.16b, {:v}.4b[0]", b, a, pure;
    Dot<bf16, bf16> => f32, 1 chains, with_i8mm, |a, b| "bfdot {:v}.4s, {:v}.8h, {:v}.2h[0]", b, a, pure;
    LaneDot<i8, i8> => i32, 8 chains, with_dotprod, |a, b| "sdot {:v}.4s, {:v}.16b, {:v}.16b", a, b, pure;
    LaneDot<u8, u8> => i32, 8 chains, with_dotprod, |a, b| "udot {:v}.4s, {:v}.16b, {:v}.16b", a, b, pure;
    LaneDot<u8, i8> => i32, 8 chains, with_i8mm, |a, b| "usdot {:v}.4s, {:v}.16b, {:v}.16b", a, b, pure;
    InOrder => i32, 8 chains, with_dotprod, |a, b| "sdot {:v}.4s, {:v}.16b, {:v}.4b[0]", b, a;
    RightLowered => i32, 8 chains, with_dotprod, |a, b|
        "sdot {:v}.4s, {:v}.16b, {:v}.4b[0]", b ^ Vector::splat(Neon, 0x8080_8080), a, pure;
}
