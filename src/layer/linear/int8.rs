//! int8 weights with a scale for each column, by inputs with a scale for each row: one integer product.

use bytemuck::cast_slice;

use super::{Quantized, copy_floats};
use crate::dtype::DType;
use crate::error::Result;
use crate::gemm::{Dequantize, PackedRight, Product, Size, Summation, kernel_for_weights};
use crate::isa::level;
use crate::kernel::activations::{ByteForm, Quantizer};
use crate::kernel::product::nibbles::RUN;
use crate::scratch::Buffer;
use crate::threads::Threads;
use crate::view::{Layout, Matrix, MatrixMut};

pub struct Int8 {
    packed: PackedRight,
    scales: Buffer,
    depth: usize,
}

impl Int8 {
    /// The quantised inputs that share one pass over the weights.
    pub(super) const BLOCK_BYTES: usize = 1 << 20;

    /// `weights` has `depth` for each of the scales in turn.
    pub fn new(weights: &[i8], scales: &[f32], depth: usize) -> Result<Self> {
        let layout = Layout { stride: depth, transposed: true, ..Layout::dense(depth, scales.len()) };
        let kernel = kernel_for_weights(level(), Summation::Integer, DType::U8);
        let packed = PackedRight::new(kernel, &Matrix::new(cast_slice(weights), DType::I8, layout))?;
        Ok(Self { packed, scales: copy_floats(scales, scales.len())?, depth })
    }

    /// A row is one group, and a tile of its own.
    pub(super) fn quantizer(&self, dtype: DType) -> Quantizer {
        // An odd number of runs keeps the rows in different sets of the cache.
        Quantizer { dtype, depth: self.depth, group: (self.depth.div_ceil(RUN) | 1) * RUN, form: ByteForm::Unsigned }
    }

    pub(super) fn multiply(&self, left: &Quantized, bias: &[f32], output: MatrixMut, threads: Threads) -> Result {
        let (Layout { rows, columns, .. }, depth) = (*output.matrix().layout(), self.depth);
        let layout = Layout { stride: left.tile_bytes, ..Layout::dense(rows, depth) };
        Product {
            kernel: self.packed.kernel(),
            size: Size { count: 1, rows, columns, depth },
            left: &Matrix::new(&left.bytes[Quantizer::HEADER_BYTES..], DType::U8, layout),
            right: &self.packed.source(1),
            offsets: [-128, 0],
            epilogue: &Dequantize {
                output: &output,
                // A header starts with its scale.
                row_scales: cast_slice(left.bytes),
                row_scale_stride: left.tile_bytes / size_of::<f32>(),
                column_scales: cast_slice(&self.scales),
                bias,
            },
        }
        .run(threads)
    }
}
