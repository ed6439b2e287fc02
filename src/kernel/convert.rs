//! The floats that are computed in f32, and their conversions on vectors.
//!
//! Widening is exact. Narrowing rounds to nearest with ties to even, keeps subnormals, and makes a NaN quiet while
//! keeping its sign and the top of its payload. Every instruction set gives the same bits.

use bytemuck::Pod;
use half::{bf16, f16};

use crate::isa::{Simd, Vector};

type Floats<S> = Vector<S, f32>;
type Halves<S> = Vector<S, u16>;

/// `f32`, `f16` or `bf16` in memory, seen as vectors of `f32`. Nothing beyond the elements asked for is touched.
pub trait Real: Pod + Send + Sync {
    fn to_f32(self) -> f32;

    /// Reads `count` elements, or a vector's worth if that is more, and zeroes the other lanes.
    ///
    /// # Safety
    /// `source` must be readable for the elements that are read.
    unsafe fn read_first<S: Simd>(simd: S, source: *const Self, count: usize) -> Floats<S>;

    /// Writes `count` elements, or a vector's worth if that is more.
    ///
    /// # Safety
    /// `target` must be writable for the elements that are written.
    unsafe fn write_first<S: Simd>(values: Floats<S>, target: *mut Self, count: usize);

    /// Writes `count` elements, or two vectors' worth if that is more. For 16-bit types it is faster than two writes.
    ///
    /// # Safety
    /// `target` must be writable for the elements that are written.
    unsafe fn write_pair_first<S: Simd>(values: [Floats<S>; 2], target: *mut Self, count: usize);
}

/// `f16` or `bf16`, as bits in a register.
pub trait Half: Real {
    /// The bits of infinity; a greater magnitude is a NaN.
    const INFINITY_BITS: u16;

    /// Widens the lower half of the lanes.
    fn widen<S: Simd>(bits: Halves<S>) -> Floats<S>;

    /// Rounds into the lower half of the lanes; the others are arbitrary.
    fn narrow<S: Simd>(values: Floats<S>) -> Halves<S>;

    /// Rounds two vectors into one, in order.
    fn narrow_pair<S: Simd>(values: [Floats<S>; 2]) -> Halves<S>;

    /// Widens all lanes, in order.
    #[inline(always)]
    fn widen_pair<S: Simd>(bits: Halves<S>) -> [Floats<S>; 2] {
        [Self::widen(bits), Self::widen(bits.upper_half())]
    }

    /// Widens all lanes, in whichever order is cheapest: for work that treats them alike and ends in [`Half::join`].
    #[inline(always)]
    fn split<S: Simd>(bits: Halves<S>) -> [Floats<S>; 2] {
        Self::widen_pair(bits)
    }

    /// Rounds, and undoes the order of [`Half::split`].
    #[inline(always)]
    fn join<S: Simd>(values: [Floats<S>; 2]) -> Halves<S> {
        Self::narrow_pair(values)
    }

    /// As [`Half::join`], for the results of arithmetic on this type, whose NaNs are quiet and fit it already.
    #[inline(always)]
    fn join_computed<S: Simd>(values: [Floats<S>; 2]) -> Halves<S> {
        Self::join(values)
    }
}

impl Half for f16 {
    const INFINITY_BITS: u16 = Self::INFINITY.to_bits();

    #[inline(always)]
    fn widen<S: Simd>(bits: Halves<S>) -> Floats<S> {
        bits.f16_to_f32()
    }

    #[inline(always)]
    fn narrow<S: Simd>(values: Floats<S>) -> Halves<S> {
        values.to_f16()
    }

    #[inline(always)]
    fn narrow_pair<S: Simd>([low, high]: [Floats<S>; 2]) -> Halves<S> {
        low.to_f16().join_lower_halves(high.to_f16())
    }
}

impl Half for bf16 {
    const INFINITY_BITS: u16 = Self::INFINITY.to_bits();

    #[inline(always)]
    fn widen<S: Simd>(bits: Halves<S>) -> Floats<S> {
        (bits.widen::<u32>() << 16).cast()
    }

    #[inline(always)]
    fn narrow<S: Simd>(values: Floats<S>) -> Halves<S> {
        Self::narrow_pair([values, values])
    }

    #[inline(always)]
    fn narrow_pair<S: Simd>([low, high]: [Floats<S>; 2]) -> Halves<S> {
        (round_to_bf16(low) >> 16).pack::<i16>(round_to_bf16(high) >> 16).in_order::<2>().cast()
    }

