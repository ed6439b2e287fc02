//! Sources of the right operand, whose columns fill the lanes.

use std::ops::Range;
use std::ptr;

use super::plan::{Appetite, MOST_CHUNK_ROWS, Preferences};
use crate::dtype::DType;
use crate::kernel::product::{Kernel, Panels, pack_panels};
use crate::view::Matrix;

/// A part of one right operand, wanted in a kernel's format.
pub struct BlockRequest<'a> {
    pub kernel: &'a Kernel,
    pub product: usize,
    /// Not empty.
    pub depth: Range<usize>,
    pub columns: Range<usize>,
    /// The rows of the whole product.
    pub left_rows: usize,
}

impl BlockRequest<'_> {
    /// Panels in `scratch` for the last `columns` of the block.
    #[inline]
    pub fn panels(&self, columns: usize, scratch: &mut [u8]) -> Panels {
        let (width, steps) = (self.kernel.tiles.width(self.left_rows), self.kernel.steps(self.depth.len()));
        let start = scratch[..packed_block_bytes(self.kernel, self.depth.len(), columns)].as_mut_ptr();
        Panels::packed(start, columns, width, steps)
    }
}

/// Enough for panels of any width.
#[inline]
pub fn packed_block_bytes(kernel: &Kernel, depth: usize, columns: usize) -> usize {
    4 * kernel.steps(depth) * columns.next_multiple_of(64)
}

/// The columns of a block: first `head`, then `tail`. Either may be empty; `head` has whole vectors if `tail` has any.
pub struct Block {
    pub head: Panels,
    /// Whether `head` is for the kernel's in-place tiles.
    pub head_in_place: bool,
    pub tail: Panels,
    /// Memory that the next block will read, to be prefetched while this one is summed.
    pub ahead: Range<*const u8>,
}

impl Block {
    #[inline]
    pub fn packed(panels: Panels) -> Self {
        Self {
            head: panels,
            head_in_place: false,
            tail: Panels { columns: 0, ..panels },
            ahead: ptr::null()..ptr::null(),
        }
    }
}

/// # Safety
/// The panels that `block` gives must be readable for all its steps, in whole vectors, until `scratch` is next written.
/// What fills up the last step must be zero.
pub unsafe trait Right: Sync {
    fn dtype(&self) -> DType;

    fn preferences(&self, kernel: &Kernel, left_rows: usize) -> Preferences;

    /// What `block` needs, for a block no larger than this.
    fn scratch_bytes(&self, kernel: &Kernel, depth: usize, columns: usize) -> usize;

    fn block(&self, request: &BlockRequest, scratch: &mut [u8]) -> Block;
}

// SAFETY: only whole steps and whole tiles are read in place; the rest is packed.
unsafe impl Right for Matrix<'_> {
    fn dtype(&self) -> DType {
        self.dtype()
    }

    fn preferences(&self, kernel: &Kernel, left_rows: usize) -> Preferences {
        let in_place = kernel.in_place.as_ref().filter(|_| kernel.reads_in_place(left_rows));
        let appetite = match in_place {
            Some(_) => Appetite::Wide { depth: 16, sums_bytes: 16 << 10 },
            None if left_rows <= MOST_CHUNK_ROWS => {
                Appetite::Wide { depth: 64 * kernel.right.group(), sums_bytes: 64 << 10 }
            }
            None => Appetite::Deep,
        };
        Preferences { appetite, column_unit: in_place.map_or(1, |tiles| tiles.width(left_rows)), depth_unit: 4 }
    }

    fn scratch_bytes(&self, kernel: &Kernel, depth: usize, columns: usize) -> usize {
        packed_block_bytes(kernel, depth, columns)
    }

    fn block(&self, request: &BlockRequest, scratch: &mut [u8]) -> Block {
        assert!(!self.layout().transposed);
        let (kernel, depth, columns) = (request.kernel, request.depth.len(), request.columns.len());
        let corner = self.corner(request.product, &request.depth, &request.columns);
        let (size, line, group) = (self.dtype().size(), self.line_bytes(), kernel.right.group());
        let in_place = match &kernel.in_place {
            Some(tiles) if kernel.reads_in_place(request.left_rows) && depth & (group - 1) == 0 => {
                columns & !(tiles.width(request.left_rows) - 1)
            }
            _ => 0,
        };
        let tail = request.panels(columns - in_place, scratch);
        if in_place < columns {
            let row = |row: usize| corner.wrapping_add(row * line + in_place * size);
            // SAFETY: `corner` checked the rows, and `panels` the scratch.
            unsafe { pack_panels(self.dtype(), kernel.right, depth, row, tail.columns, tail) };
        }
        let flipped = kernel.right.added_to(self.dtype()) != 0;
        let head = Panels { flipped, ..Panels::single(corner, in_place, size, line.wrapping_mul(group)) };
        Block { head, head_in_place: true, tail, ..Block::packed(tail) }
    }
}
