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
    Bf16,
    /// f16 to be widened in a register. A step of a panel is two plain rows, as in an ordinary matrix.
    F16Rows,
    /// The same for bf16.
    Bf16Rows,
}

impl Format {
    /// Bytes in an element.
    pub const fn size(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::I16 | Self::I16EvenOdd | Self::Bf16 | Self::F16Rows | Self::Bf16Rows => 2,
            Self::F32 => 4,
        }
    }

    /// Elements in a 32-bit lane.
    pub const fn group(self) -> usize {
        4 >> (self.size() / 2)
    }

    pub const fn lies_in_rows(self) -> bool {
        matches!(self, Self::F16Rows | Self::Bf16Rows)
    }

    /// Bytes from one column of a packed panel to the next.
    pub const fn column_bytes(self) -> usize {
        if self.lies_in_rows() { 2 } else { 4 }
    }

    /// Whether elements of `dtype` can be packed into this format.
    pub fn takes(self, dtype: DType) -> bool {
        match self {
            Self::U8 | Self::I8 | Self::I16 | Self::I16EvenOdd => matches!(dtype, DType::U8 | DType::I8),
            Self::F32 => matches!(dtype, DType::F32 | DType::F16 | DType::Bf16),
            _ => self.holds(dtype),
        }
    }

    /// Whether elements of `dtype` are in this format as they are.
    #[inline(always)]
    pub fn holds(self, dtype: DType) -> bool {
        matches!(
            (self, dtype),
            (Self::U8, DType::U8)
                | (Self::I8, DType::I8)
                | (Self::I16, DType::I16)
                | (Self::F32, DType::F32)
                | (Self::Bf16 | Self::Bf16Rows, DType::Bf16)
                | (Self::F16Rows, DType::F16)
        )
    }

    /// What packing adds to each element of `dtype`: a byte changes its signedness by flipping its top bit.
    #[inline(always)]
    pub fn added_to(self, dtype: DType) -> i32 {
        match (dtype, self) {
            (DType::I8, Self::U8) => 128,
            (DType::U8, Self::I8) => -128,
            _ => 0,
        }
    }
}
