//! Scaling floats to integers by their channels' largest magnitudes.

use std::marker::PhantomData;

use bytemuck::cast_slice;

use super::cast::Source;
use super::convert::Real;
use super::elementwise::{Step, Streams, workers_and_tasks};
use super::transpose::{Conversion, Shape, transpose_converted};
use crate::error::Result;
use crate::isa::{Integer, Simd, Vector, with_simd};
use crate::operand::Operand;
use crate::threads::Threads;

/// The elements of the widest step. A table of factors has so many to spare, and a multiple fills whole cache lines.
pub const STEP: usize = 64;
/// Rows shorter than this are scaled end to end, with a factor for each element.
const SHORT_ROW: usize = 64;
/// Elements whose factors are spread out at a time.
const SPREAD: usize = 1024;

/// f32, f16 or bf16.
pub trait Weight: Real + Source<Bits: Integer, Exact = f32> {}

impl<W: Real + Source<Bits: Integer, Exact = f32>> Weight for W {}

/// One factor for all elements, or one for each.
trait Factors: Copy + Sync {
    /// Those of a step that starts at this element.
    fn of_step(self, first: usize) -> Self;
    fn load<S: Simd>(self, simd: S, part: usize) -> Vector<S, f32>;
}

impl Factors for f32 {
    #[inline(always)]
    fn of_step(self, _: usize) -> Self {
        self
    }

    #[inline(always)]
    fn load<S: Simd>(self, simd: S, _: usize) -> Vector<S, f32> {
        Vector::splat(simd, self)
    }
}

impl Factors for &[f32] {
    #[inline(always)]
    fn of_step(self, first: usize) -> Self {
        &self[first..][..STEP]
    }

    #[inline(always)]
    fn load<S: Simd>(self, simd: S, part: usize) -> Vector<S, f32> {
        Vector::load(simd, &self[part * Vector::<S, f32>::LANES..])
    }
}

/// Multiplies and rounds to `Q`, which is i8 or i16. No clamp is needed: a product passes the limit by far less than half.
struct Scaled<W, Q, F>(F, PhantomData<(W, Q)>);

impl<W: Weight, Q: Integer, F: Factors> Scaled<W, Q, F> {
    #[inline(always)]
    fn by(factors: F) -> Self {
        Self(factors, PhantomData)
    }

    #[inline(always)]
    fn words<S: Simd>(simd: S, step: Step<S, W::Bits>, factors: F, part: usize) -> Vector<S, i16> {
        let low = W::load(step, part) * factors.load(simd, part);
        let high = W::load(step, part + 1) * factors.load(simd, part + 1);
        low.round_to_i32().pack(high.round_to_i32())
    }

    /// The run is part of an operation that touches `bytes` in all.
    #[inline(always)]
    fn apply<S: Simd>(&self, simd: S, input: &[W::Bits], output: &mut [Q], bytes: usize) {
        Streams::new([Operand::Slice(input)], output).within(bytes).map(
            simd,
            #[inline(always)]
            |step| [self.convert(simd, step, step.position())],
        );
    }
}

impl<W: Weight, Q: Integer, F: Factors> Conversion for Scaled<W, Q, F> {
    type In = W::Bits;
    type Out = Q;

    #[inline(always)]
    fn convert<S: Simd>(&self, simd: S, step: Step<S, W::Bits>, column: usize) -> Vector<S, Q> {
        let factors = self.0.of_step(column);
        let words = Self::words(simd, step, factors, 0);
        if const { size_of::<Q>() == 2 } {
            words.in_order::<2>().cast()
        } else {
            words.pack::<i8>(Self::words(simd, step, factors, 2)).in_order::<4>().cast()
        }
    }
}

/// Widens to f32, and changes no value.
pub struct Widened<W>(pub PhantomData<W>);

impl<W: Weight> Conversion for Widened<W> {
    type In = W::Bits;
    type Out = f32;

    #[inline(always)]
    fn convert<S: Simd>(&self, _: S, step: Step<S, W::Bits>, _: usize) -> Vector<S, f32> {
        W::load(step, 0)
    }
}

/// What takes some channels of `W`, each of `length` elements, to `Q`.
pub struct Scales<'a, W, Q> {
    maxima: &'a [f32],
    /// 0 where the quotient overflows. Unless the maximum is 0 too, such a channel is *tiny*, and is redone in f64.
    factors: &'a [f32],
    any_tiny: bool,
    length: usize,
    types: PhantomData<(W, Q)>,
}

