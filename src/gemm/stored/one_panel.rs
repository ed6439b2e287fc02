//! The engine's own call: plain rows by one panel of stored int8 weights. From cache it can take under a microsecond, so
//! the driver's planning would be felt; and otherwise the weights are cold.
//!
//! The first rows therefore go through the weights in slices that fit the first-level cache, and prefetch the next slice
//! meanwhile. Later rows find the weights in the second level, and keep their sums in registers for the whole depth.

use super::StoredInt8;
use crate::dtype::DType;
use crate::error::Result;
use crate::gemm::plan::Cut;
use crate::isa::level;
use crate::kernel::product::one_panel::{MOST_ROWS, PanelKernel, PanelOperands, PanelTiles, STEP_UNIT, SumRows};
use crate::kernel::product::{Format, pack_rows};
use crate::scratch::Scratch;
use crate::view::{Layout, Matrix, MatrixMut};

/// The most rows whose sums wait for the next slice.
const BLOCK_ROWS: usize = 48;
const FIRST_SLICE_BYTES: usize = 14 << 10;
/// For later rows, if the weights are too large to stay in the second-level cache.
const LATER_SLICE_BYTES: usize = 64 << 10;
/// How far ahead weights are prefetched if one tile is all that reads them.
const STREAMING_DISTANCE: usize = 6 << 10;
/// The most steps of a row that are widened at a time.
const WIDENED_STEPS: usize = 256;
/// An odd number of cache lines.
const WIDENED_ROW_BYTES: usize = 8 * WIDENED_STEPS + 64;
/// From here on, an instruction that only the driver's tiles have would pay.
const FEWEST_ROWS_FOR_SQUARES: usize = 4;

struct Call<'a> {
    tiles: &'a PanelTiles,
    left_format: Format,
    left: &'a Matrix<'a>,
    weights: &'a [u8],
    column_sums: &'a [u8],
    output: SumRows,
    columns: usize,
    steps: usize,
}

impl StoredInt8<'_> {
    /// Sets the i32 `output` to `left` times the weights, if all are in the form that the engine uses. Otherwise it does
    /// nothing, and returns false.
    #[inline]
    pub fn try_one_panel(&self, left: &Matrix, output: &MatrixMut) -> Result<bool> {
        let (kernel, output) = (PanelKernel::best(level()), output.matrix());
        let (Layout { rows, columns, stride, transposed, .. }, depth) = (*output.layout(), left.layout().columns);
        let (Some(tiles), Some((weights, column_sums))) =
            (kernel.tiles(rows, columns), self.only_panel(depth, columns))
        else {
            return Ok(false);
        };
        let outdone =
            cfg!(target_arch = "aarch64") && rows >= FEWEST_ROWS_FOR_SQUARES && Self::kernel().level > kernel.level;
        if !depth.is_multiple_of(4 * STEP_UNIT) || transposed || left.layout().transposed || outdone {
            return Ok(false);
        }
        assert!(left.dtype() == DType::I8 && output.dtype() == DType::I32 && left.layout().rows == rows);
        let output = SumRows { start: output.corner(0, &(0..rows), &(0..columns)).cast_mut().cast(), stride };
        let call =
            Call { tiles, left_format: kernel.left, left, weights, column_sums, output, columns, steps: depth / 4 };
        if rows <= tiles.rows && columns == tiles.columns && kernel.left == Format::I8 {
            call.run_one_tile(rows);
        } else {
            call.run(rows)?;
        }
        Ok(true)
    }
}

