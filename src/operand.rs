//! The input of an element-wise operation that may work in place.

use std::fmt::Display;

use crate::dtype::DType;
use crate::error::{Result, ensure};

/// Where an element-wise operation reads one of its inputs.
#[derive(Clone, Copy, Debug)]
pub enum Operand<'a, T> {
    /// A buffer of its own, with as many elements as the output.
    Slice(&'a [T]),
    /// What the output holds before the call.
    Output,
}

impl<'a, T> Operand<'a, T> {
    /// The elements themselves, given the output.
    #[inline(always)]
    pub(crate) fn or(self, output: &'a [T]) -> &'a [T] {
        if let Self::Slice(slice) = self { slice } else { output }
    }

    /// Checks that the operand, which messages call `name`, has the output's length.
    #[inline(always)]
    pub(crate) fn check_length(&self, name: impl Display, expected: usize) -> Result {
        match self {
            Self::Slice(slice) => check_same_length(name, slice.len(), "output", expected),
            Self::Output => Ok(()),
        }
    }
}

/// Checks that two buffers of an element-wise operation are equally long.
#[inline(always)]
pub(crate) fn check_same_length(name: impl Display, length: usize, other: &str, expected: usize) -> Result {
    ensure!(length == expected, "{} has length {}, but {} has {}", { name }, { length }, { other }, { expected });
    Ok(())
}

/// 8-bit integers whose signedness is known only at run time.
#[derive(Clone, Copy, Debug)]
pub enum Bytes<'a> {
    Signed(&'a [i8]),
    Unsigned(&'a [u8]),
}

impl<'a> Bytes<'a> {
    /// Takes `bits` as signed or as unsigned.
    #[inline]
    pub fn new(bits: &'a [i8], signed: bool) -> Self {
        if signed { Self::Signed(bits) } else { Self::Unsigned(bytemuck::cast_slice(bits)) }
    }

    #[inline]
    pub(crate) fn bits(self) -> &'a [u8] {
        match self {
            Self::Signed(values) => bytemuck::cast_slice(values),
            Self::Unsigned(values) => values,
        }
    }

    #[inline]
    pub(crate) fn dtype(self) -> DType {
        if matches!(self, Self::Signed(_)) { DType::I8 } else { DType::U8 }
    }
}
