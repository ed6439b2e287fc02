//! Conversions between floats and the bytes of quantised tensors.

use super::Rounding;
use crate::error::Result;
use crate::isa::{Simd, Vector, with_simd};
use crate::kernel::elementwise::{Step, Streams};
use crate::kernel::transpose::Conversion;
use crate::operand::Operand;
use crate::threads::Threads;

/// Roughly what one core converts in a nanosecond.
const ELEMENTS_PER_NANO: usize = 16;
/// Elements in a task.
const CHUNK: usize = 32 << 10;

#[derive(Clone, Copy)]
pub struct Quantize {
    pub scale: f32,
    pub rounding: Rounding,
}

impl Quantize {
    #[inline(always)]
    fn bytes<S: Simd>(&self, simd: S, mut values: [Vector<S, f32>; 4]) -> Vector<S, u8> {
        for part in 0..4 {
            // A NaN loses the first comparison.
            let steps = (values[part] / Vector::splat(simd, self.scale)).max(Vector::splat(simd, -Rounding::FAR));
            values[part] = steps.min(Vector::splat(simd, Rounding::FAR));
        }
        self.rounding.packed_bytes(values).in_order::<4>()
    }
}

impl Conversion for Quantize {
    type In = f32;
    type Out = u8;

    #[inline(always)]
    fn convert<S: Simd>(&self, simd: S, step: Step<S, f32>, _: usize) -> Vector<S, u8> {
        self.bytes(simd, [step.load(0, 0), step.load(0, 1), step.load(0, 2), step.load(0, 3)])
    }
}

#[derive(Clone, Copy)]
pub struct Dequantize {
    /// Makes signed bytes unsigned.
    flip: i32,
    /// The zero point after that.
    centre: i32,
    scale: f32,
}

impl Dequantize {
    pub fn new(signed: bool, zero_point: i32, scale: f32) -> Self {
        let flip = if signed { 0x80 } else { 0 };
        Self { flip, centre: zero_point + flip, scale }
    }

    #[inline(always)]
    fn floats<S: Simd>(&self, simd: S, step: Step<S, u8>, part: usize) -> Vector<S, f32> {
        let unsigned = step.load_for::<i32>(0, part).widen::<i32>() ^ Vector::splat(simd, self.flip);
        (unsigned - Vector::splat(simd, self.centre)).to_f32() * Vector::splat(simd, self.scale)
    }
}

impl Conversion for Dequantize {
    type In = u8;
    type Out = f32;

    #[inline(always)]
    fn convert<S: Simd>(&self, simd: S, step: Step<S, u8>, _: usize) -> Vector<S, f32> {
        self.floats(simd, step, 0)
    }
}

pub struct Requantize(pub Dequantize, pub Quantize);

impl Conversion for Requantize {
    type In = u8;
    type Out = u8;

    #[inline(always)]
    fn convert<S: Simd>(&self, simd: S, step: Step<S, u8>, _: usize) -> Vector<S, u8> {
        let mut values = [Vector::zero(simd); 4];
        for part in 0..4 {
            values[part] = self.0.floats(simd, step, part);
        }
        self.1.bytes(simd, values)
    }
}

/// Converts elements that keep their places.
pub fn convert_in_order<C: Conversion>(
    threads: Threads,
    conversion: &C,
    input: &[C::In],
    output: &mut [C::Out],
) -> Result {
    let workers = threads.workers_for((input.len() / ELEMENTS_PER_NANO) as u64);
    let chunk = if workers == 1 { input.len() } else { CHUNK };
    threads.for_each_chunk(workers, output, chunk, 0, |task, output, _| {
        let input = &input[task * chunk..][..output.len()];
        let bytes = size_of_val(input) + size_of_val(output);
        let streams = Streams::new([Operand::Slice(input)], output).within(bytes);
        with_simd!(|simd| streams.map(
            simd,
            #[inline(always)]
            |step| [conversion.convert(simd, step, 0)]
        ));
    })
}