impl Call<'_> {
    #[inline]
    fn row_starts(&self, first_row: usize, first_step: usize) -> [*const u8; MOST_ROWS] {
        let corner = self.left.corner(0, &(first_row..first_row + 1), &(4 * first_step..4 * self.steps));
        std::array::from_fn(|row| corner.wrapping_add(row.wrapping_mul(self.left.line_bytes())))
    }

    /// For the whole product.
    #[inline]
    fn operands<'r>(&self, rows: &'r [*const u8]) -> PanelOperands<'r> {
        PanelOperands {
            rows,
            steps: self.steps,
            right: self.weights.as_ptr(),
            columns: self.columns,
            earlier: None,
            target: self.output,
            column_sums: Some(self.column_sums.as_ptr().cast()),
            ahead: self.weights.as_ptr().wrapping_add(STREAMING_DISTANCE),
            ahead_step: 4 * self.columns,
        }
    }

    #[inline]
    fn run_one_tile(&self, rows: usize) {
        // SAFETY: `try_one_panel` checked the CPU and all three operands.
        unsafe { self.tiles.run(&mut self.operands(&self.row_starts(0, 0)[..rows])) };
    }

    fn run(&self, rows: usize) -> Result {
        let (widens, step_bytes) = (self.left_format != Format::I8, 4 * self.columns);
        let mut scratch = Scratch::take(BLOCK_ROWS * step_bytes + MOST_ROWS * WIDENED_ROW_BYTES)?;
        let (waiting, widened) = scratch.split_at_mut(BLOCK_ROWS * step_bytes);
        let stays_cached = self.weights.len() <= StoredInt8::kernel().block_bytes;
        // What follows the weights is often the next call's, but only a little traffic is staked on that.
        let overrun = STREAMING_DISTANCE.max(self.weights.len() / 8);
        let blocks = Cut::new(rows, BLOCK_ROWS, self.tiles.rows);
        for block in (0..blocks.parts).map(|index| blocks.part(index)) {
            let row_tiles = Cut::new(block.len(), self.tiles.rows, 1);
            let (passes, cached) =
                (row_tiles.parts * self.columns / self.tiles.columns, block.start > 0 && stays_cached);
            let slice_bytes = match block.start {
                _ if cached || passes == 1 => self.weights.len(),
                0 => FIRST_SLICE_BYTES,
                _ => LATER_SLICE_BYTES,
            };
            let slices = Cut::new(
                self.steps,
                (slice_bytes / step_bytes).min(if widens { WIDENED_STEPS } else { usize::MAX }),
                4 * STEP_UNIT,
            );
            for steps in (0..slices.parts).map(|index| slices.part(index)) {
                let (right, last) = (self.weights[steps.start * step_bytes..].as_ptr(), steps.end == self.steps);
                let bytes = steps.len() * step_bytes;
                let (mut ahead, ahead_bytes) = match passes {
                    _ if cached => (right, 0),
                    1 => (right.wrapping_add(STREAMING_DISTANCE), bytes),
                    _ => (right.wrapping_add(bytes), if last { bytes.min(overrun) } else { bytes }),
                };
                let ahead_step = ahead_bytes.div_ceil(passes * steps.len());
                for tile in (0..row_tiles.parts).map(|index| row_tiles.part(index)) {
                    let starts = &mut self.row_starts(block.start + tile.start, steps.start)[..tile.len()];
                    let waiting = waiting[tile.start * step_bytes..tile.end * step_bytes].as_mut_ptr();
                    let waiting = SumRows { start: waiting.cast(), stride: self.columns };
                    let start = self.output.start.wrapping_add((block.start + tile.start) * self.output.stride);
                    // SAFETY: `try_one_panel` checked the CPU and all three operands, and the scratch has room for the rest.
                    unsafe {
                        if widens {
                            let copies = widened.as_mut_ptr();
                            pack_rows(DType::I8, self.left_format, starts, 4 * steps.len(), copies, WIDENED_ROW_BYTES);
                        }
                        let whole = self.operands(starts);
                        let mut operands = PanelOperands {
                            steps: steps.len(),
                            right,
                            earlier: (steps.start > 0).then_some(waiting),
                            target: if last { SumRows { start, ..self.output } } else { waiting },
                            column_sums: whole.column_sums.filter(|_| last),
                            ahead,
                            ahead_step,
                            ..whole
                        };
                        self.tiles.run(&mut operands);
                        ahead = operands.ahead;
                    }
                }
            }
        }
        Ok(())
    }
}
