//! The engine's own call, and a linear layer's: plain rows by one panel of stored int8 weights. From cache it can
//! take under a microsecond, so the driver's planning would be felt; and otherwise the weights are cold.
//!
//! The first rows therefore go through the weights in slices that fit the first-level cache, and prefetch the next slice
//! meanwhile. Later rows find the weights in the second level, and keep their sums in registers for the whole depth.

#[cfg(target_arch = "x86_64")]
mod avx2;

use std::ops::Range;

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

#[derive(Clone, Copy)]
struct Call<'a> {
    kernel: &'a PanelKernel,
    tiles: &'a PanelTiles,
    left: *const u8,
    left_stride: usize,
    weights: &'a [u8],
    column_sums: &'a [u8],
    output: SumRows,
    rows: usize,
    columns: usize,
    steps: usize,
}

impl StoredInt8<'_> {
    /// What [`Self::multiply_one_panel`] needs.
    pub const SCRATCH_BYTES: usize = BLOCK_ROWS * 4 * Self::PANEL_COLUMNS + BLOCK_ROWS * WIDENED_ROW_BYTES;

    /// Sets the i32 `output` to `left` times the weights.
    ///
    /// # Panics
    /// Unless there are 32 or 64 columns, the depth is a multiple of 16, and neither matrix is transposed or empty.
    pub fn multiply_one_panel(&self, left: &Matrix, output: &MatrixMut, scratch: &mut [u8]) {
        Call::new(self, left, output).expect("not one panel").run(scratch);
    }

    /// The same, if the product has that form and no other tiles are better. Otherwise it does nothing, and returns false.
    #[inline]
    pub fn try_one_panel(&self, left: &Matrix, output: &MatrixMut) -> Result<bool> {
        let Some(call) = Call::new(self, left, output) else { return Ok(false) };
        let (Call { kernel, tiles, rows, columns, .. }, on_arm) = (call, cfg!(target_arch = "aarch64"));
        if on_arm && rows >= FEWEST_ROWS_FOR_SQUARES && Self::kernel().level > kernel.level {
            return Ok(false);
        }
        if rows <= tiles.rows && columns == tiles.columns && kernel.left == Format::I8 {
            // SAFETY: the kernel is this CPU's, and `Call::new` checked all three operands.
            unsafe { tiles.run(&mut call.whole(&call.row_starts(0, 0)[..rows])) };
        } else {
            call.run(&mut Scratch::take(Self::SCRATCH_BYTES)?);
        }
        Ok(true)
    }
}

impl<'a> Call<'a> {
    #[inline(always)]
    fn new(weights: &'a StoredInt8, left: &Matrix, output: &MatrixMut) -> Option<Self> {
        let (kernel, output) = (PanelKernel::best(level()), output.matrix());
        let (Layout { rows, columns, stride, transposed, .. }, depth) = (*output.layout(), left.layout().columns);
        let (tiles, (weights, column_sums)) = (kernel.tiles(rows, columns)?, weights.only_panel(depth, columns)?);
        assert!(left.dtype() == DType::I8 && output.dtype() == DType::I32);
        (depth.is_multiple_of(4 * STEP_UNIT) && !transposed && !left.layout().transposed).then(|| Self {
            kernel,
            tiles,
            left: left.corner(0, &(0..rows), &(0..depth)),
            left_stride: left.line_bytes(),
            weights,
            column_sums,
            output: SumRows { start: output.corner(0, &(0..rows), &(0..columns)).cast_mut().cast(), stride },
            rows,
            columns,
            steps: depth / 4,
        })
    }

    #[inline(always)]
    fn row_starts(&self, first_row: usize, first_step: usize) -> [*const u8; MOST_ROWS] {
        let corner = self.left.wrapping_add(4 * first_step);
        std::array::from_fn(|row| corner.wrapping_add((first_row + row).wrapping_mul(self.left_stride)))
    }

