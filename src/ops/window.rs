//! The shape that depthwise convolution and pooling have in common.

use crate::error::Result;
use crate::kernel::window::Sweep;
use crate::shape::{Axis, Overhang, check_length};

/// The sizes of an operation that slides a window over each plane of an NCHW tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WindowShape {
    pub batch: usize,
    pub channels: usize,
    pub y: Axis,
    pub x: Axis,
}

impl WindowShape {
    /// The rows and columns of an output plane.
    #[inline(always)]
    pub(crate) fn outputs(&self, overhang: Overhang) -> Result<[usize; 2]> {
        Ok([self.y.outputs("height", overhang)?, self.x.outputs("width", overhang)?])
    }

    /// Checks the shape, and the lengths of the input and the output.
    #[inline(always)]
    pub(crate) fn sweep(&self, overhang: Overhang, input: usize, output: usize) -> Result<Sweep> {
        let (Self { batch, channels, y, x }, [output_height, output_width]) = (*self, self.outputs(overhang)?);
        check_length("input", input, &[batch, channels, y.input, x.input])?;
        check_length("output", output, &[batch, channels, output_height, output_width])?;
        Ok(Sweep { height: y, width: x, output_height, output_width, channels, multiplier: 1 })
    }

    /// Checks that each channel has a weight for each tap, and counts the taps.
    #[inline(always)]
    pub(crate) fn check_weights(&self, weights: usize) -> Result<usize> {
        check_length("weights", weights, &[self.channels, self.y.kernel, self.x.kernel])?;
        Ok(self.y.kernel.wrapping_mul(self.x.kernel))
    }

    #[inline(always)]
    pub(crate) fn check_bias<T>(&self, bias: Option<&[T]>) -> Result {
        check_length("bias", bias.map_or(self.channels, <[T]>::len), &[self.channels])
    }
}
