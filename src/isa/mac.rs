//! Multiply-accumulate on 32-bit lanes: the one instruction that a tile of a matrix product repeats.
//!
//! One f32, two 16-bit values or four bytes fill a lane, so every kind has the same form.

use std::marker::PhantomData;

use super::{Lane, Simd, Vector};

/// Lanes whose contents only a [`Mac`] interprets.
pub type Groups<S> = Vector<S, u32>;

pub trait Mac: 'static {
    type Simd: Simd;
    type Sum: Lane;
    /// How many independent sums keep the unit busy, if they may be added up in any order; otherwise 1.
    const CHAINS: usize = 1;
    /// Registers that `accumulate` needs besides its operands.
    const TEMPORARIES: usize = 1;
    /// Whether it has [`accumulate_square`](Self::accumulate_square).
    const HAS_SQUARES: bool = false;

    /// As [`Simd::enable`].
    ///
    /// # Safety
    /// The CPU must have the instruction.
    #[inline(always)]
    unsafe fn enable(kernel: impl FnOnce()) {
        // SAFETY: the caller's promise.
        unsafe { Self::Simd::assume() }.enable(kernel)
    }

    /// One group of the left operand, in the form that `accumulate` takes.
    ///
    /// # Safety
    /// `source` must be readable for four bytes.
    #[inline(always)]
    unsafe fn read_left(simd: Self::Simd, source: *const u8) -> Groups<Self::Simd> {
        // SAFETY: the caller's promise.
        Vector::splat(simd, unsafe { source.cast::<u32>().read_unaligned() })
    }

    /// # Safety
    /// The CPU must have the instruction.
    unsafe fn accumulate(
        sums: Vector<Self::Simd, Self::Sum>,
        left: Groups<Self::Simd>,
        right: Groups<Self::Simd>,
    ) -> Vector<Self::Simd, Self::Sum>;

    /// Adds the products of two rows and two columns, each two groups deep, to a 2 x 2 square of sums. Every sum gets
    /// the bits that two calls of `accumulate` would give it.
    ///
    /// # Safety
    /// The CPU must have the instruction.
    unsafe fn accumulate_square(
        _sums: Vector<Self::Simd, Self::Sum>,
        _rows: Groups<Self::Simd>,
        _columns: Groups<Self::Simd>,
    ) -> Vector<Self::Simd, Self::Sum> {
        unreachable!("this instruction has no squares")
    }
}

macro_rules! vector_macs {
    ($($(#[$doc:meta])* $name:ident: $sum:ty, $temporaries:expr, |$sums:ident, $left:ident, $right:ident| $result:expr;)*) => {$(
        $(#[$doc])*
        pub struct $name<S>(PhantomData<S>);

        impl<S: Simd> Mac for $name<S> {
            type Simd = S;
            type Sum = $sum;
            const TEMPORARIES: usize = $temporaries;

            #[inline(always)]
            unsafe fn accumulate($sums: Vector<S, $sum>, $left: Groups<S>, $right: Groups<S>) -> Vector<S, $sum> {
                $result
            }
        }
    )*};
}

vector_macs! {
    /// f32, with the product and the sum rounded separately: the same bits on every CPU.
    MultiplyThenAdd: f32, S::IN_FLIGHT, |sums, left, right| sums + left.cast() * right.cast();
    /// f32, rounded once where the level can.
    Fused: f32, 1, |sums, left, right| left.cast::<f32>().mul_add(right.cast(), sums);
    /// The same, with room for the right operand to be widened.
    FusedWidened: f32, S::IN_FLIGHT, |sums, left, right| left.cast::<f32>().mul_add(right.cast(), sums);
    /// Pairs of i16. Bytes are widened for it, since x86's byte multiply before VNNI saturates.
    WordPairs: i32, S::IN_FLIGHT, |sums, left, right| sums + left.cast::<i16>().dot_pairs(right.cast());
}

#[cfg(not(target_arch = "aarch64"))]
vector_macs! {
    /// Signed bytes by unsigned nibbles, into two 16-bit sums for each lane, which hold no more than eight steps.
    NibblePairs: i16, S::IN_FLIGHT, |sums, left, right| sums + right.cast::<u8>().dot_byte_pairs(left.cast());
}
