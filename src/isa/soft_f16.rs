//! f16 conversions for instruction sets that have none. They give the hardware's bits, NaN payloads included, and no
//! result passes through an f32 subnormal, so flush-to-zero changes nothing.

use super::{Simd, Vector};

/// The mantissa bits that f32 has beyond f16's.
const EXTRA_BITS: u32 = 13;
/// The difference of the exponent biases, in f32's exponent field.
const REBIAS: i32 = (127 - 15) << 23;
const INFINITY: i32 = 0x7C00;
const SMALLEST_NORMAL: i32 = 0x0400;
const QUIET: i32 = 0x0200;

#[inline(always)]
fn ints<S: Simd>(simd: S, value: i32) -> Vector<S, i32> {
    Vector::splat(simd, value)
}

#[inline(always)]
pub fn widen<S: Simd>(bits: Vector<S, u16>) -> Vector<S, f32> {
    let simd = bits.simd();
    let bits = bits.widen::<u32>().cast::<i32>();
    let magnitude = bits & ints(simd, 0x7FFF);
    let top_exponent = magnitude.greater(ints(simd, INFINITY - 1)) & ints(simd, REBIAS);
    let quiet = magnitude.greater(ints(simd, INFINITY)) & ints(simd, QUIET << EXTRA_BITS);
    let normal = ((magnitude << EXTRA_BITS) + ints(simd, REBIAS) + top_exponent) | quiet;
    let subnormal = magnitude.to_f32() * Vector::splat(simd, 1.0 / (1 << 24) as f32);
    let unsigned = ints(simd, SMALLEST_NORMAL).greater(magnitude).select(subnormal.cast(), normal);
    (unsigned | (bits ^ magnitude) << 16).cast()
}

#[inline(always)]
pub fn narrow<S: Simd>(values: Vector<S, f32>) -> Vector<S, u16> {
    let (simd, bits) = (values.simd(), values.cast::<i32>());
    let magnitude = bits & ints(simd, i32::MAX);
    let truncated = magnitude >> EXTRA_BITS;
    let almost_half = (1 << (EXTRA_BITS - 1)) - 1;
    let normal = (magnitude + ints(simd, almost_half - REBIAS) + (truncated & ints(simd, 1))) >> EXTRA_BITS;
    // The last place of 0.5 is the smallest f16, so the addition does the rounding.
    let half = Vector::splat(simd, 0.5f32);
    let subnormal = (magnitude.cast() + half).cast::<i32>() - half.cast();
    let is_subnormal = ints(simd, REBIAS + (SMALLEST_NORMAL << EXTRA_BITS)).greater(magnitude);
    let rounded = is_subnormal.select(subnormal, normal);
    let is_nan = magnitude.greater(ints(simd, f32::INFINITY.to_bits() as i32));
    let payload = is_nan & (truncated | ints(simd, QUIET)) & ints(simd, SMALLEST_NORMAL - 1);
    let flags = payload | ((bits >> 16) & ints(simd, i16::MIN.into()));
    let zero = Vector::zero(simd);
    let clamped = rounded.pack::<i16>(zero).min(Vector::splat(simd, INFINITY as i16));
    (clamped | flags.pack(zero)).in_order::<2>().cast()
}