    /// The operands of a tile that is the whole product.
    #[inline(always)]
    fn whole<'r>(&self, rows: &'r [*const u8]) -> PanelOperands<'r> {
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

    fn run(&self, scratch: &mut [u8]) {
        #[cfg(target_arch = "x86_64")]
        if level() == crate::isa::Level::Avx2 {
            // SAFETY: that is this CPU's level.
            return unsafe { self.run_with_avx2(scratch) };
        }
        let scratch = &mut scratch[..StoredInt8::SCRATCH_BYTES];
        let step_bytes = 4 * self.columns;
        let most_steps = if self.kernel.left == Format::I8 { self.steps } else { WIDENED_STEPS };
        // What follows the weights is often the next call's, but only a little traffic is staked on that.
        let overrun = STREAMING_DISTANCE.max(self.weights.len() / 8);
        let blocks = Cut::new(self.rows, BLOCK_ROWS, self.tiles.rows);
        let stays_cached = blocks.parts > 1 && self.weights.len() <= StoredInt8::kernel().block_bytes;
        for rows in (0..blocks.parts).map(|index| blocks.part(index)) {
            let tiles = rows.len().div_ceil(self.tiles.rows);
            let (passes, cached) = (tiles * self.columns / self.tiles.columns, rows.start > 0 && stays_cached);
            let slice_bytes = match rows.start {
                _ if cached || passes == 1 => self.weights.len(),
                0 => FIRST_SLICE_BYTES,
                _ => LATER_SLICE_BYTES,
            };
            let slices = Cut::new(self.steps, most_steps.min(slice_bytes / step_bytes), 4 * STEP_UNIT);
            for steps in (0..slices.parts).map(|index| slices.part(index)) {
                let bytes = steps.len() * step_bytes;
                let (distance, ahead_bytes) = match passes {
                    _ if cached => (0, 0),
                    1 => (STREAMING_DISTANCE, bytes),
                    _ => (bytes, if steps.end == self.steps { bytes.min(overrun) } else { bytes }),
                };
                let ahead_step = ahead_bytes.div_ceil(passes * steps.len());
                self.run_slice(&rows, tiles, steps, (distance, ahead_step), scratch);
            }
        }
    }

    /// Takes `rows` through `steps` in so many tiles of nearly equal height. Prefetching starts `distance` into the slice.
    #[inline(always)]
    fn run_slice(
        &self,
        rows: &Range<usize>,
        tiles: usize,
        steps: Range<usize>,
        (distance, ahead_step): (usize, usize),
        scratch: &mut [u8],
    ) {
        let (step_bytes, last) = (4 * self.columns, steps.end == self.steps);
        let (waiting, widened) = scratch.split_at_mut(BLOCK_ROWS * step_bytes);
        let right = self.weights[steps.start * step_bytes..].as_ptr();
        let (height, taller) = (rows.len() / tiles, rows.len() % tiles);
        let (mut row, mut ahead) = (rows.start, right.wrapping_add(distance));
        for tile in 0..tiles {
            let height = height + usize::from(tile < taller);
            let starts = &mut self.row_starts(row, steps.start)[..height];
            let waiting = waiting[(row - rows.start) * step_bytes..][..height * step_bytes].as_mut_ptr();
            let waiting = SumRows { start: waiting.cast(), stride: self.columns };
            let output = SumRows { start: self.output.start.wrapping_add(row * self.output.stride), ..self.output };
            // SAFETY: the kernel is this CPU's, `new` checked all three operands, and the scratch has room for the rest.
            unsafe {
                if self.kernel.left != Format::I8 {
                    let copies = widened.as_mut_ptr();
                    pack_rows(DType::I8, self.kernel.left, starts, 4 * steps.len(), copies, WIDENED_ROW_BYTES);
                }
                let whole = self.whole(starts);
                let mut operands = PanelOperands {
                    steps: steps.len(),
                    right,
                    earlier: (steps.start > 0).then_some(waiting),
                    target: if last { output } else { waiting },
                    column_sums: whole.column_sums.filter(|_| last),
                    ahead,
                    ahead_step,
                    ..whole
                };
                self.tiles.run(&mut operands);
                (row, ahead) = (row + height, operands.ahead);
            }
        }
    }
}
