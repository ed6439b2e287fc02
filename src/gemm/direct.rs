//! Products so small that planning them would be felt: one block each, with static calls and often no scratch.

use std::ptr;

use super::driver::{Corrections, even_runs};
use super::epilogue::{Epilogue, Sums};
use super::left::packed_row_bytes;
use super::packed::{PackedRight, SLICE_STEPS};
use super::plan::Size;
use super::right::{BlockRequest, pack_block, packed_block_bytes};
use crate::error::Result;
use crate::kernel::product::{Kernel, MAX_ROWS, Operands, Panels, Tiles, add_row_sums, pack_rows};
use crate::threads::Threads;
use crate::view::{Matrix, MatrixMut};

/// The most sums in a product, and the most groups in its right operand.
const MOST_WORDS: usize = 16 << 10;

/// A right operand, and how it reaches the tiles.
#[derive(Clone, Copy)]
pub enum RightOperand<'a> {
    InPlace(&'a Matrix<'a>),
    Repacked(&'a Matrix<'a>),
    /// Each matrix serves so many consecutive products.
    Packed(&'a PackedRight, usize),
}

/// As [`Product`](super::Product), with the same results.
pub struct Direct<'a> {
    pub kernel: &'static Kernel,
    pub size: Size,
    pub left: &'a Matrix<'a>,
    /// A transposed operand cannot be copied here.
    pub copies_left: bool,
    pub right: RightOperand<'a>,
    /// They must need no sums of columns.
    pub corrections: Corrections,
    pub epilogue: &'a dyn Epilogue,
    /// The epilogue's output, if all that it does is copy the sums there.
    pub plain_output: Option<&'a MatrixMut<'a>>,
}

