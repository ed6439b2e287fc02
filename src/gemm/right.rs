//! Sources of the right operand, whose columns fill the lanes.

use std::ops::Range;
use std::ptr;

use super::left::region;
use super::plan::{Appetite, MOST_CHUNK_ROWS, Preferences};
use crate::dtype::DType;
use crate::kernel::product::{
    Format, Kernel, MAX_ROWS, Panels, Region, Summation, TRANSPOSED_STRIP, Tiles, pack_columns, pack_matrix,
};
use crate::view::Matrix;

/// A block that few rows use: it and the next, which is prefetched, leave most of the second-level cache free.
const SHORT_BLOCK_BYTES: usize = 128 << 10;
/// The most of a row of a matrix, and of a column of a transposed one, in a block that is read in place.
const IN_PLACE_ROW_BYTES: usize = 4 << 10;
const STRIP_BYTES: usize = 16 << 10;
/// A larger matrix is likely to come from memory, which delivers long runs of few rows fastest.
pub const MOST_NEAR_BYTES: usize = 6 << 20;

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
    #[inline(always)]
    pub fn panels(&self, columns: usize, scratch: &mut [u8]) -> Panels {
        let (width, steps) = (self.kernel.tiles.width(self.left_rows), self.kernel.steps(self.depth.len()));
        let start = scratch[..packed_block_bytes(self.kernel, self.depth.len(), columns)].as_mut_ptr();
        Panels { column_bytes: self.kernel.right.column_bytes(), ..Panels::packed(start, columns, width, steps) }
    }
}

/// Enough for panels of any width.
#[inline(always)]
pub fn packed_block_bytes(kernel: &Kernel, depth: usize, columns: usize) -> usize {
    4 * kernel.steps(depth) * columns.next_multiple_of(64)
}

/// The columns of a block: first `head`, then `tail`. Either may be empty; `head` has whole vectors if `tail` has any.
pub struct Block {
    pub head: Panels,
    /// Whether `head` is for the kernel's in-place tiles.
    pub head_in_place: bool,
    /// Whether those are its tiles for a transposed matrix.
    pub head_transposed: bool,
    /// Or those for a list of rows.
    pub head_listed: bool,
    pub tail: Panels,
    /// Memory that the next block will read, to be prefetched while this one is summed, unless [`Right::source`] says.
    pub ahead: Range<*const u8>,
}

impl Block {
    /// Rows of 32-bit values, each given by its end. Up to a vector may be read from there.
    #[inline]
    pub fn listed(ends: &[*const u8], columns: usize) -> Self {
        let list = Panels::single(ends.as_ptr().cast(), columns, 0, size_of::<*const u8>());
        Self { head_in_place: true, head_listed: true, ..Self::packed(list) }
    }

    #[inline]
    pub fn packed(panels: Panels) -> Self {
        Self {
            head: panels,
            head_in_place: false,
            head_transposed: false,
            head_listed: false,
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

    /// The memory that `block` and the tiles will read, if it is worth prefetching.
    fn source(&self, _request: &BlockRequest) -> Region {
        Region::EMPTY
    }

    /// The matrix that it is, if that may be read in place.
    fn in_place(&self) -> Option<&Matrix<'_>> {
        None
    }

    /// Writes the sum of each whole column as packed, and returns true, if that is known beforehand.
    fn column_sums(&self, _product: usize, _columns: Range<usize>, _sums: &mut [i32]) -> bool {
        false
    }
}

/// Packs a part of one matrix.
///
/// # Safety
/// `target` must have that many columns, and be writable for the steps of `depth`.
#[inline(always)]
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
            pack_matrix(matrix.dtype(), to, depth.len(), corner, line, &target);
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
        Self { matrix, in_place: left_rows <= MAX_ROWS && !matrix.layout().transposed }
    }

    fn bytes(&self) -> usize {
        let layout = self.matrix.layout();
        [layout.rows, layout.columns, layout.batch.count()]
            .into_iter()
            .fold(self.matrix.dtype().size(), usize::saturating_mul)
    }

    fn in_place_tiles<'k>(&self, kernel: &'k Kernel, left_rows: usize) -> Option<&'k Tiles> {
        kernel.in_place_tiles(self.matrix.dtype(), self.matrix.layout().transposed, left_rows).filter(|_| self.in_place)
    }
}

