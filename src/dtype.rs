//! Element types that are chosen at run time.

use std::fmt;

use crate::error::{Result, invalid};

/// The type of a buffer's elements. The numbers are those of the C interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DType {
    /// One byte; any but zero is true.
    Bool = 0,
    I8 = 1,
    I16 = 2,
    I32 = 3,
    I64 = 4,
    U8 = 5,
    U16 = 6,
    U32 = 7,
    U64 = 8,
    /// IEEE 754 half precision.
    F16 = 9,
    /// The upper half of an `f32`.
    Bf16 = 10,
    F32 = 11,
    F64 = 12,
    /// Two `f32`: the real part, then the imaginary part.
    Complex64 = 13,
}

impl DType {
    /// Every type, in the order of their numbers.
    pub const ALL: [Self; 14] = {
        use DType::*;
        [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, Bf16, F32, F64, Complex64]
    };

    /// The type with the number that a C caller passed as the argument `name`.
    #[inline]
    pub(crate) fn from_number(name: &str, number: impl Into<i64>) -> Result<Self> {
        let number = number.into();
        let known = usize::try_from(number).ok().and_then(|index| Self::ALL.get(index).copied());
        known.ok_or_else(move || invalid!("{name} is {number}, which is no element type; it must be 0 to 13"))
    }

    /// Bytes in one element.
    #[inline]
    pub const fn size(self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::Bf16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 | Self::Complex64 => 8,
        }
    }

    /// What an element's address must be a multiple of.
    #[inline]
    pub const fn alignment(self) -> usize {
        if matches!(self, Self::Complex64) { align_of::<f32>() } else { self.size() }
    }

    /// The name that messages use.
    pub const fn name(self) -> &'static str {
        ["bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "bf16", "f32", "f64", "complex64"]
            [self as usize]
    }
}

impl fmt::Display for DType {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
