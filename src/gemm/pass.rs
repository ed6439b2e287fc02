//! One block of the right operand, as the left rows pass it.

use std::ops::Range;

use super::left::RowShape;
use super::right::{Block, BlockRequest};
use crate::dtype::DType;
use crate::isa::Level;
use crate::kernel::product::{
    DotOperands, Finish, Kernel, Lookahead, MAX_ROWS, Operands, Panels, Region, Tiles, column_length,
    straighten_columns,
};

/// Sums are still in the first-level cache after tiles have read this much of a block.
const SPAN_BYTES: usize = 32 << 10;
/// A shorter run would give each stream only a page or two.
const FEWEST_BYTES_IN_STREAMS: usize = 32 << 10;
/// Every panel's width divides this.
const SPAN_UNIT: usize = 64;

/// Where the sums of some rows and columns are.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub sums: *mut u8,
    /// In bytes.
    pub stride: usize,
    /// To be added, if no epilogue does it.
    pub row_terms: Option<&'a [i32]>,
}

pub struct Pass<'a> {
    kernel: &'a Kernel,
    block: Block,
    head_tiles: &'a Tiles,
    /// How many columns have been taken off the end of the block, for the kernel's dot products.
    last_columns: usize,
    steps: usize,
    resume: bool,
}

impl<'a> Pass<'a> {
    /// `dtype` is that of the right operand.
    #[inline(always)]
    pub fn new(request: &BlockRequest<'a>, block: Block, dtype: DType, resume: bool) -> Self {
        let kernel = request.kernel;
        let head_tiles = match block {
            Block { head_transposed: true, .. } => kernel.in_place_tiles(dtype, true, 1).expect("no transposed tiles"),
            Block { head_listed: true, .. } => &kernel.listed.as_ref().expect("no tiles for a list").0,
            Block { head_in_place: true, .. } => kernel.in_place.as_ref().unwrap_or(&kernel.tiles),
            _ => &kernel.tiles,
        };
        Self { kernel, block, head_tiles, last_columns: 0, steps: kernel.steps(request.depth.len()), resume }
    }

    /// What the block itself wants prefetched.
    #[inline]
    pub fn ahead(&self) -> Option<Region> {
        let Range { start, end } = self.block.ahead;
        (start < end).then(|| Region::run(start, end.addr() - start.addr()))
    }

    /// The columns to sum and finish at a time.
    #[inline]
    pub fn span(&self) -> usize {
        let Block { head, head_in_place, tail, .. } = self.block;
        let divisible = !head_in_place && tail.columns == 0 && self.head_tiles.is_general() && head.width <= SPAN_UNIT;
        let span = if divisible { (SPAN_BYTES / (4 * self.steps)).next_multiple_of(SPAN_UNIT) } else { usize::MAX };
        span.max(SPAN_UNIT).min(head.columns + tail.columns)
    }

    /// Spreads a region over the tiles of so many rows and columns.
    #[inline]
    pub fn lookahead(&self, region: Region, rows: usize, columns: usize) -> Lookahead {
        if region.is_empty() {
            return Lookahead::idle();
        }
        let (tiles, down) = (self.head_tiles, rows.div_ceil(MAX_ROWS));
        let steps = down * columns.div_ceil(tiles.width(rows).min(self.block.head.width)) * self.steps;
        let steps = if self.block.head_transposed { down * columns * self.steps / tiles.width(rows) } else { steps };
        let most = tiles.most_ahead(if rows <= 2 * MAX_ROWS { rows.div_ceil(down) } else { rows });
        let waits_for_memory =
            rows <= MAX_ROWS && !self.block.head_in_place && region.length >= FEWEST_BYTES_IN_STREAMS;
        if waits_for_memory && region.lines == 1 && self.kernel.level == Level::Avx2 {
            return Lookahead::in_streams(region.start, region.length, steps, most);
        }
        Lookahead::through(region, steps, most)
    }

