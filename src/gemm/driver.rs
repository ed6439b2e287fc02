//! The loop nest around the tiles.
//!
//! A block of the right operand stays in the second-level cache while the left rows pass it, a few at a time. Their sums
//! go to the epilogue while still in the first level, or wait in scratch if more depth follows.

use std::ops::Range;
use std::ptr;

use super::epilogue::{Epilogue, Sums};
use super::left::{Left, RowShape, RowsRequest, packed_row_bytes};
use super::plan::{MOST_CHUNK_ROWS, Plan, Size};
use super::right::{Block, BlockRequest, Right};
use crate::dtype::DType;
use crate::error::Result;
use crate::kernel::product::{
    DotOperands, Kernel, MAX_ROWS, Operands, add_row_sums, column_length, straighten_columns,
};
use crate::threads::Threads;

/// `(left + left_offset) * (right + right_offset)`, for each of `size.count` pairs of operands.
pub struct Product<'a> {
    /// One that this CPU has.
    pub kernel: &'static Kernel,
    pub size: Size,
    pub left: &'a dyn Left,
    pub right: &'a dyn Right,
    /// Added to every element of the left and of the right operand; for integers only.
    pub offsets: [i32; 2],
    pub epilogue: &'a dyn Epilogue,
}

impl Product<'_> {
    #[inline]
    pub fn run(&self, threads: Threads) -> Result {
        self.run_on(threads, threads.workers_for(self.size.nanos(self.kernel)))
    }

    pub fn run_on(&self, threads: Threads, workers: usize) -> Result {
        let Self { kernel, size, .. } = *self;
        if size.count == 0 || size.rows == 0 || size.columns == 0 {
            return Ok(());
        }
        assert!(kernel.level.is_available());
        let packs_left = self.left.packs(kernel);
        let mut plan = Plan::new(kernel, size, self.right.preferences(kernel, size.rows), packs_left, workers);
        plan.chunk_rows = self.left.chunk_rows().unwrap_or(plan.chunk_rows);
        let job = Job::new(self, plan, packs_left);
        threads.for_each(workers, plan.tasks(size.count), job.scratch_bytes.iter().sum(), |task, scratch| {
            job.run_task(task, scratch)
        })
    }
}

/// What turns the sums that the tiles compute into those that were asked for. With `a` and `b` as packed,
/// `sum (a + x)(b + y) = sum ab + x sum b + y sum a + depth x y`.
#[derive(Clone, Copy)]
pub struct Corrections {
    pub per_column_sum: i32,
    pub per_row_sum: i32,
    pub constant: i32,
}

impl Corrections {
    #[inline]
    fn of(product: &Product) -> Self {
        Self::new(product.kernel, [product.left.dtype(), product.right.dtype()], product.offsets, product.size.depth)
    }

    /// `dtypes` and `offsets` are those of the left and of the right operand.
    #[inline]
    pub fn new(kernel: &Kernel, dtypes: [DType; 2], offsets: [i32; 2], depth: usize) -> Self {
        let x = offsets[0] - kernel.left.added_to(dtypes[0]);
        let y = offsets[1] - kernel.right.added_to(dtypes[1]);
        let constant = (depth as i32).wrapping_mul(x).wrapping_mul(y);
        Self { per_column_sum: x - kernel.left_raised_by, per_row_sum: y, constant }
    }
}

struct Job<'a> {
    product: &'a Product<'a>,
    plan: Plan,
    corrections: Corrections,
    /// Sums from one row to the next.
    stride: usize,
    /// For the sums, the row terms, the column terms, the left rows, the right block and its straightened columns.
    scratch_bytes: [usize; 6],
}

impl<'a> Job<'a> {
    #[inline]
    fn new(product: &'a Product, plan: Plan, packs_left: bool) -> Self {
        let (kernel, depth, columns) = (product.kernel, plan.depth.longest(), plan.columns.longest());
        // An odd number of cache lines spreads the rows over the cache's sets.
        let stride = (columns.div_ceil(16) | 1) * 16;
        let rows = if plan.depth.parts > 1 { plan.rows.longest() } else { plan.chunk_rows };
        let scratch_bytes = [
            4 * (rows * stride + Sums::SLACK),
            (4 * rows).next_multiple_of(64),
            4 * (stride + Sums::SLACK),
            if packs_left { plan.chunk_rows * packed_row_bytes(kernel, depth) } else { 0 },
            product.right.scratch_bytes(kernel, depth, columns),
            kernel.tiles.lanes * column_length(kernel.steps(depth)),
        ];
        Self { product, plan, corrections: Corrections::of(product), stride, scratch_bytes }
    }

