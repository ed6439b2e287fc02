//! Works out, once for a layer, what its [`Sink`] needs.

use bytemuck::{cast_slice, cast_slice_mut};

use super::Route;
use crate::error::{Result, ensure};
use crate::kernel::layer::{Residual, Rounding, Sink, Stages, Terms};
use crate::operand::Operand;
use crate::scratch::Buffer;
use crate::tensor::Encoding;

/// Integers up to this are exact in f32.
const EXACT: u64 = 1 << 24;
/// No product of a 33-bit integer and a multiplier below this is infinite, nor the sum of two.
const LARGEST_MULTIPLIER: f32 = 1e27;

/// The scales and zero points of an int8 layer, each of them valid.
#[derive(Clone, Copy)]
pub struct Scales<'a> {
    pub input: Encoding,
    /// One for each output channel.
    pub weights: &'a [f32],
    pub residual: Option<Encoding>,
    pub output: Encoding,
}

pub struct Epilogue {
    /// The biases and, for integer sums, then the starts and the multipliers.
    tables: Buffer,
    /// Entries in each.
    length: usize,
    stages: Stages,
}

impl Epilogue {
    /// `range` is the lowest and the highest output.
    pub fn for_floats(channels: usize, bias: Option<&[f32]>, range: [f32; 2]) -> Result<Self> {
        let length = table_length(channels);
        let mut tables = Buffer::zeroed(4 * length)?;
        if let Some(bias) = bias {
            cast_slice_mut(&mut tables)[..channels].copy_from_slice(bias);
        }
        Ok(Self { tables, length, stages: Stages { range, ..Stages::default() } })
    }

    /// `weights` has a row for each channel, and `route` is where the sums come from.
    pub fn for_integers(
        weights: &[i8],
        bias: Option<&[i32]>,
        scales: Scales,
        route: &Route,
        range: [f32; 2],
    ) -> Result<Self> {
        let Scales { input, residual, output, .. } = scales;
        let (channels, zero) = (scales.weights.len(), route.zero());
        let length = table_length(channels * route.repeats());
        let mut tables = Buffer::zeroed(3 * 4 * length)?;
        let (biases, rest) = cast_slice_mut::<_, f32>(&mut tables).split_at_mut(length);
        let (starts, multipliers) = rest.split_at_mut(length);
        let starts: &mut [i32] = cast_slice_mut(starts);

        let residual = residual.map_or(Residual::default(), |residual| Residual::new(residual, output));
        let ratio = residual.multiplier;
        ensure!(ratio < LARGEST_MULTIPLIER, "residual.scale / output.scale is {ratio:e}; it must be below 1e27");
        let mut stages = Stages { residual, rounding: Rounding::clamped(output, range), ..Stages::default() };

        for (channel, weights) in weights.chunks_exact(weights.len() / channels).enumerate() {
            let (sum, magnitude) = sum_and_magnitude(weights);
            let reach = magnitude * input.largest_distance();
            ensure!(reach < 1 << 31, "weights of output channel {channel} can sum to {reach}, which overflows 32 bits");
            let multiplier = input.scale * scales.weights[channel] / output.scale;
            ensure!(
                multiplier < LARGEST_MULTIPLIER,
                "input.scale * weight_scales[{channel}] / output.scale is {multiplier:e}; it must be below 1e27"
            );
            let bias = bias.map_or(0, |bias| bias[channel]);
            let reach = reach + u64::from(bias.unsigned_abs());
            // Where no conversion rounds, the bias can be part of the integer sum for free.
            let early_bias = if reach <= EXACT { bias } else { 0 };
            starts[channel] = early_bias.wrapping_sub(zero.wrapping_mul(sum));
            (biases[channel], multipliers[channel]) = ((bias - early_bias) as f32, multiplier);
            stages.adds_biases |= bias != early_bias;
            stages.caps |= reach as f32 * multiplier + 255.0 * residual.multiplier >= (1 << 30) as f32;
        }
        for table in tables.chunks_exact_mut(4 * length) {
            (1..route.repeats()).for_each(|copy| table.copy_within(..4 * channels, 4 * channels * copy));
        }
        Ok(Self { tables, length, stages })
    }

    pub fn stages(&self) -> &Stages {
        &self.stages
    }

    #[inline]
    pub fn terms(&self) -> Terms<'_> {
        let (biases, rest) = cast_slice::<_, f32>(&self.tables).split_at(self.length);
        let (starts, multipliers) = rest.split_at(rest.len() / 2);
        Terms { starts: cast_slice(starts), biases, multipliers }
    }

    #[inline]
    pub fn sink<'a>(&'a self, residual: Option<Operand<'a, u8>>, output: &'a mut [u8]) -> Sink<'a> {
        Sink::new(self.terms(), self.stages, residual, output)
    }
}

/// Each table starts on a cache line.
fn table_length(channels: usize) -> usize {
    (channels + Terms::SLACK).next_multiple_of(16)
}

/// The wrapping sum of the weights, and the sum of their magnitudes.
fn sum_and_magnitude(weights: &[i8]) -> (i32, u64) {
    // In runs this short, 16 bits hold both.
    weights.chunks(256).fold((0i32, 0), |(sum, magnitude), run| {
        let run_sum: i16 = run.iter().map(|&weight| i16::from(weight)).sum();
        let run_magnitude: u16 = run.iter().map(|weight| u16::from(weight.unsigned_abs())).sum();
        (sum.wrapping_add(run_sum.into()), magnitude + u64::from(run_magnitude))
    })
}
