//! Sources of the right operand, whose columns fill the lanes.

use std::ops::Range;
use std::ptr;

use super::plan::{Appetite, MOST_CHUNK_ROWS, Preferences};
use crate::dtype::DType;
use crate::kernel::product::{Format, Kernel, MAX_ROWS, Panels, Tiles, pack_columns, pack_panels};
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
        Panels { column_bytes: self.kernel.right.column_bytes(), ..Panels::packed(start, columns, width, steps) }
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

    /// Writes the sum of each whole column as packed, and returns true, if that is known beforehand.
    fn column_sums(&self, _product: usize, _columns: Range<usize>, _sums: &mut [i32]) -> bool {
        false
    }
}

/// Packs a part of one matrix.
///
/// # Safety
/// `target` must have that many columns, and be writable for the steps of `depth`.
#[inline]
pub(super) unsafe fn pack_block(
    matrix: &Matrix,
    to: Format,
    index: usize,
    depth: &Range<usize>,
    columns: &Range<usize>,
    target: Panels,
) {
    let (corner, line) = (matrix.corner(index, depth, columns), matrix.line_bytes());
    // SAFETY: `corner` checked the part, and the caller vouches for the target.
    unsafe {
        if matrix.layout().transposed {
            pack_columns(matrix.dtype(), to, depth.len(), corner, line, target);
        } else {
            pack_panels(matrix.dtype(), to, depth.len(), |row| corner.wrapping_add(row * line), columns.len(), target);
        }
    }
}

/// An ordinary matrix, and whether to read it in place where the kernel can.
pub struct RightMatrix<'a> {
    pub matrix: &'a Matrix<'a>,
    pub in_place: bool,
}

impl<'a> RightMatrix<'a> {
    /// If one tile spans all the rows, packing would not pay.
    fn for_rows(matrix: &'a Matrix, left_rows: usize) -> Self {
        Self { matrix, in_place: left_rows <= MAX_ROWS }
    }

    fn in_place_tiles<'k>(&self, kernel: &'k Kernel, left_rows: usize) -> Option<&'k Tiles> {
        kernel
            .in_place_for(left_rows)
            .filter(|_| self.in_place && kernel.can_read(self.matrix.dtype(), self.matrix.layout()))
    }
}

// SAFETY: only whole steps, and columns that the tiles stop after, are read in place; the rest is packed.
unsafe impl Right for RightMatrix<'_> {
    fn dtype(&self) -> DType {
        self.matrix.dtype()
    }

    fn preferences(&self, kernel: &Kernel, left_rows: usize) -> Preferences {
        let in_place = self.in_place_tiles(kernel, left_rows);
        let appetite = match in_place {
            _ if left_rows > MOST_CHUNK_ROWS || self.matrix.layout().transposed => Appetite::Deep,
            Some(_) => Appetite::Wide { depth: 16, sums_bytes: 16 << 10 },
            None => Appetite::Wide { depth: 64 * kernel.right.group(), sums_bytes: 64 << 10 },
        };
        Preferences { appetite, column_unit: in_place.map_or(1, |tiles| tiles.width(left_rows)), depth_unit: 4 }
    }

    fn scratch_bytes(&self, kernel: &Kernel, depth: usize, columns: usize) -> usize {
        packed_block_bytes(kernel, depth, columns)
    }

    fn block(&self, request: &BlockRequest, scratch: &mut [u8]) -> Block {
        let (matrix, kernel, columns) = (self.matrix, request.kernel, request.columns.len());
        let in_place = match self.in_place_tiles(kernel, request.left_rows) {
            Some(_) if request.depth.len() & (kernel.right.group() - 1) != 0 => 0,
            Some(_) if kernel.ragged => columns,
            Some(tiles) => columns & !(tiles.width(request.left_rows) - 1),
            None => 0,
        };
        let tail = request.panels(columns - in_place, scratch);
        if in_place < columns {
            let rest = request.columns.start + in_place..request.columns.end;
            // SAFETY: `panels` checked the scratch.
            unsafe { pack_block(matrix, kernel.right, request.product, &request.depth, &rest, tail) };
        }
        let corner = matrix.corner(request.product, &request.depth, &request.columns);
        let head = kernel.rows_as_panel(corner, matrix.dtype(), in_place, matrix.line_bytes());
        Block { head, head_in_place: true, tail, ..Block::packed(tail) }
    }
}

// SAFETY: as for `RightMatrix`.
unsafe impl Right for Matrix<'_> {
    fn dtype(&self) -> DType {
        self.dtype()
    }

    fn preferences(&self, kernel: &Kernel, left_rows: usize) -> Preferences {
        RightMatrix::for_rows(self, left_rows).preferences(kernel, left_rows)
    }

    fn scratch_bytes(&self, kernel: &Kernel, depth: usize, columns: usize) -> usize {
        packed_block_bytes(kernel, depth, columns)
    }

    fn block(&self, request: &BlockRequest, scratch: &mut [u8]) -> Block {
        RightMatrix::for_rows(self, request.left_rows).block(request, scratch)
    }
}
