//! Depthwise convolution of NCHW tensors, with the same results on every CPU. With one weight, it is average pooling.

use bytemuck::cast_slice_mut;

use super::window::WindowShape;
use crate::error::Result;
use crate::kernel::window::{ByteSum, ByteWeights, Centred, FloatSum, FloatWeights, Keep, Order, Shifted, slide};
use crate::numeric::Saturation;
use crate::operand::Bytes;
use crate::shape::Overhang;
use crate::threads::Threads;

/// The weights of a depthwise convolution.
#[derive(Clone, Copy, Debug)]
pub enum Weights<'a, T, Shared = T> {
    /// One weight for every tap of every channel.
    Shared(Shared),
    /// Indexed by channel, kernel row and kernel column.
    PerChannel(&'a [T]),
}

/// `output = saturate(sum + bias)`, in which padding and inserted cells are 0 and sums wrap at 32 bits.
#[derive(Clone, Copy, Debug)]
pub struct DepthwiseInt8<'a> {
    pub shape: WindowShape,
    pub input: Bytes<'a>,
    pub weights: Weights<'a, i8, u8>,
    /// One for each channel.
    pub bias: Option<&'a [i16]>,
    pub saturation: Saturation,
}

impl DepthwiseInt8<'_> {
    /// Unsigned results are stored as their bits.
    #[inline]
    pub fn run(&self, output: &mut [i8], threads: Threads) -> Result {
        let Self { ref shape, input, bias, saturation, .. } = *self;
        let sweep = shape.sweep(Overhang::Refused, input.bits().len(), output.len())?;
        shape.check_bias(bias)?;
        let weights = match self.weights {
            Weights::Shared(weight) => ByteWeights::Shared(weight),
            Weights::PerChannel(weights) => {
                ByteWeights::PerChannel { weights, taps: shape.check_weights(weights.len())? }
            }
        };
        let source = Centred::new(matches!(input, Bytes::Signed(_)), 0);
        let fold = ByteSum { source, weights, narrow: Shifted { bias, saturation } };
        slide(threads, &sweep, &fold, &Keep, input.bits(), cast_slice_mut(output))
    }
}

/// `output = even + odd + bias`, in which padding and inserted cells are 0.
///
/// The cells of a window are numbered row by row, the holes of a dilated one included. `even` is the running sum of the
/// products with even numbers, and `odd` that of the others; each product and each addition is rounded. A kernel that
/// overhangs the padded input by less than a stride gives one output, and is clipped before it is numbered.
#[derive(Clone, Copy, Debug)]
pub struct DepthwiseF32<'a> {
    pub shape: WindowShape,
    pub input: &'a [f32],
    pub weights: Weights<'a, f32>,
    /// One for each channel.
    pub bias: Option<&'a [f32]>,
}

impl DepthwiseF32<'_> {
    #[inline]
    pub fn run(&self, output: &mut [f32], threads: Threads) -> Result {
        let Self { ref shape, input, bias, .. } = *self;
        let sweep = shape.sweep(Overhang::Clipped, input.len(), output.len())?;
        shape.check_bias(bias)?;
        let weights = match self.weights {
            Weights::Shared(ref weight) => FloatWeights::Shared(weight),
            Weights::PerChannel(weights) => {
                FloatWeights::PerChannel { weights, taps: shape.check_weights(weights.len())? }
            }
        };
        slide(threads, &sweep, &FloatSum { weights, order: Order::EvenAndOdd, bias }, &Keep, input, output)
    }
}