    fn run_task(&self, task: usize, mut scratch: &mut [u8]) {
        let Self { product: &Product { kernel, size, left, right, epilogue, .. }, plan, corrections, stride, .. } =
            *self;
        let mut take = |part: usize| scratch.split_off_mut(..self.scratch_bytes[part]).expect("scratch is too short");
        let [sums, row_terms, column_terms]: [&mut [i32]; 3] =
            [0, 1, 2].map(|part| bytemuck::cast_slice_mut(take(part)));
        let (left_scratch, right_scratch) = (take(3), take(4));
        let straightened = bytemuck::cast_slice_mut(take(5));
        let (product, rows, columns) = plan.task(task);
        let mut starts = [ptr::null(); MOST_CHUNK_ROWS];

        for depth_part in 0..plan.depth.parts {
            let (depth, resume) = (plan.depth.part(depth_part), depth_part > 0);
            let last = depth_part + 1 == plan.depth.parts;
            let request =
                BlockRequest { kernel, product, depth: depth.clone(), columns: columns.clone(), left_rows: size.rows };
            let mut pass = (!depth.is_empty())
                .then(|| Pass::new(&request, right.block(&request, right_scratch), rows.len(), resume));
            let has_column_terms = corrections.per_column_sum != 0 && pass.is_some();
            if let Some(pass) = pass.as_mut().filter(|_| has_column_terms) {
                if !right.column_sums(product, columns.clone(), &mut column_terms[..columns.len()]) {
                    pass.sum_columns(&mut column_terms[..stride]);
                }
                if last {
                    column_terms.iter_mut().for_each(|term| *term = term.wrapping_mul(corrections.per_column_sum));
                }
            }

            for chunk in even_runs(rows.clone(), plan.chunk_rows) {
                let first = if plan.depth.parts > 1 { chunk.start - rows.start } else { 0 };
                let (sums, row_terms) = (&mut sums[first * stride..], &mut row_terms[first..][..chunk.len()]);
                if !resume {
                    row_terms.fill(corrections.constant);
                }
                if let Some(pass) = &mut pass {
                    let starts = &mut starts[..chunk.len()];
                    let request = RowsRequest { kernel, product, rows: chunk.clone(), depth: depth.clone() };
                    let shape = left.fetch(&request, starts, left_scratch);
                    if chunk.start == rows.start {
                        pass.set_aside_last_columns(&shape, rows.len(), straightened);
                    }
                    pass.sum_rows(starts, &shape, sums, stride);
                    pass.sum_last_columns(starts, straightened, sums, stride);
                    if corrections.per_row_sum != 0 {
                        add_row_terms(kernel, starts, &shape, corrections.per_row_sum, row_terms);
                    }
                } else {
                    sums[..chunk.len() * stride].fill(0);
                }
                if last {
                    let column_terms = has_column_terms.then_some(&*column_terms);
                    let (rows, columns) = (chunk, columns.clone());
                    let sums = Sums { product, rows, columns, values: sums, stride, row_terms, column_terms };
                    // SAFETY: each element belongs to one chunk of one task.
                    unsafe { epilogue.apply(&sums) };
                }
            }
        }
    }
}

/// Cuts `rows` into runs of at most `most`. The last two share what is left, since a tile of one or two rows is slow.
#[inline]
pub(super) fn even_runs(mut rows: Range<usize>, most: usize) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let length = match rows.len() {
            0 => return None,
            left if left <= most => left,
            left if left <= most + 2 => left - 4,
            _ => most,
        };
        rows.start += length;
        Some(rows.start - length..rows.start)
    })
}

fn add_row_terms(kernel: &Kernel, starts: &[*const u8], shape: &RowShape, factor: i32, terms: &mut [i32]) {
    assert!(shape.segments == [0], "a row in pieces takes no offset on the right");
    let groups = shape.steps * kernel.left_step_bytes() / 4;
    // SAFETY: the promise of `Left`.
    unsafe { add_row_sums(kernel.left, starts, groups, shape.group_stride, factor, terms) };
}

