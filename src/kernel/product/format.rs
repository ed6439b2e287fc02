//! The forms in which tiles read their operands.

use crate::dtype::DType;

/// What a tile expects to find in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    U8,
    I8,
    I16,
    /// i16, with each four along the depth in the order 0, 2, 1, 3: how bytes come apart in a register.
    I16EvenOdd,
    F32,
}

impl Format {
    /// Bytes in an element.
    pub const fn size(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::I16 | Self::I16EvenOdd => 2,
            Self::F32 => 4,
        }
    }

    /// Elements in a 32-bit lane.
    pub const fn group(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 4,
            Self::I16 | Self::I16EvenOdd => 2,
            Self::F32 => 1,
        }
    }

    /// Whether elements of `dtype` are in this format as they are.
    pub fn holds(self, dtype: DType) -> bool {
        matches!(
            (self, dtype),
            (Self::U8, DType::U8) | (Self::I8, DType::I8) | (Self::I16, DType::I16) | (Self::F32, DType::F32)
        )
    }

    /// What packing adds to each element of `dtype`: a byte changes its signedness by flipping its top bit.
    pub fn added_to(self, dtype: DType) -> i32 {
        match (dtype, self) {
            (DType::I8, Self::U8) => 128,
            (DType::U8, Self::I8) => -128,
            _ => 0,
        }
    }
}