impl Direct<'_> {
    /// Whether a product of this size is one block.
    #[inline]
    pub fn fits(kernel: &Kernel, Size { rows, columns, depth, .. }: Size) -> bool {
        let longest = (1..=SLICE_STEPS * kernel.right.group()).contains(&depth) && rows.max(columns) <= MOST_WORDS;
        longest && rows.max(kernel.steps(depth)) * columns.max(16) <= MOST_WORDS
    }

    /// Whether every column and step of an ordinary matrix can be read in place.
    #[inline]
    pub fn reads_in_place(kernel: &Kernel, Size { rows, columns, depth, .. }: Size) -> bool {
        let whole_tiles = |tiles: &Tiles| kernel.ragged || columns & (tiles.column_unit(rows.max(1)) - 1) == 0;
        depth & (kernel.right.group() - 1) == 0 && kernel.in_place_for(rows).is_some_and(whole_tiles)
    }

    #[inline(always)]
    pub fn run(&self, threads: Threads, workers: usize) -> Result {
        let Self { kernel, size, .. } = *self;
        let (ragged, copied_columns) = match self.right {
            RightOperand::InPlace(_) => (kernel.ragged, 0),
            RightOperand::Repacked(_) => (ragged_when_packed(kernel), size.columns),
            RightOperand::Packed(..) => (ragged_when_packed(kernel), 0),
        };
        let writable = self.corrections.per_row_sum == 0 && (ragged || size.columns & (kernel.tiles.lanes - 1) == 0);
        let output = self.plain_output.filter(|_| writable);
        let bytes = [
            if self.copies_left { MAX_ROWS * packed_row_bytes(kernel, size.depth) } else { 0 },
            packed_block_bytes(kernel, size.depth, copied_columns),
            if output.is_none() { 4 * (size.rows * (size.columns.next_multiple_of(16) + 1) + Sums::SLACK) } else { 0 },
        ];
        // Tasks of single products would be too short.
        let each = if workers > 1 { size.count.div_ceil(8 * workers) } else { size.count };
        let tasks = if workers > 1 { size.count.div_ceil(each) } else { 1 };
        threads.for_each(
            workers,
            tasks,
            bytes.iter().sum(),
            #[inline(always)]
            |task, scratch| {
                let (left_scratch, scratch) = scratch.split_at_mut(bytes[0]);
                let (right_scratch, sums) = scratch.split_at_mut(bytes[1]);
                for product in task * each..size.count.min((task + 1) * each) {
                    let (right, tiles) = self.right(product, right_scratch);
                    self.multiply(product, &right, tiles, left_scratch, output, bytemuck::cast_slice_mut(sums));
                }
            },
        )
    }

    #[inline(always)]
    fn right(&self, product: usize, scratch: &mut [u8]) -> (Panels, &'static Tiles) {
        let Self { kernel, size: Size { rows, columns, depth, .. }, .. } = *self;
        let (panels, in_place) = match self.right {
            RightOperand::InPlace(matrix) => {
                let (dtype, corner) = (matrix.dtype(), matrix.corner(product, &(0..depth), &(0..columns)));
                assert!(Self::reads_in_place(kernel, self.size) && kernel.can_read(dtype, matrix.layout()));
                (kernel.rows_as_panel(corner, dtype, columns, matrix.line_bytes()), true)
            }
            RightOperand::Repacked(matrix) => {
                let request = BlockRequest { kernel, product, depth: 0..depth, columns: 0..columns, left_rows: rows };
                let panels = request.panels(columns, scratch);
                // SAFETY: `panels` checked the scratch.
                unsafe { pack_block(matrix, kernel.right, product, &request.depth, &request.columns, panels) };
                (panels, ragged_when_packed(kernel))
            }
            RightOperand::Packed(packed, repeats) => (
                packed.block(kernel, packed.index(product, repeats), &(0..depth), &(0..columns)),
                ragged_when_packed(kernel),
            ),
        };
        (panels, kernel.in_place.as_ref().filter(|_| in_place).unwrap_or(&kernel.tiles))
    }

    /// Writes to `output`, or else through `scratch` and the epilogue.
    #[inline(always)]
    fn multiply(
        &self,
        product: usize,
        right: &Panels,
        tiles: &Tiles,
        left_scratch: &mut [u8],
        output: Option<&MatrixMut>,
        scratch: &mut [i32],
    ) {
        let Self { kernel, left, corrections, size: Size { rows, columns, depth, .. }, .. } = *self;
        assert!(if self.copies_left {
            !left.layout().transposed
        } else {
            kernel.can_broadcast(left.dtype(), left.layout())
        });
        let (steps, corner) = (kernel.steps(depth), left.corner(product, &(0..rows), &(0..depth)));
        let (row_stride, group_stride) =
            if left.layout().transposed { (4, left.line_bytes()) } else { (left.line_bytes(), 4) };
        let stride = columns.next_multiple_of(16);
        let (values, row_terms) = scratch.split_at_mut(if output.is_some() { 0 } else { rows * stride + Sums::SLACK });
        let (sums, sums_stride) = match output.map(MatrixMut::matrix) {
            Some(output) => (output.corner(product, &(0..rows), &(0..columns)).cast_mut(), output.line_bytes()),
            None => (values.as_mut_ptr().cast(), 4 * stride),
        };
        row_terms.fill(corrections.constant);
        for run in even_runs(0..rows, MAX_ROWS) {
            let mut starts = [ptr::null(); MAX_ROWS];
            for row in 0..MAX_ROWS {
                starts[row] = corner.wrapping_add((run.start + row).wrapping_mul(row_stride));
            }
            let starts = &mut starts[..run.len()];
            // SAFETY: `corner` checked the rows of both matrices, and `run` sized the scratch. The tiles stop at the last
            // column of an output, whose elements are this product's alone.
            unsafe {
                if self.copies_left {
                    let copies = left_scratch.as_mut_ptr();
                    pack_rows(left.dtype(), kernel.left, starts, depth, copies, left_scratch.len() / MAX_ROWS);
                }
                tiles.run(&mut Operands {
                    rows: starts,
                    group_stride,
                    segments: &[0],
                    steps,
                    right,
                    sums: sums.add(run.start * sums_stride),
                    sums_stride,
                    resume: false,
                    ahead: corner,
                    ahead_step: 0,
                });
                if corrections.per_row_sum != 0 {
                    let groups = steps * kernel.left_step_bytes() / 4;
                    add_row_sums(kernel.left, starts, groups, 4, corrections.per_row_sum, &mut row_terms[run]);
                }
            }
        }
        if output.is_none() {
            let sums =
                Sums { product, rows: 0..rows, columns: 0..columns, values, stride, row_terms, column_terms: None };
            // SAFETY: each product belongs to one task.
            unsafe { self.epilogue.apply(&sums) };
        }
    }
}

/// Whether the tiles that stop at the last column can read packed panels too.
#[inline]
fn ragged_when_packed(kernel: &Kernel) -> bool {
    kernel.ragged && kernel.packs_as_rows()
}
