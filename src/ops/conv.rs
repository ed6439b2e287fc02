//! Convolution of NCHW tensors with OIHW weights as they are, with the same results on every CPU.

use bytemuck::{cast_slice, cast_slice_mut};

use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::gemm::{
    Accumulate, Convolution, Epilogue, Filters, Left, Mirrored, Patches, ShiftToBytes, Summation, Winograd,
    kernel_for_packing, winograd_is_faster,
};
use crate::isa::level;
use crate::kernel::window::{AddOld, FloatSum, FloatWeights, Keep, Order, Sweep, slide};
use crate::numeric::Saturation;
use crate::operand::Bytes;
use crate::shape::{Axis, Overhang, check_length};
use crate::threads::Threads;
use crate::view::{Matrix, MatrixMut};

/// The sizes of a convolution.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConvShape {
    pub batch: usize,
    pub input_channels: usize,
    pub output_channels: usize,
    pub y: Axis,
    pub x: Axis,
}

impl ConvShape {
    #[inline]
    pub(crate) fn checked(&self, groups: usize, overhang: Overhang) -> Result<Convolution> {
        let Self { batch, input_channels, output_channels, y, x } = *self;
        ensure!(
            groups >= 1 && input_channels.is_multiple_of(groups) && output_channels.is_multiple_of(groups),
            "groups is {groups}; it must divide the {input_channels} input and {output_channels} output channels"
        );
        Ok(Convolution {
            images: batch,
            groups,
            input_channels: input_channels / groups,
            output_channels: output_channels / groups,
            y,
            x,
            output_height: y.outputs("height", overhang)?,
            output_width: x.outputs("width", overhang)?,
        })
    }

    #[inline]
    fn check_lengths(&self, shape: &Convolution, [input, weights, output]: [usize; 3], bias: Option<usize>) -> Result {
        let Self { batch, input_channels, output_channels, y, x } = *self;
        check_length("input", input, &[batch, input_channels, y.input, x.input])?;
        check_length("weights", weights, &[output_channels, shape.input_channels, y.kernel, x.kernel])?;
        check_length("output", output, &[batch, output_channels, shape.output_height, shape.output_width])?;
        check_length("bias", bias.unwrap_or(output_channels), &[output_channels])
    }
}

/// `output = saturate(sum + bias)`, in which padding and inserted cells are 0 and sums wrap at 32 bits.
#[derive(Clone, Copy, Debug)]
pub struct ConvInt8<'a> {
    pub shape: ConvShape,
    pub input: Bytes<'a>,
    pub weights: &'a [i8],
    /// One for each output channel.
    pub bias: Option<&'a [i16]>,
    pub saturation: Saturation,
}

impl ConvInt8<'_> {
    /// Unsigned results are stored as their bits.
    pub fn run(&self, output: &mut [i8], threads: Threads) -> Result {
        let Self { input, weights, bias, saturation, .. } = *self;
        let shape = self.shape.checked(1, Overhang::Refused)?;
        self.shape.check_lengths(&shape, [input.bits().len(), weights.len(), output.len()], bias.map(<[_]>::len))?;
        if output.is_empty() {
            return Ok(());
        }
        if winograd_is_faster(&shape, input.dtype(), || kernel_for_packing(level(), Summation::Integer, DType::I8)) {
            let output = MatrixMut::new(cast_slice_mut(output), DType::I8, shape.planes());
            return Winograd {
                shape: &shape,
                input: input.bits(),
                dtype: input.dtype(),
                channels_last: false,
                zero_point: 0,
                filters: Filters::Plain(cast_slice(weights)),
                epilogue: &ShiftToBytes { output, bias, saturation },
            }
            .run(threads);
        }
        let weights = Matrix::new(cast_slice(weights), DType::I8, shape.weights());
        let output = MatrixMut::new(cast_slice_mut(output), DType::I8, shape.output());
        let patches = Patches { shape: &shape, input: input.bits(), dtype: input.dtype(), padding: 0 };
        convolve(Summation::Integer, &weights, &patches, &ShiftToBytes { output, bias, saturation }, threads)
    }
}

/// `output = sum + bias`, where the sum runs over input channel, kernel row and kernel column, and rounds each product and
/// each addition. A kernel that overhangs the padded input by less than a stride gives one output.
#[derive(Clone, Copy, Debug)]
pub struct ConvF32<'a> {
    pub shape: ConvShape,
    pub groups: usize,
    pub input: &'a [f32],
    pub weights: &'a [f32],
    /// One for each output channel.
    pub bias: Option<&'a [f32]>,
    /// Mirror the kernel in both axes.
    pub flip: bool,
    /// Last of all, add what the output held.
    pub add_to_output: bool,
}

impl ConvF32<'_> {
    pub fn run(&self, output: &mut [f32], threads: Threads) -> Result {
        let Self { groups, input, weights, bias, flip, add_to_output, .. } = *self;
        let shape = self.shape.checked(groups, Overhang::Clipped)?;
        self.shape.check_lengths(&shape, [input.len(), weights.len(), output.len()], bias.map(<[_]>::len))?;
        if output.is_empty() {
            return Ok(());
        }
        if let Some(sweep) = shape.as_sweep() {
            return self.run_depthwise(sweep, output, threads);
        }
        let weights = Matrix::new(cast_slice(weights), DType::F32, shape.weights());
        let mirrored = Mirrored { weights, taps: shape.taps() };
        let weights: &dyn Left = if flip && shape.taps() > 1 { &mirrored } else { &weights };
        let output = MatrixMut::new(cast_slice_mut(output), DType::F32, shape.output());
        let patches = Patches { shape: &shape, input: cast_slice(input), dtype: DType::F32, padding: 0 };
        convolve(Summation::Unfused, weights, &patches, &Accumulate { output, bias, groups, add_to_output }, threads)
    }

    fn run_depthwise(&self, sweep: Sweep, output: &mut [f32], threads: Threads) -> Result {
        let sum = FloatSum {
            weights: FloatWeights::PerChannel { weights: self.weights, taps: sweep.height.kernel * sweep.width.kernel },
            order: if self.flip { Order::Mirrored } else { Order::Rows },
            bias: self.bias,
        };
        if self.add_to_output {
            slide(threads, &sweep, &sum, &AddOld, self.input, output)
        } else {
            slide(threads, &sweep, &sum, &Keep, self.input, output)
        }
    }
}

#[inline]
fn convolve(
    summation: Summation,
    weights: &dyn Left,
    patches: &Patches,
    inner: &dyn Epilogue,
    threads: Threads,
) -> Result {
    patches.convolve(kernel_for_packing(level(), summation, weights.dtype()), weights, 0, inner, threads)
}
