//! The int8 fully connected layer, on row-major matrices as they are.

use bytemuck::cast_slice_mut;

use crate::dtype::DType;
use crate::error::Result;
use crate::gemm::{Corrections, Direct, Product, RightMatrix, RightOperand, ShiftToInts, Shortlist, Size, Summation};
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
        let epilogue = &ShiftToInts { output, bias, bias_is_signed, residual, residual_shift, saturation, bits };
        let size = Size { count: 1, rows, columns, depth };
        let left = Matrix::new(left.bits(), left.dtype(), Layout::dense(rows, depth));
        let right = Matrix::new(right.bits(), right.dtype(), Layout::dense(depth, columns));
        let Shortlist { packing, narrow } = Shortlist::of(level(), Summation::Integer, left.dtype());
        let direct = rows > 0 && columns > 0 && Direct::fits(packing, size);
        let swept = !direct && packing.sweep(right.dtype(), right.layout(), rows).is_some();
        // If one tile spans all the rows, packing would not pay.
        let in_place = swept || narrow.reads_in_place(rows) && (!direct || Direct::reads_in_place(narrow, size));
        let kernel = if in_place && !swept { narrow } else { packing };
        if direct {
            let corrections = Corrections::new(kernel, [left.dtype(), right.dtype()], [0; 2], depth);
            let copies_left = !kernel.can_broadcast(left.dtype(), left.layout());
            let right = if in_place { RightOperand::InPlace(right) } else { RightOperand::Repacked(right) };
            return Direct { kernel, size, left, copies_left, right, corrections }.run_one(epilogue);
        }
        let (left, right) = (&{ left }, &RightMatrix { matrix: &{ right }, in_place });
        Product { kernel, size, left, right, offsets: [0; 2], epilogue }.run(threads)
    }
}
