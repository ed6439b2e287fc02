//! Packed int8 weights; docs/kernel-cblas.md has the format.

use std::ops::Range;

use crate::dtype::DType;
use crate::gemm::choice::kernels;
use crate::gemm::plan::{Appetite, Preferences};
use crate::gemm::right::{Block, BlockRequest, Right};
use crate::isa::level;
use crate::kernel::product::{Bytes, Format, Kernel, MAX_ROWS, Panels, pack_summed};
use crate::view::Matrix;

const SLICE_DEPTH: usize = 2048;
const PANEL_COLUMNS: usize = 64;
/// The columns are padded to a multiple of this.
const COLUMN_UNIT: usize = 16;
/// The most columns that are packed in one pass down the depth.
const MOST_PART_COLUMNS: usize = 1024;
/// Column sums are stored shifted left by this.
const SUM_SHIFT: u32 = 7;
/// Beyond this depth the stored sums may have lost their top bits.
const MOST_SUMMED_DEPTH: usize = 1 << (31 - 7 - SUM_SHIFT);

/// Where everything lies.
#[derive(Clone, Copy)]
struct Geometry {
    /// Both are padded.
    depth: usize,
    columns: usize,
}

impl Geometry {
    #[inline]
    fn new(depth: usize, columns: usize) -> Option<Self> {
        Some(Self {
            depth: depth.checked_next_multiple_of(4)?,
            columns: columns.checked_next_multiple_of(COLUMN_UNIT)?,
        })
    }

    #[inline]
    fn bytes(self) -> Option<usize> {
        self.depth.checked_add(4)?.checked_mul(self.columns)
    }

    /// The slices of a single panel join up into one.
    #[inline]
    fn slice_around(self, position: usize) -> Range<usize> {
        let first = position - position % SLICE_DEPTH;
        if self.columns <= PANEL_COLUMNS { 0..self.depth } else { first..self.depth.min(first + SLICE_DEPTH) }
    }

    /// The whole panels and the narrow one that `columns`, which starts a panel, have from `position` to its slice's end.
    #[inline]
    fn panels(self, start: *const u8, position: usize, columns: &Range<usize>) -> [Panels; 2] {
        let (slice, narrow) = (self.slice_around(position), self.columns % PANEL_COLUMNS);
        let split = columns.end.min(self.columns - narrow);
        let corner = |column: usize, width: usize| {
            start.wrapping_add(slice.start * self.columns + column * slice.len() + (position - slice.start) * width)
        };
        [
            Panels::packed(corner(columns.start, PANEL_COLUMNS), split - columns.start, PANEL_COLUMNS, slice.len() / 4),
            Panels::single(corner(split, narrow), columns.end - split, 4, 4 * narrow),
        ]
    }

    #[inline]
    fn sum_offset(self, column: usize) -> usize {
        self.depth * self.columns + 4 * column
    }
}

pub struct StoredInt8<'a> {
    bytes: &'a [u8],
    geometry: Geometry,
}

impl<'a> StoredInt8<'a> {
    pub const PANEL_COLUMNS: usize = PANEL_COLUMNS;

    /// The size of the packed form, if it can be counted.
    #[inline]
    pub fn size(depth: usize, columns: usize) -> Option<usize> {
        Geometry::new(depth, columns)?.bytes()
    }

    /// # Panics
    /// If `bytes` is too short. With no depth it may be empty.
    #[inline]
    pub fn new(bytes: &'a [u8], depth: usize, columns: usize) -> Self {
        let geometry =
            Geometry::new(depth, columns).filter(|geometry| depth == 0 || geometry.bytes() == Some(bytes.len()));
        Self { bytes, geometry: geometry.expect("packed weights of another size") }
    }

