//! The typed vector that kernels are written in: its memory accesses and its arithmetic.

use std::marker::PhantomData;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Shl, Shr, Sub};

use super::{Float, Integer, Lane, Simd};

/// One register of instruction set `S`, as lanes of `T`. Integers wrap; shifts must be shorter than the lane.
#[derive(Clone, Copy)]
pub struct Vector<S: Simd, T> {
    pub(super) register: S::Register,
    pub(super) simd: S,
    lanes: PhantomData<T>,
}

macro_rules! pairwise {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name(self, other: Self) -> Self {
            self.with(self.simd.$name::<T>(self.register, other.register))
        }
    )*};
}

pub(super) use pairwise;

impl<S: Simd, T: Lane> Vector<S, T> {
    pub const LANES: usize = S::BYTES / size_of::<T>();

    #[inline(always)]
    pub(super) fn new(simd: S, register: S::Register) -> Self {
        Self { register, simd, lanes: PhantomData }
    }

    #[inline(always)]
    pub(super) fn with<U: Lane>(self, register: S::Register) -> Vector<S, U> {
        Vector::new(self.simd, register)
    }

    #[inline(always)]
    pub fn simd(self) -> S {
        self.simd
    }

    #[inline(always)]
    pub fn splat(simd: S, value: T) -> Self {
        Self::new(simd, simd.splat(value))
    }

    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self::splat(simd, T::default())
    }

    /// The same bits as other lanes.
    #[inline(always)]
    pub fn cast<U: Lane>(self) -> Vector<S, U> {
        self.with(self.register)
    }

    #[inline(always)]
    pub fn lanes(&self) -> &[T] {
        bytemuck::cast_slice(std::slice::from_ref(&self.register))
    }

    /// # Safety
    /// `source` must be readable for a whole vector; it need not be aligned.
    #[inline(always)]
    pub unsafe fn read(simd: S, source: *const T) -> Self {
        // SAFETY: the caller's promise.
        Self::new(simd, unsafe { source.cast::<S::Register>().read_unaligned() })
    }

    /// Reads `count` lanes, or all if that is more, and zeroes the others.
    ///
    /// # Safety
    /// `source` must be readable for the lanes that are read.
    #[inline(always)]
    pub unsafe fn read_first(simd: S, source: *const T, count: usize) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            if count >= Self::LANES {
                Self::read(simd, source)
            } else {
                Self::new(simd, simd.load_partial(source.cast(), count * size_of::<T>()))
            }
        }
    }

    /// As [`Self::read_first`], for a loop in which `count` does not change: with masks, it takes no branch.
    ///
    /// # Safety
    /// `source` must be readable for the lanes that are read.
    #[inline(always)]
    pub unsafe fn read_masked(simd: S, source: *const T, count: usize) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            if S::MASKS {
                Self::new(simd, simd.load_partial(source.cast(), count.min(Self::LANES) * size_of::<T>()))
            } else {
                Self::read_first(simd, source, count)
            }
        }
    }

    /// Reads as many lanes as a vector of `Wide` has, ready to be widened.
    ///
    /// # Safety
    /// `source` must be readable for that many.
    #[inline(always)]
    pub unsafe fn read_for<Wide: Lane>(simd: S, source: *const T) -> Self {
        // SAFETY: the caller's promise.
        Self::new(simd, unsafe { simd.load_low(source.cast(), Vector::<S, Wide>::LANES * size_of::<T>()) })
    }

    /// # Safety
    /// `target` must be writable for a whole vector; it need not be aligned.
    #[inline(always)]
    pub unsafe fn write(self, target: *mut T) {
        // SAFETY: the caller's promise.
        unsafe { target.cast::<S::Register>().write_unaligned(self.register) }
    }

    /// Writes `count` lanes, or all if that is more.
    ///
    /// # Safety
    /// `target` must be writable for the lanes that are written.
    #[inline(always)]
    pub unsafe fn write_first(self, target: *mut T, count: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            if count >= Self::LANES {
                self.write(target);
            } else {
                self.simd.store_partial(target.cast(), self.register, count * size_of::<T>());
            }
        }
    }

    /// Writes past the caches. Call [`finish_streaming`](super::finish_streaming) after the last.
    ///
    /// # Safety
    /// `target` must be writable for a whole vector, and aligned to one.
    #[inline(always)]
    pub unsafe fn stream(self, target: *mut T) {
        // SAFETY: the caller's promise.
        unsafe { self.simd.stream(target.cast(), self.register) }
    }

    /// The start of `source`, followed by zeros if it is shorter than a vector.
    #[inline(always)]
    pub fn load(simd: S, source: &[T]) -> Self {
        // SAFETY: no more than the slice is read.
        unsafe { Self::read_first(simd, source.as_ptr(), source.len()) }
    }

    /// Fills the start of `target`, or all of it if it is shorter than a vector.
    #[inline(always)]
    pub fn store(self, target: &mut [T]) {
        // SAFETY: no more than the slice is written.
        unsafe { self.write_first(target.as_mut_ptr(), target.len()) }
    }

    /// A mask of the first `count` lanes, or of all if that is more.
    #[inline(always)]
    pub fn first_lanes(simd: S, count: usize) -> Self {
        static WINDOW: [[u8; 64]; 2] = [[u8::MAX; 64], [0; 64]];
        let start = 64 - count.min(Self::LANES) * size_of::<T>();
        // SAFETY: a vector is at most 64 bytes, and starts within the first 64.
        unsafe { Self::read(simd, WINDOW.as_flattened().as_ptr().add(start).cast()) }
    }

    pairwise! {
        /// `self` where it is less, else `other`: so `other` on a tie or a NaN.
        min;
        /// `self` where it is greater, else `other`: so `other` on a tie or a NaN.
        max;
        /// A mask: all ones in the lanes that are equal.
        equal;
        /// A mask: all ones in the lanes where `self` is greater.
        greater;
    }

    /// Takes `set` in the lanes where this mask is set, and `clear` in the others.
    #[inline(always)]
    pub fn select(self, set: Self, clear: Self) -> Self {
        self.with(self.simd.select::<T>(self.register, set.register, clear.register))
    }

    /// Whether any bit is set.
    #[inline(always)]
    pub fn any(self) -> bool {
        self.simd.any(self.register)
    }
}

