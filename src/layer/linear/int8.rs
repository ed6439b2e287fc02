//! int8 weights with a scale for each column, by inputs with a scale for each row.
//!
//! The weights are blocks of one panel each in the stored format of `kernel_cblas.h`, whose tiles suit cold weights.

use bytemuck::cast_slice;

use super::{COLUMN_UNIT, Quantized, copy_floats};
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::gemm::{Cut, Size, StoredInt8};
use crate::kernel::activations::{ByteForm, Quantizer, Scaling, Sums, store_sums};
use crate::kernel::product::nibbles::RUN;
use crate::scratch::Buffer;
use crate::threads::Threads;
use crate::view::{Layout, Matrix, MatrixMut};

/// The columns of each block but the last.
const WIDTH: usize = StoredInt8::PANEL_COLUMNS;
/// The most rows in a task, which bounds its sums.
const MOST_ROWS: usize = 384;

pub struct Int8 {
    blocks: Buffer,
    /// From one block to the next.
    block_bytes: usize,
    scales: Buffer,
    depth: usize,
}

impl Int8 {
    /// The quantised inputs that share one pass over the weights.
    pub(super) const BLOCK_BYTES: usize = 1 << 20;

    /// `weights` has `depth` for each of the scales in turn.
    pub fn new(weights: &[i8], scales: &[f32], depth: usize) -> Result<Self> {
        let (padded_depth, padded_columns) = (depth.next_multiple_of(RUN), scales.len().next_multiple_of(COLUMN_UNIT));
        let size = |columns| StoredInt8::size(padded_depth, columns).ok_or(Error::OUT_OF_MEMORY);
        let (mut blocks, block_bytes) = (Buffer::for_streaming(size(padded_columns)?)?, size(WIDTH)?);
        for (weights, block) in weights.chunks(WIDTH * depth).zip(blocks.chunks_mut(block_bytes)) {
            let columns = weights.len() / depth;
            let layout = Layout { stride: depth, transposed: true, ..Layout::dense(depth, columns) };
            let weights = Matrix::new(cast_slice(weights), DType::I8, layout);
            StoredInt8::pack_padded(&weights, [padded_depth, columns.next_multiple_of(COLUMN_UNIT)], block);
        }
        Ok(Self { blocks, block_bytes, scales: copy_floats(scales, padded_columns)?, depth })
    }

    /// A row is one group, and a tile of its own.
    pub(super) fn quantizer(&self, dtype: DType) -> Quantizer {
        // An odd number of runs keeps the rows in different sets of the cache.
        Quantizer { dtype, depth: self.depth, group: (self.depth.div_ceil(RUN) | 1) * RUN, form: ByteForm::Plain }
    }

    /// `left` comes from [`Self::quantizer`], and `bias` is padded as the columns are.
    pub(super) fn multiply(&self, left: &Quantized, bias: &[f32], output: MatrixMut, threads: Threads) -> Result {
        let (Layout { rows, columns, .. }, depth) = (*output.matrix().layout(), self.depth.next_multiple_of(RUN));
        let workers = threads.workers_for(Size { count: 1, rows, columns, depth }.nanos(StoredInt8::kernel()));
        // With too few blocks to go round, the rows are shared out as well.
        let blocks = columns.div_ceil(WIDTH);
        let row_parts =
            Cut::new(rows, MOST_ROWS.min(if blocks < 4 * workers { rows.div_ceil(workers) } else { rows }), 1);
        let sums_bytes = 4 * WIDTH * row_parts.longest();

        threads.for_each(workers, blocks * row_parts.parts, sums_bytes + StoredInt8::SCRATCH_BYTES, |task, scratch| {
            let (block, rows) = (task / row_parts.parts, row_parts.part(task % row_parts.parts));
            let columns = block * WIDTH..columns.min((block + 1) * WIDTH);
            let (width, (sums, scratch)) =
                (columns.len().next_multiple_of(COLUMN_UNIT), scratch.split_at_mut(sums_bytes));
            let weights = &self.blocks[block * self.block_bytes..][..self.block_bytes / WIDTH * width];
            let (quantized, stride) = (&left.bytes[rows.start * left.tile_bytes..], left.tile_bytes);
            let layout = Layout { stride, ..Layout::dense(rows.len(), depth) };
            StoredInt8::new(weights, depth, width).multiply_one_panel(
                &Matrix::new(&quantized[Quantizer::HEADER_BYTES..], DType::I8, layout),
                &MatrixMut::new(sums, DType::I32, Layout::dense(rows.len(), width)),
                scratch,
            );

            let scaling = Scaling {
                // A header starts with its scale.
                row_scales: cast_slice(quantized),
                row_scale_stride: stride / size_of::<f32>(),
                column_scales: &cast_slice(&self.scales)[columns.start..],
                bias: &bias[columns.start..],
            };
            let sums = Sums::Integers { values: cast_slice(sums), stride: width, scaling };
            // SAFETY: each output is in one task.
            unsafe { store_sums(&sums, &output, rows, columns) };
        })
    }
}