impl<'a, W: Weight, Q: Integer> Scales<'a, W, Q> {
    /// The maxima are finite. `table` has room for a factor for each; they repeat to fill the rest.
    pub fn new(maxima: &'a [f32], length: usize, table: &'a mut [f32]) -> Self {
        let mut any_tiny = false;
        for (factor, &maximum) in table.iter_mut().zip(maxima) {
            let quotient = Q::HIGHEST.to_i64() as f32 / maximum;
            *factor = if quotient <= f32::MAX { quotient } else { 0.0 };
            any_tiny |= (quotient > f32::MAX) & (maximum > 0.0);
        }
        let mut filled = maxima.len();
        while filled < table.len() {
            table.copy_within(..filled.min(table.len() - filled), filled);
            filled *= 2;
        }
        Self { maxima, factors: table, any_tiny, length, types: PhantomData }
    }

    /// Channels are rows, and the buffers start at their element `first`.
    pub fn apply_to_rows(&self, first: usize, input: &[W::Bits], output: &mut [Q]) -> Result {
        let bytes = size_of_val(input) + size_of_val(output);
        let (workers, tasks) = workers_and_tasks(bytes);
        let chunk = input.len().div_ceil(tasks).next_multiple_of(STEP);
        Threads::Pool.for_each_chunk(workers, output, chunk, 0, |task, output, _| {
            let (first, input) = (first + task * chunk, &input[task * chunk..][..output.len()]);
            if self.length < SHORT_ROW {
                self.scale_short_rows(first, input, output);
            } else {
                self.scale_long_rows(first, input, output, bytes);
            }
        })?;
        if self.any_tiny {
            for (index, (output, &bits)) in output.iter_mut().zip(input).enumerate() {
                self.redo_if_tiny((first + index) / self.length, bits, output);
            }
        }
        Ok(())
    }

    fn scale_long_rows(&self, first: usize, input: &[W::Bits], output: &mut [Q], bytes: usize) {
        with_simd!(|simd| {
            let (mut start, mut end) = (0, self.length - first % self.length);
            for &factor in &self.factors[first / self.length..(first + input.len()).div_ceil(self.length)] {
                let run = start..end.min(input.len());
                Scaled::<W, Q, _>::by(factor).apply(simd, &input[run.clone()], &mut output[run], bytes);
                (start, end) = (end, end + self.length);
            }
        });
    }

    fn scale_short_rows(&self, first: usize, input: &[W::Bits], output: &mut [Q]) {
        with_simd!(|simd| {
            let mut spread = [0.0; SPREAD + 2 * SHORT_ROW + STEP];
            for (index, output) in output.chunks_mut(SPREAD).enumerate() {
                let (first, input) = (first + index * SPREAD, &input[index * SPREAD..][..output.len()]);
                let factors = &self.factors[first / self.length..(first + input.len()).div_ceil(self.length)];
                match self.length {
                    ..=8 => spread_factors::<8>(factors, self.length, &mut spread),
                    9..=32 => spread_factors::<32>(factors, self.length, &mut spread),
                    _ => spread_factors::<SHORT_ROW>(factors, self.length, &mut spread),
                }
                Scaled::<W, Q, _>::by(&spread[first % self.length..]).apply(simd, input, output, 0);
            }
        });
    }

    /// Transposes. There is one channel, or one for each column and a table of [`STEP`] more than the shape counts.
    pub fn apply_to_columns(&self, shape: Shape, input: &[W::Bits], output: &mut [Q]) -> Result {
        if let [_] = self.maxima {
            transpose_converted(shape, &Scaled::<W, Q, _>::by(self.factors[0]), input, output, Threads::Pool)?;
        } else {
            transpose_converted(shape, &Scaled::<W, Q, _>::by(self.factors), input, output, Threads::Pool)?;
        }
        if self.any_tiny {
            for column in 0..shape.columns {
                let channel = column.min(self.maxima.len() - 1);
                for (row, output) in output[column * shape.target_stride..][..shape.rows].iter_mut().enumerate() {
                    self.redo_if_tiny(channel, input[row * shape.source_stride + column], output);
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn redo_if_tiny(&self, channel: usize, bits: W::Bits, output: &mut Q) {
        if self.factors[channel] == 0.0 && self.maxima[channel] > 0.0 {
            let value = f64::from(cast_slice::<_, W>(&[bits])[0].to_f32());
            let scaled = value * Q::HIGHEST.to_i64() as f64 / f64::from(self.maxima[channel]);
            *output = Q::from_low_bits(scaled.round_ties_even() as i64);
        }
    }
}

/// Repeats each factor `length` times. It writes `WIDTH` copies, of which the next factor overwrites the excess.
#[inline(always)]
fn spread_factors<const WIDTH: usize>(factors: &[f32], length: usize, spread: &mut [f32]) {
    for (row, &factor) in factors.iter().enumerate() {
        spread[row * length..][..WIDTH].fill(factor);
    }
}
