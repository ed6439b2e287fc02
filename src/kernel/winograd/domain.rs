//! The two kinds of number that the transforms work in.
//!
//! The transforms are scaled by 24 in each axis, which makes every coefficient whole. So one set of formulas serves floats and
//! integers, and the outputs come out 576 times too large.

use super::TAPS;
use crate::dtype::DType;
use crate::isa::mac::Groups;
use crate::isa::{Lane, Simd, Vector};

/// A lane that can be multiplied by the transforms' small coefficients.
pub trait Scalable: Lane + From<i16> {
    /// `sum + factor * value`.
    #[inline(always)]
    fn add_multiple<S: Simd>(sum: Vector<S, Self>, factor: i16, value: Vector<S, Self>) -> Vector<S, Self> {
        sum + Self::multiple(factor, value)
    }

    #[inline(always)]
    fn multiple<S: Simd>(factor: i16, value: Vector<S, Self>) -> Vector<S, Self> {
        value * Vector::splat(value.simd(), factor.into())
    }
}

impl Scalable for i16 {}
impl Scalable for i32 {}

impl Scalable for f32 {
    #[inline(always)]
    fn add_multiple<S: Simd>(sum: Vector<S, f32>, factor: i16, value: Vector<S, f32>) -> Vector<S, f32> {
        value.mul_add(Vector::splat(value.simd(), factor.into()), sum)
    }
}

pub trait Domain {
    /// The type of the weights, and the size of the inputs.
    const STORED: DType;
    /// A transformed input or filter.
    type Value: Scalable;
    type Sum: Scalable;
    /// The most channels that may be summed before the outputs are transformed back.
    const MOST_CHANNELS: usize;

    /// A vector's worth of channels. Bytes are made signed by the bits of `flip`.
    ///
    /// # Safety
    /// `source` must be readable for that many.
    unsafe fn read_input<S: Simd>(source: *const u8, flip: Vector<S, u8>) -> Vector<S, Self::Value>;

    /// One tap of one step, from the nine groups that hold all the taps of as many channels as a group has weights.
    fn tap<S: Simd>(groups: &[Groups<S>; TAPS], step: usize, tap: usize) -> Vector<S, Self::Value>;

    /// Divides by 576.
    fn unscaled<S: Simd>(sums: Vector<S, Self::Sum>) -> Vector<S, Self::Sum>;
}

pub struct Floats;

impl Domain for Floats {
    const STORED: DType = DType::F32;
    type Value = f32;
    type Sum = f32;
    const MOST_CHANNELS: usize = usize::MAX;

    #[inline(always)]
    unsafe fn read_input<S: Simd>(source: *const u8, flip: Vector<S, u8>) -> Vector<S, f32> {
        // SAFETY: the caller's promise.
        unsafe { Vector::read(flip.simd(), source.cast()) }
    }

    #[inline(always)]
    fn tap<S: Simd>(groups: &[Groups<S>; TAPS], _: usize, tap: usize) -> Vector<S, f32> {
        groups[tap].cast()
    }

    #[inline(always)]
    fn unscaled<S: Simd>(sums: Vector<S, f32>) -> Vector<S, f32> {
        sums * Vector::splat(sums.simd(), 1.0 / 576.0)
    }
}

/// Exact arithmetic on signed bytes. The transforms magnify an input at most 100 times and a filter 49 times, so both fit
/// in 16 bits. Everything after that wraps at 32 bits, which loses nothing as long as 64 times the true sum fits.
pub struct Integers;

const INVERSE_OF_NINE: i32 = 0x38E3_8E39;
const _: () = assert!(INVERSE_OF_NINE.wrapping_mul(9) == 1);

impl Domain for Integers {
    const STORED: DType = DType::I8;
    type Value = i16;
    type Sum = i32;
    const MOST_CHANNELS: usize = i32::MAX as usize / (64 * TAPS * 128 * 128);

    #[inline(always)]
    unsafe fn read_input<S: Simd>(source: *const u8, flip: Vector<S, u8>) -> Vector<S, i16> {
        // SAFETY: the caller's promise.
        let bytes = unsafe { Vector::read_for::<i16>(flip.simd(), source) };
        (bytes ^ flip).cast::<i8>().widen()
    }

    #[inline(always)]
    fn tap<S: Simd>(groups: &[Groups<S>; TAPS], step: usize, tap: usize) -> Vector<S, i16> {
        let first = 2 * step * TAPS + tap;
        let (low, high) = (move_byte(groups, first, 1), move_byte(groups, first + TAPS, 3));
        let low_halves = Vector::splat(low.simd(), 0xFFFF);
        (high ^ ((low ^ high) & low_halves)).cast::<i16>() >> 8
    }

    #[inline(always)]
    fn unscaled<S: Simd>(sums: Vector<S, i32>) -> Vector<S, i32> {
        (sums * Vector::splat(sums.simd(), INVERSE_OF_NINE)) >> 6
    }
}

/// Brings one of the 36 bytes to a place within its lane. The lane's other bytes are arbitrary.
#[inline(always)]
fn move_byte<S: Simd>(groups: &[Groups<S>; TAPS], byte: usize, place: u32) -> Groups<S> {
    let (group, from) = (groups[byte / 4], byte as u32 % 4);
    if from <= place { group << (8 * (place - from)) } else { group >> (8 * (from - place)) }
}
