//! Max pooling and global average pooling, in either layout.

use bytemuck::{cast_slice, cast_slice_mut};

use super::{Encoding, Extent, TensorElement, TensorLayout, TensorOperation, Window, check_same_kind};
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::isa::Lane;
use crate::kernel::layer::{
    MOST_SUMMED_FLOATS, Rescaled, Rounding, Terms, average_bytes, average_floats, largest_of_pixels,
};
use crate::kernel::window::{
    ByteSum, ByteWeights, Centred, FloatOrder, FloatSum, FloatWeights, Keep, Largest, Order, Ranked, Source, Sweep,
    slide,
};
use crate::shape::Axis;
use crate::threads::Threads;

/// The most bytes whose sum is sure to fit 32 bits.
const MOST_AVERAGED_BYTES: usize = 1 << 23;

/// The largest element of each window. Padding is the type's lowest value, and NaN is skipped.
#[derive(Clone, Copy, Debug)]
pub struct MaxPool {
    pub layout: TensorLayout,
    /// `F32`, `U8` or `I8`.
    pub dtype: DType,
    pub batch: usize,
    pub height: usize,
    pub width: usize,
    pub channels: usize,
    pub window: Window,
}

impl MaxPool {
    pub fn run<T: TensorElement>(&self, input: &[T], output: &mut [T], threads: Threads) -> Result {
        self.run_typed(input, output, threads)
    }

    fn sweep(&self) -> Result<Sweep> {
        let [(height, output_height), (width, output_width)] = self.window.axes([self.height, self.width])?;
        Ok(Sweep { height, width, output_height, output_width, channels: self.channels, multiplier: 1 })
    }

    fn pool<T: Lane>(
        &self,
        source: impl Source<Element = T, Cell = T>,
        input: &[T],
        output: &mut [T],
        threads: Threads,
    ) -> Result {
        match self.layout {
            TensorLayout::Nhwc => largest_of_pixels(threads, &self.sweep()?, source, input, output),
            TensorLayout::Nchw => slide(threads, &self.sweep()?, &Largest(source), &Keep, input, output),
        }
    }
}

impl TensorOperation for MaxPool {
    fn extents(&self) -> Result<[Extent; 2]> {
        let (Self { dtype, batch, height, width, channels, .. }, sweep) = (*self, self.sweep()?);
        ensure!(matches!(dtype, DType::F32 | DType::U8 | DType::I8), "type is {dtype}; it must be f32, u8 or i8");
        Ok([
            Extent::of("input", dtype, [batch, height, width, channels])?,
            Extent::of("output", dtype, [batch, sweep.output_height, sweep.output_width, channels])?,
        ])
    }

    fn run_checked(&self, input: &[u8], output: &mut [u8], threads: Threads) -> Result {
        match self.dtype {
            DType::F32 => self.pool(
                FloatOrder::<true> { padding: f32::NEG_INFINITY },
                cast_slice(input),
                cast_slice_mut(output),
                threads,
            ),
            dtype => self.pool(Ranked::new(dtype == DType::I8, false), input, output, threads),
        }
    }
}

/// The mean of each channel of each image.
///
/// With bytes, the exact sum of their distances from the zero point is multiplied in f32 by
/// `input.scale / (output.scale * pixels)`, and rounded with ties to even.
#[derive(Clone, Copy, Debug)]
pub struct GlobalAveragePool {
    pub layout: TensorLayout,
    pub batch: usize,
    pub height: usize,
    pub width: usize,
    pub channels: usize,
    pub input: Encoding,
    pub output: Encoding,
}

impl GlobalAveragePool {
    pub fn run<I: TensorElement, O: TensorElement>(&self, input: &[I], output: &mut [O], threads: Threads) -> Result {
        self.run_typed(input, output, threads)
    }

    fn sweep(&self) -> Sweep {
        let (pixels, channels) = (self.height * self.width, self.channels);
        let (height, width) = (Axis::new(1, 1), Axis::new(pixels, pixels));
        Sweep { height, width, output_height: 1, output_width: 1, channels, multiplier: 1 }
    }
}

impl TensorOperation for GlobalAveragePool {
    fn extents(&self) -> Result<[Extent; 2]> {
        let Self { batch, height, width, channels, input, output, .. } = *self;
        check_same_kind(input.checked("input")?, "output", output.checked("output")?)?;
        ensure!(height >= 1 && width >= 1, "height is {height} and width is {width}; each must be at least 1");
        ensure!(
            input.dtype == DType::F32 || height.saturating_mul(width) <= MOST_AVERAGED_BYTES,
            "height is {height} and width is {width}; bytes can be averaged over at most 2^23 pixels"
        );
        Ok([
            Extent::of("input", input.dtype, [batch, height, width, channels])?,
            Extent::of("output", output.dtype, [batch, 1, 1, channels])?,
        ])
    }

    fn run_checked(&self, input: &[u8], output: &mut [u8], threads: Threads) -> Result {
        let (sweep, pixels, from) = (self.sweep(), self.height * self.width, self.input);
        if from.dtype == DType::F32 {
            let (input, output) = (cast_slice(input), cast_slice_mut(output));
            if self.layout == TensorLayout::Nhwc {
                return average_floats(threads, [pixels, self.channels], input, output);
            }
            if pixels > MOST_SUMMED_FLOATS {
                // Each plane is an image of one channel.
                return average_floats(threads, [pixels, 1], input, output);
            }
            let sum =
                FloatSum { weights: FloatWeights::Shared(&(1.0 / pixels as f32)), order: Order::Rows, bias: None };
            return slide(threads, &sweep, &sum, &Keep, input, output);
        }
        let source = Centred::new(from.dtype == DType::I8, from.zero_point as i16);
        let multiplier = (from.scale / (self.output.scale * pixels as f32)).min(f32::MAX);
        let terms = Terms { starts: &[0], biases: &[0.0], multipliers: &[multiplier] };
        let narrow = Rescaled { terms, rounding: Rounding::new(self.output) };
        match self.layout {
            TensorLayout::Nhwc => average_bytes(threads, [pixels, self.channels], source, narrow, input, output),
            TensorLayout::Nchw => slide(
                threads,
                &sweep,
                &ByteSum { source, weights: ByteWeights::Shared(1), narrow },
                &Keep,
                input,
                output,
            ),
        }
    }
}