    /// The best kernel that reads these bytes, and signed bytes on the left, without changing them in memory.
    #[inline]
    pub fn kernel() -> &'static Kernel {
        let suits = |kernel: &&Kernel| kernel.right == Format::I8 && kernel.left != Format::U8;
        kernels(level()).find(suits).expect("no portable kernel")
    }

    /// The steps and the stored sums, if the weights are one panel of this size with no padding.
    #[inline]
    pub(super) fn only_panel(&self, depth: usize, columns: usize) -> Option<(&[u8], &[u8])> {
        let fits = (depth, columns) == (self.geometry.depth, self.geometry.columns) && columns <= PANEL_COLUMNS;
        (fits && depth > 0).then(|| self.bytes.split_at(self.geometry.sum_offset(0)))
    }

    /// Writes every byte of `target`, which must have the packed size of these i8 weights.
    pub fn pack(weights: &Matrix, target: &mut [u8]) {
        Self::pack_padded(weights, [weights.layout().rows, weights.layout().columns], target);
    }

    /// Packs the weights as part of a larger matrix of zeros. The target must be zero past their last step.
    pub fn pack_padded(weights: &Matrix, [padded_depth, padded_columns]: [usize; 2], target: &mut [u8]) {
        let (depth, columns) = (weights.layout().rows, weights.layout().columns);
        assert!(depth <= padded_depth && columns <= padded_columns);
        let geometry =
            Geometry::new(padded_depth, padded_columns).filter(|geometry| geometry.bytes() == Some(target.len()));
        let geometry = geometry.expect("a target of another size");
        let (transposed, stride) = (weights.layout().transposed, weights.line_bytes());
        // Rows are best read whole, and columns in long runs.
        let part_columns = if transposed { PANEL_COLUMNS } else { MOST_PART_COLUMNS };
        let mut sums = [0; MOST_PART_COLUMNS];
        for first_column in (0..geometry.columns).step_by(part_columns) {
            let part = first_column..geometry.columns.min(first_column + part_columns);
            sums[..part.len()].fill(0);
            for first in (0..depth).step_by(SLICE_DEPTH) {
                let (rows, mut column) = (first..depth.min(first + SLICE_DEPTH), part.start);
                for panels in
                    geometry.panels(target.as_mut_ptr(), first, &part).into_iter().filter(|panels| panels.columns > 0)
                {
                    let given = column..columns.min(column + panels.columns);
                    let corner = weights.corner(0, &rows, &given);
                    let source = Bytes { corner, stride, transposed, depth: rows.len(), columns: given.len() };
                    // SAFETY: `corner` checked the source, and the part lies in one slice of the target.
                    unsafe { pack_summed(source, panels, &mut sums[column - part.start..]) };
                    column += panels.columns;
                }
            }
            let stored = &mut target[geometry.sum_offset(part.start)..geometry.sum_offset(part.end)];
            for (stored, sum) in stored.as_chunks_mut().0.iter_mut().zip(&sums) {
                *stored = (sum << SUM_SHIFT).to_le_bytes();
            }
        }
    }
}

// SAFETY: `new` checked the size, and a block is checked to lie in one slice. The format pads with zeros; were they not,
// the left rows' own padding would cancel them.
unsafe impl Right for StoredInt8<'_> {
    fn dtype(&self) -> DType {
        DType::I8
    }

    fn preferences(&self, kernel: &Kernel, left_rows: usize) -> Preferences {
        // Cold weights hold up the first rows, unless the block before prefetched them. Many rows hide that anyway, and one
        // tile of rows waits for them whatever is done: both are better off with sums that stay in registers.
        let Geometry { columns, .. } = self.geometry;
        let sliced = columns > PANEL_COLUMNS || (MAX_ROWS + 1..16 * MAX_ROWS).contains(&left_rows);
        let depth = if sliced { SLICE_DEPTH } else { kernel.block_bytes >> columns.next_power_of_two().ilog2() };
        let appetite = Appetite::Stored { depth, columns: 2 * PANEL_COLUMNS };
        Preferences { appetite, column_unit: PANEL_COLUMNS, depth_unit: depth }
    }

    fn scratch_bytes(&self, _: &Kernel, _: usize, _: usize) -> usize {
        0
    }

    fn block(&self, request: &BlockRequest, _: &mut [u8]) -> Block {
        let (geometry, BlockRequest { depth, columns, .. }) = (self.geometry, request);
        assert!(request.kernel.right == Format::I8 && depth.end <= geometry.slice_around(depth.start).end);
        assert!(columns.start.is_multiple_of(PANEL_COLUMNS) && columns.end <= geometry.columns);
        let start = self.bytes.as_ptr();
        let [head, tail] = geometry.panels(start, depth.start, columns);
        let mut block = Block { tail, ..Block::packed(head) };
        if depth.end < geometry.depth && request.left_rows > MAX_ROWS {
            let next = geometry.panels(start, depth.end, columns)[usize::from(head.columns == 0)].start;
            block.ahead = next..next.wrapping_add(columns.len() * depth.len().min(geometry.depth - depth.end));
        }
        block
    }

    fn column_sums(&self, _: usize, columns: Range<usize>, sums: &mut [i32]) -> bool {
        let complete = self.geometry.depth <= MOST_SUMMED_DEPTH;
        if complete {
            let stored = &self.bytes[self.geometry.sum_offset(columns.start)..self.geometry.sum_offset(columns.end)];
            for (sum, stored) in sums.iter_mut().zip(stored.as_chunks().0) {
                *sum = i32::from_le_bytes(*stored) >> SUM_SHIFT;
            }
        }
        complete
    }
}
