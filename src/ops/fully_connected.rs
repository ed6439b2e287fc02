//! The int8 fully connected layer, on row-major matrices as they are.

use bytemuck::cast_slice_mut;

use crate::dtype::DType;
use crate::error::Result;
use crate::gemm::{Product, ShiftToInts, Size, Summation, kernel_for_matrix};
use crate::isa::level;
use crate::numeric::Saturation;
use crate::operand::Bytes;
use crate::shape::check_length;
use crate::threads::Threads;
use crate::view::{Layout, Matrix, MatrixMut};

/// `output = saturate(left * right + bias + (residual << residual_shift))`, with sums that wrap at 32 bits.
#[derive(Clone, Copy, Debug)]
pub struct FullyConnectedInt8<'a> {
    pub rows: usize,
    pub depth: usize,
    pub columns: usize,
    /// `rows` x `depth`.
    pub left: Bytes<'a>,
    /// `depth` x `columns`.
    pub right: Bytes<'a>,
    /// One for each column.
    pub bias: Option<&'a [i16]>,
    /// If not, the bias holds the bits of u16 values.
    pub bias_is_signed: bool,
    /// `rows` x `columns`.
    pub residual: Option<&'a [i16]>,
    pub residual_shift: u32,
    pub saturation: Saturation,
    /// Saturate to 8 bits; otherwise to 16.
    pub to_bytes: bool,
}

impl FullyConnectedInt8<'_> {
    /// Each output is its 8 or 16 bits extended by their sign, even if the saturation is unsigned.
    pub fn run(&self, output: &mut [i32], threads: Threads) -> Result {
        let Self {
            rows, depth, columns, left, right, bias, bias_is_signed, residual, residual_shift, saturation, ..
        } = *self;
        check_length("left", left.bits().len(), &[rows, depth])?;
        check_length("right", right.bits().len(), &[depth, columns])?;
        check_length("output", output.len(), &[rows, columns])?;
        check_length("bias", bias.map_or(columns, <[_]>::len), &[columns])?;
        check_length("residual", residual.map_or(output.len(), <[_]>::len), &[rows, columns])?;
        let output = MatrixMut::new(cast_slice_mut(output), DType::I32, Layout::dense(rows, columns));
        let bits = if self.to_bytes { 8 } else { 16 };
        Product {
            kernel: kernel_for_matrix(level(), Summation::Integer, left.dtype(), rows),
            size: Size { count: 1, rows, columns, depth },
            left: &Matrix::new(left.bits(), left.dtype(), Layout::dense(rows, depth)),
            right: &Matrix::new(right.bits(), right.dtype(), Layout::dense(depth, columns)),
            offsets: [0; 2],
            epilogue: &ShiftToInts { output, bias, bias_is_signed, residual, residual_shift, saturation, bits },
        }
        .run(threads)
    }
}
