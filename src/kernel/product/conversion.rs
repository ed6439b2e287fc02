//! How a vector's worth of an operand is read into a [`Format`](super::Format).

use std::marker::PhantomData;

use crate::isa::mac::Groups;
use crate::isa::{Integer, Lane, Simd, Vector};
use crate::kernel::convert::Half;

pub trait Conversion: Copy {
    type From: Lane;
    type To: Lane;

    /// A vector of `To`, from the `count` elements at `source` or as many as it takes. The other lanes are zero.
    ///
    /// # Safety
    /// `source` must be readable for the elements that are read.
    unsafe fn read<S: Simd>(self, simd: S, source: *const Self::From, count: usize) -> Groups<S>;

    /// The 32-bit groups that so many elements make.
    #[inline(always)]
    fn steps(self, count: usize) -> usize {
        (count * size_of::<Self::To>()).div_ceil(4)
    }
}

/// Leaves the bits alone.
#[derive(Clone, Copy, Default)]
pub struct Unchanged<T>(PhantomData<T>);

impl<T: Lane> Conversion for Unchanged<T> {
    type From = T;
    type To = T;

    #[inline(always)]
    unsafe fn read<S: Simd>(self, simd: S, source: *const T, count: usize) -> Groups<S> {
        // SAFETY: the caller's promise.
        unsafe { Vector::read_first(simd, source, count) }.cast()
    }
}

/// Changes the signedness of bytes.
#[derive(Clone, Copy, Default)]
pub struct Flipped;

impl Conversion for Flipped {
    type From = u8;
    type To = u8;

    #[inline(always)]
    unsafe fn read<S: Simd>(self, simd: S, source: *const u8, count: usize) -> Groups<S> {
        let top_bits = Vector::splat(simd, 0x80) & Vector::first_lanes(simd, count);
        // SAFETY: the caller's promise.
        (unsafe { Vector::read_first(simd, source, count) } ^ top_bits).cast()
    }
}

/// Extends bytes to i16.
#[derive(Clone, Copy, Default)]
pub struct Widened<T>(PhantomData<T>);

impl<T: Integer> Conversion for Widened<T> {
    type From = T;
    type To = i16;

    #[inline(always)]
    unsafe fn read<S: Simd>(self, simd: S, source: *const T, count: usize) -> Groups<S> {
        // SAFETY: the caller's promise.
        unsafe { Vector::<S, i16>::read_widened(simd, source, count) }.cast()
    }
}

/// Widens f16 or bf16 to f32.
#[derive(Clone, Copy, Default)]
pub struct ToF32<H>(PhantomData<H>);

impl<H: Half> Conversion for ToF32<H> {
    type From = u16;
    type To = f32;

    #[inline(always)]
    unsafe fn read<S: Simd>(self, simd: S, source: *const u16, count: usize) -> Groups<S> {
        // SAFETY: the caller's promise.
        unsafe { H::read_first(simd, source.cast(), count) }.cast()
    }
}

/// Evaluates `$body` with the [`Conversion`] from a `DType` to a `Format`. The order along the depth is not its concern.
macro_rules! with_conversion {
    ($from:expr, $to:expr, |$conversion:ident| $body:expr) => {{
        use $crate::dtype::DType;
        use $crate::kernel::product::{Format, conversion::*};
        macro_rules! using {
            ($value:expr) => {{
                let $conversion = $value;
                $body
            }};
        }
        match ($from, $to) {
            (DType::U8, Format::U8) | (DType::I8, Format::I8) => using!(Unchanged::<u8>::default()),
            (DType::U8, Format::I8) | (DType::I8, Format::U8) => using!(Flipped),
            (DType::U8, Format::I16 | Format::I16EvenOdd) => using!(Widened::<u8>::default()),
            (DType::I8, Format::I16 | Format::I16EvenOdd) => using!(Widened::<i8>::default()),
            (DType::F32, Format::F32) => using!(Unchanged::<u32>::default()),
            (DType::F16, Format::F32) => using!(ToF32::<half::f16>::default()),
            (DType::Bf16, Format::F32) => using!(ToF32::<half::bf16>::default()),
            (DType::F16, Format::F16Rows) | (DType::Bf16, Format::Bf16 | Format::Bf16Rows) => {
                using!(Unchanged::<u16>::default())
            }
            (from, to) => unreachable!("no kernel reads {from:?} as {to:?}"),
        }
    }};
}

pub(crate) use with_conversion;
