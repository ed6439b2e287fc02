//! A linear layer with quantised weights, which is prepared once and run many times.

use std::fmt;

use bytemuck::{cast_slice, cast_slice_mut};

use super::{Extent, TensorElement};
use crate::dtype::DType;
use crate::error::{Result, ensure, invalid};
pub use crate::layer::linear::Int4Weights;
use crate::layer::linear::{Int4, Int8, Linear, PackedWeights};
use crate::shape::check_length;
use crate::threads::Threads;

/// So many products of 127 and -128 still fit 32 bits.
const MOST_INPUT_FEATURES: usize = 1 << 17;

/// The weights of one output after those of another. A layer keeps its own copy.
#[derive(Clone, Copy, Debug)]
pub enum LinearWeights<'a> {
    /// With one scale for each output.
    Int8 {
        weights: &'a [i8],
        scales: &'a [f32],
    },
    Int4(Int4Weights<'a>),
}

/// Everything about a linear layer but the number of rows.
#[derive(Clone, Copy, Debug)]
pub struct LinearParams<'a> {
    pub input_features: usize,
    pub output_features: usize,
    /// Each is f32, f16 or bf16.
    pub input_type: DType,
    pub output_type: DType,
    pub weights: LinearWeights<'a>,
    /// One for each output.
    pub bias: Option<&'a [f32]>,
}

impl LinearParams<'_> {
    /// Checks all but the arrays, and gives how many bytes of weights, scales and bytes of zero points each output has.
    pub(crate) fn lengths(&self) -> Result<[usize; 3]> {
        let inputs = self.input_features;
        ensure!(
            (1..=MOST_INPUT_FEATURES).contains(&inputs),
            "input_features is {inputs}; it must be 1 to {MOST_INPUT_FEATURES}"
        );
        ensure!(self.output_features >= 1, "output_features is 0; it must be at least 1");
        for (name, dtype) in [("input_type", self.input_type), ("output_type", self.output_type)] {
            ensure!(
                matches!(dtype, DType::F32 | DType::F16 | DType::Bf16),
                "{name} is {dtype}; it must be f32, f16 or bf16"
            );
        }
        let LinearWeights::Int4(Int4Weights { group_size, .. }) = self.weights else { return Ok([inputs, 1, 0]) };
        ensure!(matches!(group_size, 32 | 64 | 128), "group_size is {group_size}; it must be 32, 64 or 128");
        let groups = inputs.div_ceil(group_size);
        Ok([groups * group_size / 2, groups, groups.div_ceil(2)])
    }
}

/// `output = input * transposed weights + bias`. Any number of threads may run one layer at once.
///
/// Each row of the input is quantised to int8: in the groups of int4 weights, or as a whole for int8 ones. So a row's
/// results depend on neither the other rows nor the threads.
///
/// ```
/// use cpukern::ops::layers::{LinearLayer, LinearParams, LinearWeights};
/// use cpukern::{DType, Threads};
///
/// let layer = LinearLayer::new(&LinearParams {
///     input_features: 3,
///     output_features: 2,
///     input_type: DType::F32,
///     output_type: DType::F32,
///     weights: LinearWeights::Int8 { weights: &[1, 2, 3, -1, 0, 1], scales: &[0.5, 2.0] },
///     bias: Some(&[0.0, 10.0]),
/// })?;
/// let mut output = [0.0_f32; 2];
/// layer.run(1, &[127.0_f32, 1.0, -1.0], &mut output, Threads::Caller)?;
/// assert_eq!(output, [63.0, -246.0]);
/// # Ok::<(), cpukern::Error>(())
/// ```
pub struct LinearLayer {
    /// The type and the features of the input, and of the output.
    ends: [(DType, usize); 2],
    linear: Linear,
}

impl LinearLayer {
    pub fn new(params: &LinearParams) -> Result<Self> {
        let LinearParams { input_features: inputs, output_features: outputs, input_type, output_type, bias, .. } =
            *params;
        let [weight_bytes, scale_count, zero_point_bytes] = params.lengths()?;
        let check_arrays = |weights: usize, scales: &[f32]| {
            check_length("weights", weights, &[outputs, weight_bytes])?;
            check_length("scales", scales.len(), &[outputs, scale_count])?;
            check_length("bias", bias.map_or(outputs, <[_]>::len), &[outputs])?;
            let bad = scales.iter().position(|scale| !scale.is_finite());
            bad.map_or(Ok(()), |index| Err(invalid!("scales[{index}] is {:?}; it must be finite", scales[index])))
        };
        let weights = match params.weights {
            LinearWeights::Int8 { weights, scales } => {
                check_arrays(weights.len(), scales)?;
                PackedWeights::Int8(Int8::new(weights, scales, inputs)?)
            }
            LinearWeights::Int4(source) => {
                check_arrays(source.weights.len(), source.scales)?;
                if let Some(zero_points) = source.zero_points {
                    check_length("zero_points", zero_points.len(), &[outputs, zero_point_bytes])?;
                }
                PackedWeights::Int4(Int4::new(&source, inputs, outputs)?)
            }
        };
        let linear = Linear::new(weights, outputs, bias, input_type, output_type)?;
        Ok(Self { ends: [(input_type, inputs), (output_type, outputs)], linear })
    }

    /// Both buffers have `rows` rows, one after another.
    pub fn run<I: TensorElement, O: TensorElement>(
        &self,
        rows: usize,
        input: &[I],
        output: &mut [O],
        threads: Threads,
    ) -> Result {
        let [input_extent, output_extent] = self.extents(rows)?;
        input_extent.check("input", input)?;
        output_extent.check("output", output)?;
        self.run_checked(rows, cast_slice(input), cast_slice_mut(output), threads)
    }

    /// Those of the input and the output.
    #[inline]
    pub(crate) fn extents(&self, rows: usize) -> Result<[Extent; 2]> {
        let extent = |name, (dtype, features)| Extent::of(name, dtype, [rows, features]);
        Ok([extent("input", self.ends[0])?, extent("output", self.ends[1])?])
    }

    /// The buffers are as [`Self::extents`] says, and aligned for their elements.
    #[inline]
    pub(crate) fn run_checked(&self, rows: usize, input: &[u8], output: &mut [u8], threads: Threads) -> Result {
        if rows == 0 { Ok(()) } else { self.linear.run(rows, input, output, threads) }
    }
}

impl fmt::Debug for LinearLayer {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let [(input, inputs), (output, outputs)] = self.ends;
        write!(formatter, "LinearLayer from {inputs} of {input} to {outputs} of {output}")
    }
}
