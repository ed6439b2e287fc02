//! Products so small that planning them would be felt: one block each, with static calls and often no scratch.

use std::mem::MaybeUninit;
use std::slice;

use super::driver::{Corrections, add_row_terms, take_even_run};
use super::epilogue::{Epilogue, Sums};
use super::left::{RowShape, RowsRequest, copy_transposed, packed_row_bytes, slab_rows};
use super::packed::{PackedRight, SLICE_STEPS};
use super::plan::{MOST_CHUNK_ROWS, Size};
use super::right::{BlockRequest, pack_block, packed_block_bytes};
use crate::error::Result;
use crate::kernel::product::{Kernel, MAX_ROWS, Operands, Panels, Tiles, pack_rows};
use crate::scratch::Scratch;
use crate::threads::Threads;
use crate::view::Matrix;

/// The most sums in a product, and the most groups in its right operand.
const MOST_WORDS: usize = 16 << 10;

/// A right operand, and how it reaches the tiles.
#[derive(Clone, Copy)]
pub enum RightOperand<'a> {
    InPlace(Matrix<'a>),
    Repacked(Matrix<'a>),
    /// Each matrix serves so many consecutive products.
    Packed(&'a PackedRight, usize),
}

/// As [`Product`](super::Product), with the same results.
#[derive(Clone, Copy)]
pub struct Direct<'a> {
    pub kernel: &'static Kernel,
    pub size: Size,
    pub left: Matrix<'a>,
    pub copies_left: bool,
    pub right: RightOperand<'a>,
    /// They must need no sums of columns.
    pub corrections: Corrections,
}

impl Direct<'_> {
    /// Whether a product of this size is one block.
    #[inline(always)]
    pub fn fits(kernel: &Kernel, Size { rows, columns, depth, .. }: Size) -> bool {
        let longest = (1..=SLICE_STEPS * kernel.right.group()).contains(&depth) && rows.max(columns) <= MOST_WORDS;
        longest && rows.max(kernel.steps(depth)) * columns.max(16) <= MOST_WORDS
    }

    /// Whether every column and step of an ordinary matrix of the kernel's element size can be read in place.
    #[inline(always)]
    pub fn reads_in_place(kernel: &Kernel, Size { rows, columns, depth, .. }: Size) -> bool {
        let Some(tiles) = &kernel.in_place else { return false };
        depth & (kernel.right.group() - 1) == 0
            && (kernel.ragged
                || rows.min(MAX_ROWS) <= tiles.rows && columns & (tiles.column_unit(rows.max(1)) - 1) == 0)
    }

    /// Runs a single product, which must not be empty. Nothing here may take the address of `self`: that would keep it
    /// in memory.
    #[inline(always)]
    pub fn run_one(self, epilogue: &impl Epilogue) -> Result {
        let output = self.output(epilogue);
        let bytes = self.scratch_bytes(output.is_some());
        if bytes[0] | bytes[1] | bytes[2] == 0 {
            self.multiply(0, epilogue, output, [0; 3], &mut []);
            return Ok(());
        }
        { self }.run_one_with_scratch(epilogue, output, bytes)
    }

    #[inline(never)]
    fn run_one_with_scratch(&self, epilogue: &dyn Epilogue, output: Option<&Matrix>, bytes: [usize; 3]) -> Result {
        self.multiply(0, epilogue, output, bytes, &mut Scratch::take(bytes[0] + bytes[1] + bytes[2])?);
        Ok(())
    }

    /// Runs any number of products, which must not be empty.
    pub fn run(self, epilogue: &dyn Epilogue, threads: Threads, workers: usize) -> Result {
        let (output, count) = (self.output(epilogue), self.size.count);
        let bytes = self.scratch_bytes(output.is_some());
        // Tasks of single products would be too short.
        let each = if workers > 1 { count.div_ceil(8 * workers) } else { count };
        let tasks = if workers > 1 { count.div_ceil(each) } else { 1 };
        threads.for_each(workers, tasks, bytes.iter().sum(), |task, scratch| {
            let (direct, output) = (self, output.copied());
            for product in task * each..count.min((task + 1) * each) {
                direct.multiply(product, epilogue, output.as_ref(), bytes, scratch);
            }
        })
    }

    #[inline(always)]
    fn output<'e>(&self, epilogue: &'e (impl Epilogue + ?Sized)) -> Option<&'e Matrix<'e>> {
        match epilogue.plain_output() {
            Some(output) if self.kernel.tiles.can_write(self.size.columns) => Some(output.matrix()),
            _ => None,
        }
    }

    /// For the left rows, the right operand and the sums.
    #[inline(always)]
    fn scratch_bytes(&self, writes_output: bool) -> [usize; 3] {
        let (kernel, Size { rows, columns, depth, .. }) = (self.kernel, self.size);
        let rows = rows.min(MOST_CHUNK_ROWS);
        [
            if self.copies_left { slab_rows(rows) * packed_row_bytes(kernel, depth) } else { 0 },
            if let RightOperand::Repacked(_) = self.right { packed_block_bytes(kernel, depth, columns) } else { 0 },
            if writes_output { 0 } else { 4 * (rows * columns.next_multiple_of(16) + Sums::SLACK) },
        ]
    }

    #[inline(always)]
    fn right(&self, product: usize, scratch: &mut [u8]) -> (Panels, &'static Tiles) {
        let Self { kernel, size: Size { rows, columns, depth, .. }, .. } = *self;
        match self.right {
            RightOperand::InPlace(matrix) => {
                let (dtype, corner) = (matrix.dtype(), matrix.corner(product, &(0..depth), &(0..columns)));
                assert!(Self::reads_in_place(kernel, self.size) && !matrix.layout().transposed);
                let tiles = kernel.in_place_tiles(dtype, false, rows).expect("no tiles");
                (kernel.rows_as_panel(corner, dtype, columns, matrix.line_bytes()), tiles)
            }
            RightOperand::Repacked(matrix) => {
                let request = BlockRequest { kernel, product, depth: 0..depth, columns: 0..columns, left_rows: rows };
                let panels = request.panels(columns, scratch);
                // SAFETY: `panels` checked the scratch.
                unsafe { pack_block(&matrix, kernel.right, product, &request.depth, &request.columns, panels) };
                (panels, &kernel.tiles)
            }
            RightOperand::Packed(packed, repeats) => {
                (packed.block(kernel, packed.index(product, repeats), &(0..depth), &(0..columns)), &kernel.tiles)
            }
        }
    }

    /// Writes to `output`, or else through the scratch and the epilogue.
    #[inline(always)]
    fn multiply(
        &self,
        product: usize,
        epilogue: &(impl Epilogue + ?Sized),
        output: Option<&Matrix>,
        scratch_bytes: [usize; 3],
        scratch: &mut [u8],
    ) {
        let Self { kernel, ref left, corrections, size: Size { rows, columns, depth, .. }, .. } = *self;
        assert!(self.copies_left || kernel.can_broadcast(left.dtype(), left.layout()));
        let (left_scratch, scratch) = scratch.split_at_mut(scratch_bytes[0]);
        let (right_scratch, values) = scratch.split_at_mut(scratch_bytes[1]);
        let (right, tiles) = self.right(product, right_scratch);
        let mut room = [MaybeUninit::uninit(); MOST_CHUNK_ROWS];
        let (stride, line, transposed) = (columns.next_multiple_of(16), left.line_bytes(), left.layout().transposed);
        let mut remaining = 0..rows;
        while !remaining.is_empty() {
            let rows = take_even_run(&mut remaining, MOST_CHUNK_ROWS);
            let corner = left.corner(product, &rows, &(0..depth));
            for (row, start) in room[..rows.len()].iter_mut().enumerate() {
                start.write(corner.wrapping_add(row * if transposed { 4 } else { line }));
            }
            // SAFETY: they were just written.
            let starts = unsafe { slice::from_raw_parts_mut(room.as_mut_ptr().cast(), rows.len()) };
            let request = RowsRequest { kernel, product, rows: rows.clone(), depth: 0..depth };
            let mut shape =
                RowShape { group_stride: if transposed { line } else { 4 }, ..RowShape::contiguous(&request) };
            if self.copies_left && transposed {
                shape = copy_transposed(left, &request, starts, left_scratch);
            } else if self.copies_left {
                let (copies, stride) = (left_scratch.as_mut_ptr(), packed_row_bytes(kernel, depth));
                // SAFETY: `corner` checked the rows, and the scratch was sized for their copies.
                unsafe { pack_rows(left.dtype(), kernel.left, starts, depth, copies, stride) };
            }
            let mut terms;
            let mut row_terms = &[0; MOST_CHUNK_ROWS][..rows.len()];
            if corrections.per_row_sum != 0 {
                terms = [corrections.constant; MOST_CHUNK_ROWS];
                add_row_terms(kernel, starts, &shape, corrections.per_row_sum, &mut terms[..rows.len()]);
                row_terms = &terms[..rows.len()];
            }
            let (sums, sums_stride) = match output {
                Some(output) => (output.corner(product, &rows, &(0..columns)).cast_mut(), output.line_bytes()),
                None => (values.as_mut_ptr(), 4 * stride),
            };
            // SAFETY: `corner` checked the rows of both matrices, and the scratch was sized for them. The tiles stop at
            // the last column of an output, whose elements are this product's alone.
            unsafe {
                tiles.run(&mut Operands {
                    group_stride: shape.group_stride,
                    row_terms: if output.is_some() && corrections.per_row_sum != 0 { Some(row_terms) } else { None },
                    ..Operands::new(starts, shape.steps, &right, sums, sums_stride)
                });
                if output.is_none() {
                    let (columns, values) = (0..columns, bytemuck::cast_slice(values));
                    epilogue.apply(&Sums { product, rows, columns, values, stride, row_terms, column_terms: None });
                }
            }
        }
    }
}
