//! Packed int4 weights, in the strips that [`pack_strips`] describes.

use crate::dtype::DType;
use crate::gemm::plan::{Appetite, Preferences};
use crate::gemm::right::{Block, BlockRequest, Right};
use crate::isa::level;
use crate::kernel::product::nibbles::{NibbleKernels, STRIP_COLUMNS, STRIP_DEPTH, pack_strips};
use crate::kernel::product::{Kernel, MAX_ROWS, Panels};

/// The most depth in a block that is packed.
const BLOCK_DEPTH: usize = 8192;
const BLOCK_COLUMNS: usize = 256;
/// Measured on Zen 5.
const DEPTH_WORTH_A_ROW: usize = 16;

/// Its elements are 16 times its signed nibbles.
pub struct StoredInt4<'a> {
    bytes: &'a [u8],
    depth: usize,
    columns: usize,
    /// Whether the left rows are contiguous, and no sums of columns are needed.
    allows_in_place: bool,
}

impl<'a> StoredInt4<'a> {
    /// What the depth and the columns must be multiples of.
    pub const UNITS: [usize; 2] = [STRIP_DEPTH, STRIP_COLUMNS];

    /// `plain_left` says that the left operand has contiguous rows and no offset.
    ///
    /// # Panics
    /// If a size is off its unit, or `bytes` is of another size.
    #[inline]
    pub fn new(bytes: &'a [u8], depth: usize, columns: usize, plain_left: bool) -> Self {
        assert!(depth.is_multiple_of(STRIP_DEPTH) && columns.is_multiple_of(STRIP_COLUMNS));
        assert!((depth / 2).checked_mul(columns) == Some(bytes.len()));
        Self { bytes, depth, columns, allows_in_place: plain_left }
    }

    #[inline]
    pub fn kernel() -> &'static Kernel {
        &NibbleKernels::best(level()).exact
    }

    /// Packing is paid for by the rows, and adding up the lanes of tiles that read in place by the depth.
    fn in_place(&self, left_rows: usize) -> bool {
        self.allows_in_place && (left_rows <= MAX_ROWS || left_rows <= self.depth / DEPTH_WORTH_A_ROW)
    }
}

// SAFETY: a block is checked to be whole pieces of whole strips, and its copy to fit the scratch.
unsafe impl Right for StoredInt4<'_> {
    fn dtype(&self) -> DType {
        DType::I8
    }

    fn preferences(&self, _: &Kernel, left_rows: usize) -> Preferences {
        // Blocks of the whole depth follow each other in memory.
        let depth = if self.in_place(left_rows) { self.depth.max(STRIP_DEPTH) } else { BLOCK_DEPTH };
        let appetite = Appetite::Stored { depth, columns: BLOCK_COLUMNS };
        Preferences { appetite, column_unit: STRIP_COLUMNS, depth_unit: STRIP_DEPTH }
    }

    fn scratch_bytes(&self, _: &Kernel, depth: usize, columns: usize) -> usize {
        // Anything deeper is read in place.
        depth.min(BLOCK_DEPTH) / 2 * columns.next_multiple_of(64)
    }

    fn block(&self, request: &BlockRequest, scratch: &mut [u8]) -> Block {
        let BlockRequest { kernel, depth, columns, left_rows, .. } = request;
        assert!((depth.start | depth.end).is_multiple_of(STRIP_DEPTH) && depth.end <= self.depth);
        assert!((columns.start | columns.end).is_multiple_of(STRIP_COLUMNS) && columns.end <= self.columns);
        let all = Panels::strips(self.bytes.as_ptr(), self.columns, self.depth);
        let strips = Panels { start: all.column(columns.start), columns: columns.len(), ..all };
        let strips = strips.after_steps(depth.start / STRIP_DEPTH);
        if self.in_place(*left_rows) {
            return Block { head_in_place: true, ..Block::packed(strips) };
        }

        let copy = scratch[..depth.len() / 2 * columns.len().next_multiple_of(64)].as_mut_ptr();
        let panels = Panels::packed(copy, columns.len(), kernel.tiles.width(*left_rows), depth.len() / 8);
        // SAFETY: see above.
        unsafe { pack_strips(strips, depth.len(), panels) };
        // Each block of depth prefetches its share of the next columns.
        let next_columns = columns.len().min(self.columns - columns.end);
        let next = |position: usize| all.column(columns.end).wrapping_add(position / 2 * next_columns);
        Block { ahead: next(depth.start)..next(depth.end), ..Block::packed(panels) }
    }
}
