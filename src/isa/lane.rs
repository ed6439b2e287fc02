//! The types that fill a vector's lanes.

/// Values of [`Lane::ID`]. They are integers so that the compiler drops a table's other arms before it generates code.
pub mod id {
    pub const I8: u8 = 0;
    pub const U8: u8 = 1;
    pub const I16: u8 = 2;
    pub const U16: u8 = 3;
    pub const I32: u8 = 4;
    pub const U32: u8 = 5;
    pub const I64: u8 = 6;
    pub const U64: u8 = 7;
    pub const F32: u8 = 8;
    pub const F64: u8 = 9;
}

/// A number with the scalar meaning of each vector operation. Integers wrap.
pub trait Lane: bytemuck::Pod + PartialOrd + Default + Send + Sync {
    const ID: u8;
    const LOWEST: Self;
    const HIGHEST: Self;
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
}

/// An integer lane.
pub trait Integer: Lane + Ord {
    fn shifted_left(self, bits: u32) -> Self;
    fn shifted_right(self, bits: u32) -> Self;
    fn to_i64(self) -> i64;
    fn from_low_bits(value: i64) -> Self;

    /// The nearest value of this type, which must be narrower than 64 bits.
    #[inline(always)]
    fn saturate(value: i64) -> Self {
        Self::from_low_bits(value.clamp(Self::LOWEST.to_i64(), Self::HIGHEST.to_i64()))
    }
}

/// A floating-point lane.
pub trait Float: Lane + std::ops::Div<Output = Self> {}

macro_rules! lane {
    ($type:ty, $id:ident, $plus:ident, $minus:ident, $times:ident) => {
        impl Lane for $type {
            const ID: u8 = id::$id;
            const LOWEST: Self = Self::MIN;
            const HIGHEST: Self = Self::MAX;
            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self.$plus(other)
            }
            #[inline(always)]
            fn minus(self, other: Self) -> Self {
                self.$minus(other)
            }
            #[inline(always)]
            fn times(self, other: Self) -> Self {
                self.$times(other)
            }
        }
    };
}

macro_rules! integers {
    ($($type:ty: $id:ident),*) => {$(
        lane!($type, $id, wrapping_add, wrapping_sub, wrapping_mul);
        impl Integer for $type {
            #[inline(always)]
            fn shifted_left(self, bits: u32) -> Self {
                self.wrapping_shl(bits)
            }
            #[inline(always)]
            fn shifted_right(self, bits: u32) -> Self {
                self.wrapping_shr(bits)
            }
            #[inline(always)]
            fn to_i64(self) -> i64 {
                self as i64
            }
            #[inline(always)]
            fn from_low_bits(value: i64) -> Self {
                value as Self
            }
        }
    )*};
}

use std::ops::{Add, Mul, Sub};

integers!(i8: I8, u8: U8, i16: I16, u16: U16, i32: I32, u32: U32, i64: I64, u64: U64);
lane!(f32, F32, add, sub, mul);
lane!(f64, F64, add, sub, mul);
impl Float for f32 {}
impl Float for f64 {}
