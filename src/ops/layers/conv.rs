//! A convolution that is prepared once and run many times.

use std::fmt;

use bytemuck::{cast_slice, cast_slice_mut};

use super::{Encoding, Extent, TensorElement, TensorLayout, Window, check_same_kind};
use crate::dtype::DType;
use crate::error::{Result, ensure, invalid};
use crate::gemm::Convolution;
use crate::layer::{Epilogue, Route, Scales, Tensors};
use crate::operand::Operand;
use crate::ops::conv::ConvShape;
use crate::shape::{Overhang, check_length};
use crate::threads::Threads;

/// OIHW weights, with one bias and one scale for each output channel. A layer keeps its own copy.
#[derive(Clone, Copy, Debug)]
pub enum ConvWeights<'a> {
    F32 {
        weights: &'a [f32],
        bias: Option<&'a [f32]>,
    },
    /// A bias is in steps of the input's scale times its channel's.
    I8 {
        weights: &'a [i8],
        scales: &'a [f32],
        bias: Option<&'a [i32]>,
    },
}

/// Everything about a convolution but the batch.
#[derive(Clone, Copy, Debug)]
pub struct ConvParams<'a> {
    /// Of the input, the residual and the output.
    pub layout: TensorLayout,
    /// Of the input.
    pub height: usize,
    pub width: usize,
    pub input_channels: usize,
    pub output_channels: usize,
    pub groups: usize,
    pub window: Window,
    pub weights: ConvWeights<'a>,
    pub input: Encoding,
    pub output: Encoding,
    /// An int8 layer needs it if calls pass a residual. A float layer ignores it.
    pub residual: Option<Encoding>,
    /// The lowest and the highest output, as real values.
    pub clamp: Option<[f32; 2]>,
    /// Rules out Winograd's method, which is faster for 3 x 3 kernels, but with floats less precise.
    pub direct: bool,
}

impl ConvParams<'_> {
    /// Checks all but the weights, and gives the shape for one image.
    pub(crate) fn shape(&self) -> Result<Convolution> {
        let Self { input_channels, output_channels, .. } = *self;
        ensure!(input_channels >= 1, "input_channels is 0; it must be at least 1");
        ensure!(output_channels >= 1, "output_channels is 0; it must be at least 1");
        let [(y, _), (x, _)] = self.window.axes([self.height, self.width])?;
        let shape =
            ConvShape { batch: 1, input_channels, output_channels, y, x }.checked(self.groups, Overhang::Refused)?;
        let input = self.input.checked("input")?;
        check_same_kind(input, "output", self.output.checked("output")?)?;
        extents(&shape, input.dtype, self.output.dtype)?;
        Ok(shape)
    }

    fn range(&self) -> Result<[f32; 2]> {
        let [lowest, highest] = self.clamp.unwrap_or([f32::NEG_INFINITY, f32::INFINITY]);
        ensure!(lowest <= highest, "output_min is {lowest:?} and output_max is {highest:?}; they must be in order");
        Ok([lowest, highest])
    }
}

/// `output = clamp(convolution + bias + residual)`. Any number of threads may run one layer at once.
///
/// With bytes, a sum is exact and padding is the zero point. Then, in f32 with each step rounded,
/// `(sum + bias) * (input.scale * weight_scale / output.scale) + (residual - its zero point) * (its scale / output.scale)`
/// is rounded to an integer with ties to even, and the output's zero point is added.
pub struct ConvLayer {
    shape: Convolution,
    input: DType,
    output: DType,
    residual: Option<DType>,
    route: Route,
    epilogue: Epilogue,
}