impl<S: Simd, T: Integer> Vector<S, T> {
    pairwise! {
        /// For lanes of 8 and 16 bits.
        add_saturating;
    }

    /// The wrapping sum of the lanes.
    #[inline(always)]
    pub fn sum(self) -> T {
        self.lanes().iter().fold(T::default(), |sum, &lane| sum.plus(lane))
    }
}

impl<S: Simd> Vector<S, u8> {
    /// Multiplies, and adds neighbouring products. Instruction sets differ on a sum that does not fit.
    #[inline(always)]
    pub fn dot_byte_pairs(self, other: Vector<S, i8>) -> Vector<S, i16> {
        self.with(self.simd.dot_byte_pairs(self.register, other.register))
    }
}

impl<S: Simd> Vector<S, i16> {
    /// Multiplies, and adds neighbouring products.
    #[inline(always)]
    pub fn dot_pairs(self, other: Self) -> Vector<S, i32> {
        self.with(self.simd.dot_pairs(self.register, other.register))
    }
}

impl<S: Simd> Vector<S, f32> {
    /// `self * factor + addend`, rounded once on Arm and from AVX2 up.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        self.with(self.simd.mul_add(self.register, factor.register, addend.register))
    }
}

macro_rules! operators {
    ($($trait:ident::$method:ident<$bound:ident>($operand:ty) = |$other:ident| $operation:ident($value:expr);)*) => {$(
        impl<S: Simd, T: $bound> $trait<$operand> for Vector<S, T> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, $other: $operand) -> Self {
                self.with(self.simd.$operation::<T>(self.register, $value))
            }
        }
    )*};
}

operators! {
    Add::add<Lane>(Self) = |other| add(other.register);
    Sub::sub<Lane>(Self) = |other| sub(other.register);
    Mul::mul<Lane>(Self) = |other| mul(other.register);
    Div::div<Float>(Self) = |other| div(other.register);
    BitAnd::bitand<Lane>(Self) = |other| and(other.register);
    BitOr::bitor<Lane>(Self) = |other| or(other.register);
    BitXor::bitxor<Lane>(Self) = |other| xor(other.register);
    Shl::shl<Integer>(u32) = |bits| shift_left(bits);
    Shr::shr<Integer>(u32) = |bits| shift_right(bits);
}
