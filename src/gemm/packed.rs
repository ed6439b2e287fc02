//! Right operands that are packed once and used many times.
//!
//! The depth is cut into slices, and each slice into panels, so that every block is one run of memory.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::plan::{Appetite, Preferences};
use super::right::{Block, BlockRequest, Right, pack_block};
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::kernel::product::{Kernel, MAX_ROWS, Panels, Region, Summation, add_row_sums};
use crate::scratch::Buffer;
use crate::view::Matrix;

/// The most steps in a slice.
pub(super) const SLICE_STEPS: usize = 512;
/// One row of tiles reads weights that fit the last cache fastest with only the hardware's prefetching.
const MOST_UNAIDED_BYTES: usize = 16 << 20;

/// A batch of right operands in the format of one kernel.
pub struct PackedRight {
    kernel: &'static Kernel,
    dtype: DType,
    count: usize,
    depth: usize,
    columns: usize,
    /// Columns in a panel.
    width: usize,
    /// The depth of each slice but the last.
    slice_depth: usize,
    panels: Buffer,
    /// Of the elements as packed; for integers only.
    column_sums: Buffer,
}

impl PackedRight {
    /// Copies every matrix of the batch, which may be transposed.
    pub fn new(kernel: &'static Kernel, weights: &Matrix) -> Result<Self> {
        let layout = weights.layout();
        let (count, depth, columns) = (layout.batch.count(), layout.rows, layout.columns);
        let width = if columns <= 2 * kernel.tiles.lanes { 2 * kernel.tiles.lanes } else { kernel.tiles.width(1) };
        let words = |rows: usize| {
            let factors = [count, rows, columns.div_ceil(width), width, 4];
            Buffer::for_streaming(factors.into_iter().try_fold(1, usize::checked_mul).ok_or(Error::OUT_OF_MEMORY)?)
        };
        let has_sums = kernel.summation == Summation::Integer && depth > 0;
        let steps = depth.div_ceil(kernel.right.group());
        let (mut panels, column_sums) = (words(steps)?, words(has_sums.into())?);
        let slice_depth = depth.div_ceil(steps.div_ceil(SLICE_STEPS).max(1)).max(1).next_multiple_of(64);
        let start = panels.as_mut_ptr();
        let dtype = weights.dtype();
        let mut packed = Self { kernel, dtype, count, depth, columns, width, slice_depth, panels, column_sums };
        if !packed.panels.is_empty() {
            for index in 0..count {
                for first in (0..depth).step_by(slice_depth) {
                    let slice = first..depth.min(first + slice_depth);
                    let target = packed.slice(start, index, first, &(0..columns));
                    // SAFETY: the buffer was sized for these panels.
                    unsafe { pack_block(weights, kernel.right, index, &slice, &(0..columns), target) };
                    if has_sums {
                        packed.add_column_sums(index, &target, kernel.steps(slice.len()));
                    }
                }
            }
        }
        Ok(packed)
    }

    /// The only one that can use it.
    pub fn kernel(&self) -> &'static Kernel {
        self.kernel
    }

    /// The operand in which each matrix serves `repeats` consecutive products. After the last, the first comes again.
    pub fn source(&self, repeats: usize) -> impl Right + '_ {
        Source { packed: self, repeats }
    }

    /// The matrix of a product, as [`Self::source`] has it.
    #[inline(always)]
    pub(super) fn index(&self, product: usize, repeats: usize) -> usize {
        if self.count == 1 { 0 } else { product / repeats % self.count }
    }

    /// # Panics
    /// Unless these are whole panels of one slice, in the format of `kernel`.
    #[inline(always)]
    pub(super) fn block(&self, kernel: &Kernel, index: usize, depth: &Range<usize>, columns: &Range<usize>) -> Panels {
        assert!(kernel.right == self.kernel.right && index < self.count);
        assert!(depth.start == 0 || depth.start.is_multiple_of(self.slice_depth));
        assert!(depth.end == self.depth.min(depth.start + self.slice_depth));
        assert!(columns.start & (self.width - 1) == 0 && columns.end <= self.columns);
        self.slice(self.panels.as_ptr(), index, depth.start, columns)
    }

    fn padded_columns(&self) -> usize {
        (self.columns + self.width - 1) & !(self.width - 1)
    }

    /// Some columns of the slice that starts at depth `first`.
    #[inline(always)]
    fn slice(&self, start: *const u8, index: usize, first: usize, columns: &Range<usize>) -> Panels {
        let kernel = self.kernel;
        let steps = kernel.steps(self.slice_depth.min(self.depth - first));
        let earlier = (index * kernel.steps(self.depth) + kernel.steps(first)) * self.padded_columns();
        let start = start.wrapping_add(4 * (earlier + columns.start * steps));
        Panels { column_bytes: kernel.right.column_bytes(), ..Panels::packed(start, columns.len(), self.width, steps) }
    }

    fn add_column_sums(&mut self, index: usize, slice: &Panels, steps: usize) {
        let first = index * self.padded_columns();
        let sums = &mut cast_slice_mut(&mut self.column_sums)[first..][..self.columns];
        for (panel, sums) in sums.chunks_mut(self.width).enumerate() {
            let starts: [_; 64] = std::array::from_fn(|column| slice.column(panel * self.width + column));
            // SAFETY: a panel's groups lie side by side.
            unsafe { add_row_sums(self.kernel.right, &starts[..sums.len()], steps, slice.step, 1, sums) };
        }
    }
}

struct Source<'a> {
    packed: &'a PackedRight,
    repeats: usize,
}

// SAFETY: a block is checked to be whole panels of one slice.
unsafe impl Right for Source<'_> {
    fn dtype(&self) -> DType {
        self.packed.dtype
    }

    fn preferences(&self, kernel: &Kernel, _: usize) -> Preferences {
        let PackedRight { slice_depth: depth, width, .. } = *self.packed;
        // A block shares the cache with the next, which is prefetched.
        let bytes = kernel.block_bytes / 2;
        let columns = (bytes / (4 * kernel.steps(depth))).clamp(width, 512);
        Preferences { appetite: Appetite::Stored { depth, columns }, column_unit: width, depth_unit: depth }
    }

    fn scratch_bytes(&self, _: &Kernel, _: usize, _: usize) -> usize {
        0
    }

    fn block(&self, request: &BlockRequest, _: &mut [u8]) -> Block {
        let (packed, BlockRequest { depth, columns, .. }) = (self.packed, request);
        Block::packed(packed.block(request.kernel, packed.index(request.product, self.repeats), depth, columns))
    }

    fn source(&self, request: &BlockRequest) -> Region {
        if request.left_rows <= MAX_ROWS && self.packed.panels.len() <= MOST_UNAIDED_BYTES {
            return Region::EMPTY;
        }
        let panels = self.block(request, &mut []).head;
        Region::run(panels.start, panels.columns.div_ceil(panels.width) * panels.stride)
    }

    fn column_sums(&self, product: usize, columns: Range<usize>, sums: &mut [i32]) -> bool {
        let first = self.packed.index(product, self.repeats) * self.packed.padded_columns();
        sums.copy_from_slice(&cast_slice(&self.packed.column_sums)[first..][columns]);
        true
    }
}
