//! The size of a tile, and where its cells lie once staged.
//!
//! Staged cells are indexed by column phase, strip, plane, row and position. A *strip* has the input rows that one kernel
//! row meets, a stride apart; kernel rows that meet the same ones share it. Columns are split in two phases at most, since
//! vectors do that cheaply. What is left of the stride is computed in full, and then skipped.

use super::taps::Tap;
use crate::isa::vector_bytes;
use crate::kernel::window::Sweep;
use crate::kernel::window::fold::{Cell, Fold, Order};
use crate::kernel::window::source::Source;
use crate::kernel::window::tiles::{Tiling, even_bands};

/// Staged cells and their results should stay in the first-level cache.
const TILE_BYTES: usize = 12 << 10;
/// What a large window may take instead.
const MOST_TILE_BYTES: usize = 1 << 20;
const MOST_TAPS: usize = 1 << 16;
const MOST_STRIDE: usize = 64;
/// Wider maps are cut into blocks of about this many cells.
const BLOCK_CELLS: usize = 1024;
/// Kernel rows further apart than this get a strip each.
const MOST_HALO_ROWS: usize = 256;
/// How far a vector, or a fold's last block, may run over.
const SLACK_BYTES: usize = 5 * 64;

pub struct Layout<'a> {
    pub sweep: &'a Sweep,
    pub tiling: Tiling,
    /// The base-2 logarithm of the number of column phases.
    pub phase_bits: u32,
    /// Positions from one wanted result to the next.
    pub step: usize,
    /// Input rows merged into each staged row.
    pub merged_rows: usize,
    /// Kernel rows that are left after merging.
    pub tap_rows: usize,
    pub strips: usize,
    /// Staged rows from one kernel row to the next of the same strip.
    pub strip_shift: usize,
    /// Staged rows beyond one for each row of output.
    pub halo_rows: usize,
    pub row_pitch: usize,
    pub plane_pitch: usize,
    pub strip_pitch: usize,
    pub phase_pitch: usize,
    /// Whether a fold takes a plane as one line, and not each row.
    pub one_line: bool,
    /// The estimated cost of a plane.
    pub cycles: usize,
}

impl<'a> Layout<'a> {
    /// Fails if the window is too large to stage.
    #[inline]
    pub fn new<F: Fold>(sweep: &'a Sweep, fold: &F, planes: usize) -> Option<Self> {
        let Sweep { height, width, output_height, output_width, .. } = *sweep;
        let cell_bytes = size_of::<Cell<F>>();
        let span = (width.kernel - 1) * width.dilation + 1;
        if height.kernel.saturating_mul(width.kernel) > MOST_TAPS
            || span > MOST_TILE_BYTES
            || width.stride > MOST_STRIDE
        {
            return None;
        }

        let phase_bits = u32::from(width.stride.is_multiple_of(2));
        let step = width.stride >> phase_bits;
        let whole_rows = output_width <= BLOCK_CELLS.max(span) / width.stride;
        let columns = if whole_rows { output_width } else { BLOCK_CELLS.max(span) / width.stride };
        let (cells, positions) = ((columns - 1) * width.stride + span, (columns - 1) * step + 1);
        // The padding after one row doubles as that before the next.
        let padding_after = cells.saturating_sub(width.unpadded().end);
        let shared = if whole_rows { width.pad_before.min(padding_after) } else { 0 };
        let row_pitch = ((cells - shared + phase_bits as usize) >> phase_bits).max(positions);

        let merges = F::Source::MERGES && height.dilation == 1 && !sweep.inserts();
        let (merged_rows, tap_rows) = if merges { (height.kernel, 1) } else { (1, height.kernel) };
        let (strips, strip_shift) = (height.stride.min(tap_rows), height.dilation);
        let halo_rows = (tap_rows - 1) / strips * strip_shift;
        let apart =
            halo_rows > MOST_HALO_ROWS || strips * halo_rows > (tap_rows - strips).saturating_mul(output_height);
        let (strips, halo_rows) = if apart { (tap_rows, 0) } else { (strips, halo_rows) };

        let row_bytes = (strips * row_pitch * cell_bytes) << phase_bits;
        let plane_bytes = (output_height + halo_rows).saturating_mul(row_bytes);
        let (planes, rows) = if plane_bytes <= TILE_BYTES && whole_rows {
            ((TILE_BYTES / plane_bytes).min(planes), output_height)
        } else {
            // Each band stages its halo anew, so it should be several times as tall.
            let wanted = (TILE_BYTES / row_bytes).saturating_sub(halo_rows).max(4 * halo_rows).max(1);
            let rows = wanted.min((MOST_TILE_BYTES / row_bytes).checked_sub(halo_rows).filter(|&rows| rows > 0)?);
            (1, even_bands(output_height, rows))
        };
        let plane_pitch = (rows + halo_rows) * row_pitch;
        let strip_pitch = planes * plane_pitch;

        let vector_bytes = vector_bytes();
        let lanes = vector_bytes / size_of::<F::Accumulator>();
        let whole_blocks = |positions: usize| (positions + 4 * lanes - 1) & !(4 * lanes - 1);
        let (as_one, by_rows) = (whole_blocks((rows - 1) * row_pitch + positions), rows * whole_blocks(positions));
        let (computed, one_line) = (as_one.min(by_rows), as_one <= by_rows);

        let taps = tap_rows * if fold.order() == Order::Pairs { width.kernel.div_ceil(2) } else { width.kernel };
        let row_vectors = (((row_pitch * cell_bytes) >> vector_bytes.ilog2()) + 1) << phase_bits;
        let staging = strips * (rows + halo_rows) * (if merges { 7 } else { 2 } + row_vectors * (merged_rows + 1));
        let folding = ((computed * (taps + 2)) >> lanes.ilog2()) * 3 / 4;
        let emitting = rows * (2 + if step > 1 { columns } else { columns >> lanes.ilog2() });
        let banded = rows < output_height || !whole_rows;
        let tiles = if banded { output_height.div_ceil(rows) * output_width.div_ceil(columns) } else { 1 };

        Some(Self {
            sweep,
            tiling: Tiling { planes, rows, columns, banded },
            phase_bits,
            step,
            merged_rows,
            tap_rows,
            strips,
            strip_shift,
            halo_rows,
            row_pitch,
            plane_pitch,
            strip_pitch,
            phase_pitch: (strips * strip_pitch + span + SLACK_BYTES / cell_bytes).next_multiple_of(64),
            one_line,
            cycles: (8 + (staging + folding + emitting) * 9 / 8).saturating_mul(tiles),
        })
    }

    /// The bytes of the cells, the results, the taps and the fold's spare words. Each is a multiple of 64.
    #[inline]
    pub fn parts<F: Fold>(&self) -> [usize; 4] {
        let taps = self.tap_rows * self.sweep.width.kernel;
        let cells = (self.phase_pitch << self.phase_bits) * size_of::<Cell<F>>();
        let results = self.strip_pitch * size_of::<F::Output>() + SLACK_BYTES;
        [cells, results, taps * size_of::<Tap>(), taps * size_of::<u32>()].map(|bytes| bytes.next_multiple_of(64))
    }

    pub fn scratch_bytes<F: Fold>(&self) -> usize {
        self.parts::<F>().iter().sum()
    }
}