impl ConvLayer {
    pub fn new(params: &ConvParams) -> Result<Self> {
        let (shape, range, channels) = (params.shape()?, params.range()?, params.output_channels);
        let (input, output) = (params.input.checked("input")?, params.output);
        let check_lengths = |weights: usize, bias: Option<usize>| {
            check_length("weights", weights, &[channels, shape.input_channels, shape.y.kernel, shape.x.kernel])?;
            check_length("bias", bias.unwrap_or(channels), &[channels])
        };
        let (route, epilogue, residual) = match params.weights {
            ConvWeights::F32 { weights, bias } if input.dtype == DType::F32 => {
                check_lengths(weights.len(), bias.map(<[_]>::len))?;
                let route = Route::new(&shape, params.layout, input, cast_slice(weights), params.direct)?;
                (route, Epilogue::for_floats(channels, bias, range)?, Some(Encoding::F32))
            }
            ConvWeights::I8 { weights, scales, bias } if input.dtype != DType::F32 => {
                check_lengths(weights.len(), bias.map(<[_]>::len))?;
                check_weight_scales(scales, channels)?;
                let residual = params.residual.map(|residual| residual.checked("residual")).transpose()?;
                residual.map_or(Ok(()), |residual| check_same_kind(input, "residual", residual))?;
                let route = Route::new(&shape, params.layout, input, cast_slice(weights), params.direct)?;
                let scales = Scales { input, weights: scales, residual, output };
                let epilogue = Epilogue::for_integers(weights, bias, scales, &route, range)?;
                (route, epilogue, residual)
            }
            _ => return Err(invalid!("weights must be f32 if and only if input.type is; that is {}", input.dtype)),
        };
        let residual = residual.map(|residual| residual.dtype);
        Ok(Self { shape, input: input.dtype, output: output.dtype, residual, route, epilogue })
    }

    /// The height and the width of the output.
    pub fn output_size(&self) -> [usize; 2] {
        [self.shape.output_height, self.shape.output_width]
    }

    /// The residual has the output's shape, and may be what the output holds. If its bytes have the other signedness,
    /// pass their bits.
    pub fn run<I: TensorElement, O: TensorElement>(
        &self,
        batch: usize,
        input: &[I],
        residual: Option<Operand<O>>,
        output: &mut [O],
        threads: Threads,
    ) -> Result {
        let [input_extent, output_extent] = self.extents(batch)?;
        input_extent.check("input", input)?;
        output_extent.check("output", output)?;
        residual.map_or(Ok(()), |residual| residual.check_length("residual", output.len()))?;
        let residual = residual.map(|residual| match residual {
            Operand::Slice(residual) => Operand::Slice(cast_slice(residual)),
            Operand::Output => Operand::Output,
        });
        self.run_checked(batch, Tensors { input: cast_slice(input), residual, output: cast_slice_mut(output) }, threads)
    }

    /// Those of the input and the output.
    #[inline]
    pub(crate) fn extents(&self, batch: usize) -> Result<[Extent; 2]> {
        extents(&Convolution { images: batch, ..self.shape }, self.input, self.output)
    }

    /// The tensors are as [`Self::extents`] says.
    #[inline]
    pub(crate) fn run_checked(&self, batch: usize, tensors: Tensors, threads: Threads) -> Result {
        ensure!(
            tensors.residual.is_none() || self.residual.is_some(),
            "residual is given, but the layer was created without a residual.scale"
        );
        if batch == 0 {
            return Ok(());
        }
        self.route.run(&Convolution { images: batch, ..self.shape }, &self.epilogue, tensors, threads)
    }
}

impl fmt::Debug for ConvLayer {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "ConvLayer from {} to {}: {:?}", self.input, self.output, self.shape)
    }
}

#[inline]
fn extents(shape: &Convolution, input: DType, output: DType) -> Result<[Extent; 2]> {
    let Convolution { images, groups, output_height, output_width, .. } = *shape;
    Ok([
        Extent::of("input", input, [images, shape.y.input, shape.x.input, groups * shape.input_channels])?,
        Extent::of("output", output, [images, output_height, output_width, groups * shape.output_channels])?,
    ])
}

/// A channel of zeros may have a scale of 0.
fn check_weight_scales(scales: &[f32], channels: usize) -> Result {
    check_length("weight_scales", scales.len(), &[channels])?;
    match scales.iter().position(|scale| !(0.0..=f32::MAX).contains(scale)) {
        Some(index) => {
            Err(invalid!("weight_scales[{index}] is {:?}; it must be finite and not negative", scales[index]))
        }
        None => Ok(()),
    }
}