/// One block of the right operand, as the left rows pass it.
struct Pass<'a> {
    kernel: &'a Kernel,
    block: Block,
    /// How many columns have been taken off the end of the block, for the kernel's dot products.
    last_columns: usize,
    steps: usize,
    resume: bool,
    ahead: *const u8,
    ahead_step: usize,
}

impl<'a> Pass<'a> {
    #[inline]
    fn new(request: &BlockRequest<'a>, block: Block, rows: usize, resume: bool) -> Self {
        let (kernel, steps) = (request.kernel, request.kernel.steps(request.depth.len()));
        // With nothing to prefetch, the tiles ask for a line that is in the cache anyway.
        let (mut ahead, mut ahead_step) = (ptr::from_ref(kernel).cast(), 0);
        if !block.ahead.is_empty() {
            let tiles = rows.div_ceil(MAX_ROWS) * request.columns.len().div_ceil(kernel.tiles.width(rows));
            let bytes = block.ahead.end.addr() - block.ahead.start.addr();
            (ahead, ahead_step) = (block.ahead.start, bytes.div_ceil(tiles * steps).min(64));
        }
        Self { kernel, block, last_columns: 0, steps, resume, ahead, ahead_step }
    }

    #[inline]
    fn sum_rows(&mut self, starts: &[*const u8], shape: &RowShape, sums: &mut [i32], stride: usize) {
        let Self { kernel, block: Block { head, head_in_place, tail, .. }, .. } = self;
        assert!(shape.steps * shape.segments.len() == self.steps && head.columns + tail.columns <= stride);
        let sums = sums[..starts.len() * stride].as_mut_ptr();
        let head_tiles = kernel.in_place.as_ref().filter(|_| *head_in_place).unwrap_or(&kernel.tiles);
        for rows in even_runs(0..starts.len(), MAX_ROWS) {
            for (right, tiles, column) in [(&*head, head_tiles, 0), (&*tail, &kernel.tiles, head.columns)] {
                if right.columns == 0 {
                    continue;
                }
                let mut operands = Operands {
                    rows: &starts[rows.clone()],
                    group_stride: shape.group_stride,
                    segments: shape.segments,
                    steps: shape.steps,
                    right,
                    sums: sums.wrapping_add(rows.start * stride + column).cast(),
                    sums_stride: 4 * stride,
                    resume: self.resume,
                    ahead: self.ahead,
                    ahead_step: self.ahead_step,
                };
                // SAFETY: `run` checked the CPU, `Left` and `Right` vouch for the operands, and the sums were just sliced;
                // their stride is a whole number of vectors.
                unsafe { tiles.run(&mut operands) };
                self.ahead = operands.ahead;
            }
        }
    }

    /// A few columns past the last whole vector would cost a vector of their own, so dot products take them if they can.
    #[inline]
    fn set_aside_last_columns(&mut self, shape: &RowShape, rows: usize, straightened: &mut [u32]) {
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

    #[inline]
    fn sum_last_columns(&self, rows: &[*const u8], straightened: &[u32], sums: &mut [i32], sums_stride: usize) {
        let Self { kernel, ref block, last_columns, steps, resume, .. } = *self;
        if let Some(dots) = kernel.dots.filter(|_| last_columns > 0) {
            let columns = &straightened[..last_columns * column_length(steps)];
            let sums = &mut sums[block.head.columns + block.tail.columns..];
            // SAFETY: `run` checked the CPU, and `Left` vouches for the rows.
            unsafe { dots(&mut DotOperands { rows, steps, columns, sums, sums_stride, resume }) };
        }
    }

    /// A row of ones sums the columns, whatever their layout.
    fn sum_columns(&mut self, sums: &mut [i32]) {
        let one = 1 - self.kernel.left_raised_by;
        let ones = if self.kernel.left.size() == 1 { [one as u8; 4] } else { [1, 0, 1, 0] };
        let shape = RowShape { group_stride: 0, segments: &[0], steps: self.steps };
        self.sum_rows(&[ones.as_ptr()], &shape, sums, sums.len());
    }
}
