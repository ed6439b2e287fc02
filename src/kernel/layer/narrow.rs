//! The epilogue for a sliding window over planes of bytes, which has no residual and stores its own results.

use super::{Rounding, Terms};
use crate::isa::{Simd, Vector};
use crate::kernel::window::Narrow;

/// Gives the same bytes as a [`Sink`](super::Sink) does.
#[derive(Clone, Copy)]
pub struct Rescaled<'a> {
    /// If there is just one of each, all channels share it.
    pub terms: Terms<'a>,
    pub rounding: Rounding,
}

impl Narrow for Rescaled<'_> {
    /// The bias and the multiplier.
    type Channel<S: Simd> = ([Vector<S, f32>; 2], Rounding);

    fn varies_by_channel(&self) -> bool {
        self.terms.starts.len() > 1
    }

    #[inline(always)]
    fn channel<S: Simd>(&self, simd: S, channel: usize) -> (i32, Self::Channel<S>) {
        let (Terms { starts, biases, multipliers }, index) = (self.terms, channel.min(self.terms.starts.len() - 1));
        (starts[index], ([Vector::splat(simd, biases[index]), Vector::splat(simd, multipliers[index])], self.rounding))
    }

    #[inline(always)]
    fn packed_bytes<S: Simd>(
        ([bias, multiplier], rounding): Self::Channel<S>,
        sums: [Vector<S, i32>; 4],
    ) -> Vector<S, i8> {
        let mut values = [Vector::splat(bias.simd(), Rounding::FAR); 4];
        for part in 0..4 {
            values[part] = ((sums[part].to_f32() + bias) * multiplier).min(values[part]);
        }
        rounding.packed_bytes(values).cast()
    }
}
