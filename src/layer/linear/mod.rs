//! Linear layers whose weights are packed once, and whose inputs are quantised in each call.
//!
//! The rows go in blocks, which bounds the scratch. A block is quantised first, and then all threads read it.

mod int4;
mod int8;

use bytemuck::{cast_slice, cast_slice_mut};
pub use int4::{Int4, Int4Weights};
pub use int8::Int8;

use crate::dtype::DType;
use crate::error::Result;
use crate::gemm::Cut;
use crate::kernel::activations::Quantizer;
use crate::scratch::{Buffer, Scratch};
use crate::threads::Threads;
use crate::view::{Layout, MatrixMut};

/// The columns are padded to a multiple of this, or of a part of it: two of the widest vectors.
const COLUMN_UNIT: usize = 32;
/// About how many inputs are quantised in a nanosecond.
const INPUTS_PER_NANO: usize = 6;

pub enum PackedWeights {
    Int8(Int8),
    Int4(Int4),
}

pub struct Linear {
    weights: PackedWeights,
    quantizer: Quantizer,
    /// The most rows that are quantised together, for one tile.
    tile_rows: usize,
    /// The most in a block, unless a tile has more.
    block_rows: usize,
    columns: usize,
    output: DType,
    bias: Buffer,
}

/// The rows of a block, as a [`Quantizer`] wrote them.
struct Quantized<'a> {
    bytes: &'a [u8],
    tiles: Cut,
    /// From one tile to the next.
    tile_bytes: usize,
}

impl Linear {
    /// Both types are f32, f16 or bf16, and the bias has one value for each of the weights' `columns`.
    pub fn new(
        weights: PackedWeights,
        columns: usize,
        bias: Option<&[f32]>,
        input: DType,
        output: DType,
    ) -> Result<Self> {
        let (quantizer, tile_rows, block_bytes) = match &weights {
            PackedWeights::Int8(weights) => (weights.quantizer(input), 1, Int8::BLOCK_BYTES),
            PackedWeights::Int4(weights) => (weights.quantizer(input), weights.tile_rows(), weights.block_bytes()),
        };
        let bias = copy_floats(bias.unwrap_or_default(), columns.next_multiple_of(COLUMN_UNIT))?;
        let block_rows = block_bytes / quantizer.row_bytes();
        Ok(Self { weights, quantizer, tile_rows, block_rows, columns, output, bias })
    }

    /// # Panics
    /// Unless the buffers are aligned for their elements, and have `rows`, which is not 0.
    pub fn run(&self, rows: usize, input: &[u8], output: &mut [u8], threads: Threads) -> Result {
        let Self { quantizer, tile_rows, columns, .. } = *self;
        let (input_row, output_row) = (quantizer.depth * quantizer.dtype.size(), columns * self.output.size());
        let (blocks, row_bytes) = (Cut::new(rows, self.block_rows, tile_rows), quantizer.row_bytes());
        let mut scratch = Scratch::take((blocks.longest() + tile_rows) * row_bytes)?;
        for block in (0..blocks.parts).map(|index| blocks.part(index)) {
            let tiles = Cut::new(block.len(), tile_rows, 1);
            let tile_bytes = tiles.longest() * row_bytes;
            let (bytes, input) = (&mut scratch[..tiles.parts * tile_bytes], &input[block.start * input_row..]);
            let workers = threads.workers_for((block.len() * quantizer.depth / INPUTS_PER_NANO) as u64);
            threads.for_each_chunk(workers, bytes, tile_bytes, 0, |tile, target, _| {
                let rows = tiles.part(tile);
                quantizer.run(&input[rows.start * input_row..rows.end * input_row], target);
            })?;

            let (left, bias) = (Quantized { bytes, tiles, tile_bytes }, cast_slice(&self.bias));
            let layout = Layout::dense(block.len(), columns);
            let output = MatrixMut::new(&mut output[block.start * output_row..], self.output, layout);
            match &self.weights {
                PackedWeights::Int8(weights) => weights.multiply(&left, bias, output, threads)?,
                PackedWeights::Int4(weights) => weights.multiply(&left, bias, output, threads)?,
            }
        }
        Ok(())
    }
}

/// `values`, and then zeros up to `length`.
fn copy_floats(values: &[f32], length: usize) -> Result<Buffer> {
    let mut copy = Buffer::zeroed(length.saturating_mul(size_of::<f32>()))?;
    cast_slice_mut(&mut copy)[..values.len()].copy_from_slice(values);
    Ok(copy)
}