    #[inline(always)]
    fn split<S: Simd>(bits: Halves<S>) -> [Floats<S>; 2] {
        let pairs = bits.cast::<u32>();
        [(pairs << 16).cast(), (pairs & Vector::splat(bits.simd(), 0xFFFF_0000)).cast()]
    }

    #[inline(always)]
    fn join<S: Simd>([even, odd]: [Floats<S>; 2]) -> Halves<S> {
        join_upper_halves(round_to_bf16(even), round_to_bf16(odd))
    }

    #[inline(always)]
    fn join_computed<S: Simd>([even, odd]: [Floats<S>; 2]) -> Halves<S> {
        let (simd, even, odd) = (even.simd(), even.cast::<i32>(), odd.cast::<i32>());
        let (kept, dropped) = (join_upper_halves(even, odd), join_upper_halves(even << 16, odd << 16));
        // An odd result tips a tie over the half. The mask is -1 where the result rounds up.
        kept - (dropped | (kept & Vector::splat(simd, 1))).greater(Vector::splat(simd, 0x8000))
    }
}

#[inline(always)]
fn join_upper_halves<S: Simd>(even: Vector<S, i32>, odd: Vector<S, i32>) -> Halves<S> {
    ((even.cast::<u32>() >> 16) | (odd.cast() & Vector::splat(odd.simd(), 0xFFFF_0000))).cast()
}

/// Leaves the result in the upper half of each lane. x86's own instruction would flush subnormals.
#[inline(always)]
fn round_to_bf16<S: Simd>(values: Floats<S>) -> Vector<S, i32> {
    let (simd, bits) = (values.simd(), values.cast::<i32>());
    let rounded = bits + Vector::splat(simd, 0x7FFF) + ((bits >> 16) & Vector::splat(simd, 1));
    values.equal(values).cast::<i32>().select(rounded, bits | Vector::splat(simd, 0x0040_0000))
}

impl Real for f32 {
    #[inline(always)]
    fn to_f32(self) -> f32 {
        self
    }

    #[inline(always)]
    unsafe fn read_first<S: Simd>(simd: S, source: *const Self, count: usize) -> Floats<S> {
        // SAFETY: the caller's promise.
        unsafe { Vector::read_first(simd, source, count) }
    }

    #[inline(always)]
    unsafe fn write_first<S: Simd>(values: Floats<S>, target: *mut Self, count: usize) {
        // SAFETY: the caller's promise.
        unsafe { values.write_first(target, count) }
    }

    #[inline(always)]
    unsafe fn write_pair_first<S: Simd>([low, high]: [Floats<S>; 2], target: *mut Self, count: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            low.write_first(target, count);
            if count > Floats::<S>::LANES {
                high.write_first(target.add(Floats::<S>::LANES), count - Floats::<S>::LANES);
            }
        }
    }
}

macro_rules! real_halves {
    ($($half:ty),*) => {$(
        impl Real for $half {
            #[inline(always)]
            fn to_f32(self) -> f32 {
                self.to_f32_const()
            }

            #[inline(always)]
            unsafe fn read_first<S: Simd>(simd: S, source: *const Self, count: usize) -> Floats<S> {
                // SAFETY: the caller's promise.
                Self::widen(unsafe {
                    if count >= Floats::<S>::LANES {
                        Vector::read_for::<f32>(simd, source.cast())
                    } else {
                        Vector::read_first(simd, source.cast(), count)
                    }
                })
            }

            #[inline(always)]
            unsafe fn write_first<S: Simd>(values: Floats<S>, target: *mut Self, count: usize) {
                let bits = Self::narrow(values);
                // SAFETY: the caller's promise.
                unsafe {
                    if count >= Floats::<S>::LANES {
                        target.cast::<u16>().copy_from_nonoverlapping(bits.lanes().as_ptr(), Floats::<S>::LANES);
                    } else {
                        bits.write_first(target.cast(), count);
                    }
                }
            }

            #[inline(always)]
            unsafe fn write_pair_first<S: Simd>(values: [Floats<S>; 2], target: *mut Self, count: usize) {
                // SAFETY: the caller's promise.
                unsafe { Self::narrow_pair(values).write_first(target.cast(), count) }
            }
        }
    )*};
}

real_halves!(f16, bf16);