    /// Sums all the columns of the block, or one [span](Self::span) of them.
    ///
    /// # Safety
    /// The CPU must have the kernel, the rows must be as their shape says, and the tiles must be able to write the target.
    #[inline(always)]
    pub unsafe fn sum(
        &self,
        rows: &[*const u8],
        shape: &RowShape,
        columns: Range<usize>,
        target: Target,
        straightened: &[u32],
        ahead: &mut Lookahead,
    ) {
        let Self { kernel, block: Block { ref head, ref tail, .. }, head_tiles, last_columns, steps, resume } = *self;
        assert!(shape.steps * shape.segments.len() == steps);
        let count = head.columns.min(columns.end).saturating_sub(columns.start);
        let span = Panels {
            start: if columns.start == 0 { head.start } else { head.column(columns.start) },
            columns: count,
            ..*head
        };
        let mut sums = target.sums;
        for (right, tiles) in [(&span, head_tiles), (tail, &kernel.tiles)] {
            if right.columns > 0 {
                let mut operands = Operands {
                    group_stride: shape.group_stride,
                    segments: shape.segments,
                    resume,
                    row_terms: target.row_terms,
                    ..Operands::new(rows, shape.steps, right, sums, target.stride)
                };
                operands.set_lookahead(ahead);
                let sweep = kernel.panel_sweep.filter(|_| std::ptr::eq(tiles, &kernel.tiles));
                // SAFETY: the caller's promise, and that of `Right`.
                unsafe {
                    if !sweep.is_some_and(|sweep| sweep(&operands)) {
                        tiles.run(&mut operands);
                    }
                }
                operands.advance(ahead);
                sums = sums.wrapping_add(4 * right.columns);
            }
        }
        if let Some(dots) = kernel.dots.filter(|_| last_columns > 0 && columns.end > head.columns + tail.columns) {
            let (columns, sums) = (&straightened[..last_columns * column_length(steps)], sums.cast());
            let Target { stride: sums_stride, row_terms, .. } = target;
            // SAFETY: the caller's promise.
            unsafe { dots(&mut DotOperands { rows, steps, columns, sums, sums_stride, row_terms, resume }) };
        }
    }

    /// Sums and finishes in registers as many of the block's first columns as it can, and returns their number.
    ///
    /// # Safety
    /// As for [`Self::sum`]. The block has the whole depth, and the outputs are writable.
    #[inline]
    pub unsafe fn finish(&self, rows: &[*const u8], shape: &RowShape, finish: &Finish, ahead: &mut Lookahead) -> usize {
        let tiles = match self.block {
            Block { head_listed: true, .. } => self.kernel.listed.as_ref().map(|(_, tiles)| *tiles),
            Block { head_in_place: false, tail: Panels { columns: 0, .. }, .. } => self.kernel.finishing,
            _ => None,
        };
        let Some(tiles) = tiles else { return 0 };
        assert!(shape.steps * shape.segments.len() == self.steps);
        let operands = Operands::new(rows, shape.steps, &self.block.head, std::ptr::null_mut(), 0);
        let mut operands = Operands { group_stride: shape.group_stride, segments: shape.segments, ..operands };
        operands.set_lookahead(ahead);
        // SAFETY: the caller's promise, and that of `Right`.
        let columns = unsafe { tiles.run(&mut operands, finish) };
        operands.advance(ahead);
        columns
    }

    /// A few columns past the last whole vector would cost a vector of their own, so dot products take them if they can.
    #[inline]
    pub fn set_aside_last_columns(&mut self, shape: &RowShape, rows: usize, straightened: &mut [u32]) {
        let (Block { head, head_in_place, tail, .. }, lanes) = (&mut self.block, self.kernel.tiles.lanes);
        let panels = if *head_in_place || tail.columns > 0 { tail } else { head };
        let count = panels.columns & (lanes - 1);
        let pays = count > 0 && 4 * count <= lanes && self.steps >= 16 + 8 * count && rows >= 2 * count;
        if pays && self.kernel.dots.is_some() && shape.group_stride == 4 && shape.segments == [0] {
            // SAFETY: the promise of `Right`, for a kernel that reads plain groups.
            unsafe { straighten_columns(panels, panels.columns - count, self.steps, straightened) };
            (panels.columns, self.last_columns) = (panels.columns - count, count);
        }
    }

    /// A row of ones sums the columns, whatever their layout. No columns may have been set aside.
    pub fn sum_columns(&self, sums: &mut [i32]) {
        let (one, columns) = (1 - self.kernel.left_raised_by, self.block.head.columns + self.block.tail.columns);
        let ones = if self.kernel.left.size() == 1 { [one as u8; 4] } else { [1, 0, 1, 0] };
        let shape = RowShape { group_stride: 0, segments: &[0], steps: self.steps };
        let sums = sums[..columns.next_multiple_of(self.kernel.tiles.lanes)].as_mut_ptr().cast();
        // SAFETY: the driver checked the CPU, and the sums were just sliced.
        unsafe {
            self.sum(
                &[ones.as_ptr()],
                &shape,
                0..columns,
                Target { sums, stride: 0, row_terms: None },
                &[],
                &mut Lookahead::idle(),
            )
        };
    }
}