// SAFETY: only whole steps, and columns that the tiles stop after, are read in place; the rest is packed.
unsafe impl Right for RightMatrix<'_> {
    fn dtype(&self) -> DType {
        self.matrix.dtype()
    }

    fn in_place(&self) -> Option<&Matrix<'_>> {
        self.in_place.then_some(self.matrix)
    }

    fn preferences(&self, kernel: &Kernel, left_rows: usize) -> Preferences {
        let in_place = self.in_place_tiles(kernel, left_rows);
        let (layout, size) = (self.matrix.layout(), self.matrix.dtype().size());
        let mut column_unit = in_place.map_or(1, |tiles| tiles.width(left_rows));
        let appetite = match in_place {
            Some(_) if layout.transposed => {
                column_unit = TRANSPOSED_STRIP;
                let depth = layout.rows.clamp(64, STRIP_BYTES / size);
                Appetite::Strips { depth, columns: SHORT_BLOCK_BYTES / (depth * size) }
            }
            _ if left_rows > MOST_CHUNK_ROWS || layout.transposed => Appetite::Deep,
            Some(_) => {
                let depth = (SHORT_BLOCK_BYTES / layout.columns.saturating_mul(size).max(64)).max(64) & !3;
                Appetite::Wide { depth, sums_bytes: (32 << 10).min(4 * left_rows * IN_PLACE_ROW_BYTES / size) }
            }
            None if self.bytes() > MOST_NEAR_BYTES && layout.rows > 64 * kernel.right.group() => {
                Appetite::Wide { depth: 16 * kernel.right.group(), sums_bytes: 192 << 10 }
            }
            None => Appetite::Wide { depth: 64 * kernel.right.group(), sums_bytes: 64 << 10 },
        };
        let depth_unit = if layout.transposed { 64 } else { 4 };
        Preferences { appetite, column_unit, depth_unit }
    }

    fn source(&self, request: &BlockRequest) -> Region {
        // With few rows, the prefetches for a transposed matrix crowd out its loads, and pay only for one that is far away.
        let crowded = self.matrix.layout().transposed && request.left_rows <= MOST_CHUNK_ROWS;
        if self.bytes() <= if crowded { MOST_NEAR_BYTES } else { request.kernel.block_bytes } {
            return Region::EMPTY;
        }
        region(self.matrix, request.product, &request.depth, &request.columns)
    }

    fn scratch_bytes(&self, kernel: &Kernel, depth: usize, columns: usize) -> usize {
        packed_block_bytes(kernel, depth, columns)
    }

    fn block(&self, request: &BlockRequest, scratch: &mut [u8]) -> Block {
        let (matrix, kernel, columns) = (self.matrix, request.kernel, request.columns.len());
        let in_place = match self.in_place_tiles(kernel, request.left_rows) {
            Some(_) if request.depth.len() & (kernel.right.group() - 1) != 0 => 0,
            Some(_) if kernel.ragged || matrix.layout().transposed => columns,
            Some(tiles) => columns & !(tiles.width(request.left_rows) - 1),
            None => 0,
        };
        let tail = request.panels(columns - in_place, scratch);
        if in_place < columns {
            let rest = request.columns.start + in_place..request.columns.end;
            // SAFETY: `panels` checked the scratch.
            unsafe { pack_block(matrix, kernel.right, request.product, &request.depth, &rest, tail) };
        }
        if in_place == 0 {
            return Block::packed(tail);
        }
        let (corner, line) = (matrix.corner(request.product, &request.depth, &request.columns), matrix.line_bytes());
        let (head, head_transposed) = match matrix.layout().transposed {
            true => (Panels::single(corner, in_place, line, 4), true),
            false => (kernel.rows_as_panel(corner, matrix.dtype(), in_place, line), false),
        };
        let mut block = Block { head, head_in_place: true, head_transposed, tail, ..Block::packed(tail) };
        // Dot products read a dense matrix in order, so what they prefetch a short way ahead is still in the first cache.
        let dense = head_transposed && line <= request.depth.len() * matrix.dtype().size() + 64;
        if dense
            && self.bytes() > MOST_NEAR_BYTES
            && request.left_rows <= MAX_ROWS
            && kernel.summation == Summation::Integer
        {
            let start = corner.wrapping_add(4 * line + 4096);
            block.ahead = start..start.wrapping_add(columns * line);
        }
        block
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

    fn source(&self, request: &BlockRequest) -> Region {
        RightMatrix::for_rows(self, request.left_rows).source(request)
    }
}
