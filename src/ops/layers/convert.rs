//! Quantising, dequantising and changing the layout of a tensor, in one pass.

use bytemuck::{cast_slice, cast_slice_mut};

use super::{Encoding, Extent, TensorElement, TensorLayout, TensorOperation};
use crate::dtype::DType;
use crate::error::Result;
use crate::kernel::layer::{Dequantize, Quantize, Requantize, Rounding, convert_in_order};
use crate::kernel::transpose::{Conversion, Shape, transpose, transpose_converted};
use crate::threads::Threads;

/// Gives a tensor another encoding, another layout, or both.
///
/// Quantising divides by the scale, rounds with ties to even, adds the zero point and saturates; NaN gives the lowest
/// byte. Between two encodings of bytes, values are dequantised and quantised again. Equal encodings keep every bit.
#[derive(Clone, Copy, Debug)]
pub struct ConvertTensor {
    pub batch: usize,
    pub height: usize,
    pub width: usize,
    pub channels: usize,
    pub input_layout: TensorLayout,
    pub output_layout: TensorLayout,
    pub input: Encoding,
    pub output: Encoding,
}

impl ConvertTensor {
    pub fn run<I: TensorElement, O: TensorElement>(&self, input: &[I], output: &mut [O], threads: Threads) -> Result {
        self.run_typed(input, output, threads)
    }

    /// Each image as the matrix to transpose, unless its elements keep their order.
    fn transposition(&self) -> Option<Shape> {
        let (pixels, channels) = (self.height * self.width, self.channels);
        let (rows, columns) =
            if self.input_layout == TensorLayout::Nhwc { (pixels, channels) } else { (channels, pixels) };
        (self.input_layout != self.output_layout && rows > 1 && columns > 1).then(|| Shape::dense(rows, columns))
    }

    fn convert<C: Conversion>(&self, conversion: &C, input: &[u8], output: &mut [u8], threads: Threads) -> Result {
        let (input, output) = (cast_slice(input), cast_slice_mut(output));
        let Some(shape) = self.transposition() else { return convert_in_order(threads, conversion, input, output) };
        let image = shape.rows * shape.columns;
        let mut images = input.chunks_exact(image).zip(output.chunks_exact_mut(image));
        images.try_for_each(|(input, output)| transpose_converted(shape, conversion, input, output, threads))
    }

    fn keep_bits(&self, input: &[u8], output: &mut [u8], threads: Threads) -> Result {
        let Some(shape) = self.transposition() else {
            output.copy_from_slice(input);
            return Ok(());
        };
        let size = self.input.dtype.size();
        let image = shape.rows * shape.columns * size;
        let mut images = input.chunks_exact(image).zip(output.chunks_exact_mut(image));
        images.try_for_each(|(input, output)| transpose(shape, size, input, output, threads))
    }
}

impl TensorOperation for ConvertTensor {
    fn extents(&self) -> Result<[Extent; 2]> {
        let dimensions = [self.batch, self.height, self.width, self.channels];
        Ok([
            Extent::of("input", self.input.checked("input")?.dtype, dimensions)?,
            Extent::of("output", self.output.checked("output")?.dtype, dimensions)?,
        ])
    }

    fn run_checked(&self, input: &[u8], output: &mut [u8], threads: Threads) -> Result {
        let (from, to) = (self.input.checked("input")?, self.output.checked("output")?);
        let dequantize = || Dequantize::new(from.dtype == DType::I8, from.zero_point, from.scale);
        let quantize = || Quantize { scale: to.scale, rounding: Rounding::new(to) };
        match (from.dtype, to.dtype) {
            _ if from == to => self.keep_bits(input, output, threads),
            (DType::F32, _) => self.convert(&quantize(), input, output, threads),
            (_, DType::F32) => self.convert(&dequantize(), input, output, threads),
            _ => self.convert(&Requantize(dequantize(), quantize()), input, output, threads),
        }
    }
}
