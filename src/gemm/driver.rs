//! The loop nest around the tiles.
//!
//! A block of the right operand stays in the second-level cache while the left rows pass it, a few at a time. Their sums
//! go straight into the output, or to the epilogue while still in the first level, or wait if more depth follows.
//! Meanwhile the tiles prefetch the next rows and the next block.

use std::ops::Range;

use bytemuck::cast_slice_mut;

use super::epilogue::{Epilogue, Sums};
use super::left::{Left, RowShape, RowsRequest, packed_row_bytes, region, slab_rows};
use super::pass::{Pass, Target};
use super::plan::{LeftRoute, MOST_CHUNK_ROWS, Plan, Size, in_odd_lines};
use super::right::{BlockRequest, Right};
use crate::dtype::DType;
use crate::error::Result;
use crate::kernel::product::{Kernel, Lookahead, Region, add_row_sums, column_length};
use crate::threads::Threads;
use crate::view::{Matrix, MatrixMut};

/// Left rows of fewer steps are done before a prefetch would pay for itself.
const FEWEST_STEPS_TO_PREFETCH: usize = 48;
/// More outputs do not stay in the second-level cache from one call to the next.
const MOST_CACHED_OUTPUTS: usize = 128 << 10;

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
        let left = match self.left.packs(kernel) {
            true if self.left.packs_in_slabs(kernel) => LeftRoute::Slabs,
            true => LeftRoute::Chunks,
            false => LeftRoute::InPlace,
        };
        let (corrections, output) = (Corrections::of(self), self.epilogue.plain_output().map(MatrixMut::matrix));
        if let Some(right) = self.right.in_place().filter(|_| corrections.per_column_sum == 0)
            && let Some(sweep) = kernel.sweep(right.dtype(), right.layout(), size.rows)
        {
            return self.run_swept(sweep, right, corrections, threads, workers);
        }
        let can_write = output.is_some()
            && size.depth > 0
            && corrections.per_column_sum == 0
            && kernel.tiles.can_write(size.columns);
        let mut plan = Plan::new(kernel, size, self.right.preferences(kernel, size.rows), left, can_write, workers);
        if kernel.finishing.is_some()
            && corrections.per_column_sum == 0
            && self.epilogue.in_registers(0, &(0..1), &(0..1), &mut [0]).is_some()
        {
            plan.finish_in_registers(kernel);
        }
        let job = Job::new(self, plan, corrections, output.filter(|_| plan.writes_output), left != LeftRoute::InPlace);
        // The hardware prefetches past a sweep's last left row, and must not take away the next worker's sums.
        let gap = if plan.swept && workers > 1 {
            MOST_CHUNK_ROWS * packed_row_bytes(kernel, plan.depth.longest())
        } else {
            0
        };
        threads.for_each(
            workers,
            plan.tasks(size.count),
            job.scratch_bytes.iter().sum::<usize>() + gap,
            |task, scratch| job.run_task(task, scratch),
        )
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
    #[inline(always)]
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
    /// Where the tiles sum into, if not the scratch.
    output: Option<&'a Matrix<'a>>,
    /// Sums from one row of the scratch to the next.
    stride: usize,
    /// For the fields of [`Workspace`].
    scratch_bytes: [usize; 7],
}

/// A task's scratch.
struct Workspace<'a> {
    /// Of one chunk, or of the whole task if they wait for more depth. So are the terms of rows.
    sums: &'a mut [i32],
    row_terms: &'a mut [i32],
    column_terms: &'a mut [i32],
    starts: &'a mut [*const u8],
    left: &'a mut [u8],
    right: &'a mut [u8],
    straightened: &'a mut [u32],
}

/// One block of a task.
struct Part<'a> {
    request: BlockRequest<'a>,
    rows: Range<usize>,
    /// The task's columns before the block's.
    earlier_columns: usize,
    /// Whether sums along the depth have begun, and whether they end here.
    resume: bool,
    last: bool,
}

/// How each chunk of rows goes through the columns of a block.
struct Pace<'a> {
    first_span: usize,
    later_spans: usize,
    /// Whether the first span prefetches the next rows. The others prefetch the next block.
    prefetches_left: bool,
    /// The output, if this block is the first to write to it and it is too large to be in the cache.
    distant_output: Option<&'a Matrix<'a>>,
}

impl<'a> Job<'a> {
    #[inline]
    fn new(
        product: &'a Product,
        plan: Plan,
        corrections: Corrections,
        output: Option<&'a Matrix>,
        packs_left: bool,
    ) -> Self {
        let (kernel, depth, fetched) = (product.kernel, plan.depth.longest(), plan.fetched_rows());
        let waits = plan.depth.parts > 1 && output.is_none();
        let (rows, columns) =
            if waits { (plan.rows.longest(), plan.columns.longest()) } else { (plan.chunk_rows, plan.block_columns()) };
        let stride = in_odd_lines(4 * columns) / 4;
        let scratch_bytes = [
            if output.is_none() { 4 * (rows * stride + Sums::SLACK) } else { 0 },
            (4 * rows.max(fetched)).next_multiple_of(64),
            4 * (plan.columns.longest().next_multiple_of(16) + Sums::SLACK),
            (size_of::<*const u8>() * fetched).next_multiple_of(64),
            if packs_left { slab_rows(fetched) * packed_row_bytes(kernel, depth) } else { 0 },
            product.right.scratch_bytes(kernel, depth, plan.block_columns()),
            kernel.tiles.lanes * column_length(kernel.steps(depth)),
        ];
        Self { product, plan, corrections, output, stride, scratch_bytes }
    }

    fn run_task(&self, task: usize, mut scratch: &mut [u8]) {
        let Self { product: &Product { kernel, size, right, .. }, ref plan, .. } = *self;
        let mut take = |part: usize| scratch.split_off_mut(..self.scratch_bytes[part]).expect("scratch is too short");
        let mut space = Workspace {
            sums: cast_slice_mut(take(0)),
            row_terms: cast_slice_mut(take(1)),
            column_terms: cast_slice_mut(take(2)),
            // SAFETY: any bits are an address.
            starts: unsafe { take(3).align_to_mut().1 },
            left: take(4),
            right: take(5),
            straightened: cast_slice_mut(take(6)),
        };
        let (product, rows, columns) = plan.task(task);
        let blocks = plan.blocks(columns.len());
        let request = |product, depth_part, first: usize, block: Range<usize>| BlockRequest {
            kernel,
            product,
            depth: plan.depth.part(depth_part),
            columns: first + block.start..first + block.end,
            left_rows: size.rows,
        };
        let mut shape = RowShape { group_stride: 4, segments: &[], steps: 0 };
        for depth_part in 0..plan.depth.parts {
            let (resume, last) = (depth_part > 0, depth_part + 1 == plan.depth.parts);
            for block in 0..blocks.parts {
                let next = if block + 1 < blocks.parts {
                    Some(request(product, depth_part, columns.start, blocks.part(block + 1)))
                } else if !last {
                    Some(request(product, depth_part + 1, columns.start, blocks.part(0)))
                } else if task + 1 < plan.tasks(size.count) {
                    let (product, _, columns) = plan.task(task + 1);
                    Some(request(product, 0, columns.start, plan.blocks(columns.len()).part(0)))
                } else {
                    None
                };
                let next = next.filter(|_| size.depth > 0);
                let next = next.map_or(Region::EMPTY, |next| right.source(&next));
                let request = request(product, depth_part, columns.start, blocks.part(block));
                let earlier_columns = request.columns.start - columns.start;
                self.run_part(
                    &Part { request, rows: rows.clone(), earlier_columns, resume, last },
                    next,
                    &mut shape,
                    &mut space,
                );
            }
        }
    }

    /// `shape` is that of the rows that were last fetched.
    #[inline(always)]
    fn run_part(&self, part: &Part, next: Region, shape: &mut RowShape<'a>, space: &mut Workspace) {
        let Self { product: &Product { kernel, left, right, epilogue, .. }, ref plan, corrections, stride, .. } = *self;
        let Part { ref request, ref rows, earlier_columns, resume, last } = *part;
        let BlockRequest { product, ref depth, ref columns, .. } = *request;
        if depth.is_empty() {
            return self.finish_empty_sums(part, space);
        }
        let mut pass = Pass::new(request, right.block(request, space.right), right.dtype(), resume);
        let column_terms = (corrections.per_column_sum != 0).then(|| {
            let terms = &mut space.column_terms[earlier_columns..];
            if !right.column_sums(product, columns.clone(), &mut terms[..columns.len()]) {
                pass.sum_columns(terms);
            }
            if last {
                terms[..columns.len()]
                    .iter_mut()
                    .for_each(|term| *term = term.wrapping_mul(corrections.per_column_sum));
            }
            &*terms
        });

        let next = pass.ahead().unwrap_or(next);
        let pace = self.pace(part, &pass, next);
        let right_columns = columns.len() - if pace.prefetches_left { pace.first_span } else { 0 };
        let mut right_ahead = pass.lookahead(next, rows.len(), right_columns);
        let mut left_ahead = Lookahead::idle();
        let waits = plan.depth.parts > 1 && self.output.is_none();

        for fetched in even_runs(rows.clone(), plan.fetched_rows()) {
            let starts = &mut space.starts[..fetched.len()];
            let row_terms = &mut space.row_terms[if waits { fetched.start - rows.start } else { 0 }..][..fetched.len()];
            // A task of several blocks fetches all its rows at once.
            if earlier_columns == 0 {
                *shape = left.fetch(
                    &RowsRequest { kernel, product, rows: fetched.clone(), depth: depth.clone() },
                    starts,
                    space.left,
                );
                if !(resume && waits) {
                    row_terms.fill(if resume { 0 } else { corrections.constant });
                }
                if corrections.per_row_sum != 0 {
                    add_row_terms(kernel, starts, shape, corrections.per_row_sum, row_terms);
                }
            }
            if fetched.start == rows.start {
                pass.set_aside_last_columns(shape, rows.len(), space.straightened);
            }
            if pace.prefetches_left {
                let rows = fetched.end..rows.end.min(fetched.end + plan.fetched_rows());
                let next = left.source(&RowsRequest { kernel, product, rows, depth: depth.clone() });
                left_ahead = pass.lookahead(next, fetched.len(), pace.first_span);
            }

            for chunk in even_runs(fetched.clone(), plan.chunk_rows) {
                let within = chunk.start - fetched.start..chunk.end - fetched.start;
                let (starts, row_terms) = (&starts[within.clone()], &row_terms[within]);
                let mut first = 0;
                if plan.finishes_in_registers {
                    let mut terms = [0; MOST_CHUNK_ROWS];
                    let terms = &mut terms[..chunk.len()];
                    terms.copy_from_slice(row_terms);
                    if let Some(finish) = &epilogue.in_registers(product, &chunk, columns, terms) {
                        let ahead = if pace.prefetches_left { &mut left_ahead } else { &mut right_ahead };
                        // SAFETY: as below.
                        first = unsafe { pass.finish(starts, shape, finish, ahead) };
                    }
                }
                while first < columns.len() {
                    let some =
                        first..columns.len().min(first + if first == 0 { pace.first_span } else { pace.later_spans });
                    let outputs = columns.start + some.start..columns.start + some.end;
                    let sums = if waits { (chunk.start - rows.start) * stride + earlier_columns + first } else { 0 };
                    let target = self.target(product, &chunk, &outputs, row_terms, &mut space.sums[sums..]);
                    if let Some(output) = pace.distant_output {
                        // Whatever follows the last stores would wait for their cache lines.
                        let last_tile = outputs.end - outputs.len().min(64)..outputs.end;
                        region(output, product, &chunk, &last_tile).prefetch();
                    }
                    let ahead = if pace.prefetches_left && first == 0 { &mut left_ahead } else { &mut right_ahead };
                    // SAFETY: `run` checked the CPU, `Left` vouches for the rows, and `target` for the sums. Each
                    // output belongs to one chunk of one task.
                    unsafe {
                        pass.sum(starts, shape, some.clone(), target, space.straightened, ahead);
                        if last && self.output.is_none() {
                            let (values, column_terms) =
                                (&space.sums[sums..], column_terms.map(|terms| &terms[first..]));
                            let rows = chunk.clone();
                            epilogue.apply(&Sums {
                                product,
                                rows,
                                columns: outputs,
                                values,
                                stride,
                                row_terms,
                                column_terms,
                            });
                        }
                    }
                    first = some.end;
                }
            }
        }
    }

    /// `next` is what the next block will read.
    #[inline(always)]
    fn pace(&self, part: &Part, pass: &Pass, next: Region) -> Pace<'a> {
        let Self { product: &Product { kernel, size, epilogue, .. }, ref plan, .. } = *self;
        let (rows, columns) = (part.rows.len(), part.request.columns.len());
        let distant = rows > MOST_CHUNK_ROWS && size.rows.saturating_mul(size.columns) > MOST_CACHED_OUTPUTS;
        let output = if distant { epilogue.output().map(MatrixMut::matrix) } else { None };
        let span = if output.is_some() { pass.span() } else { columns };
        let prefetches_left = rows > plan.fetched_rows().max(MOST_CHUNK_ROWS)
            && kernel.steps(part.request.depth.len()) >= FEWEST_STEPS_TO_PREFETCH
            && (span < columns || next.is_empty() || rows > 2 * columns);
        if self.output.is_none() {
            return Pace {
                first_span: span,
                later_spans: span,
                prefetches_left,
                distant_output: output.filter(|_| part.last),
            };
        }
        // With no epilogue to call, a span of its own serves only to prefetch both operands.
        let first_span = if prefetches_left && !next.is_empty() { span } else { columns };
        Pace { first_span, later_spans: columns, prefetches_left, distant_output: output.filter(|_| !part.resume) }
    }

    /// Where some sums go: into the output, or else to the start of `scratch`.
    #[inline(always)]
    fn target<'t>(
        &self,
        product: usize,
        rows: &Range<usize>,
        columns: &Range<usize>,
        row_terms: &'t [i32],
        scratch: &mut [i32],
    ) -> Target<'t> {
        if let Some(output) = self.output {
            let row_terms = (self.corrections.per_row_sum != 0).then_some(row_terms);
            return Target {
                sums: output.corner(product, rows, columns).cast_mut(),
                stride: output.line_bytes(),
                row_terms,
            };
        }
        let reach = (rows.len() - 1) * self.stride + columns.len().next_multiple_of(16);
        Target { sums: scratch[..reach].as_mut_ptr().cast(), stride: 4 * self.stride, row_terms: None }
    }

    #[cold]
    fn finish_empty_sums(&self, part: &Part, space: &mut Workspace) {
        let (product, columns, stride) = (part.request.product, &part.request.columns, self.stride);
        space.sums.fill(0);
        for rows in even_runs(part.rows.clone(), self.plan.chunk_rows) {
            let (values, row_terms) = (&*space.sums, &[0; MOST_CHUNK_ROWS][..rows.len()]);
            let sums = Sums { product, rows, columns: columns.clone(), values, stride, row_terms, column_terms: None };
            // SAFETY: each element belongs to one chunk of one task.
            unsafe { self.product.epilogue.apply(&sums) };
        }
    }
}

/// Cuts `rows` into runs of at most `most`. The last two share what is left, since a tile of one or two rows is slow.
#[inline]
pub(super) fn even_runs(mut rows: Range<usize>, most: usize) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || (!rows.is_empty()).then(|| take_even_run(&mut rows, most)))
}

/// Takes the first of the [`even_runs`].
#[inline(always)]
pub(super) fn take_even_run(rows: &mut Range<usize>, most: usize) -> Range<usize> {
    let length = match rows.len() {
        left if left <= most => left,
        left if left <= most + 2 => left - 4,
        _ => most,
    };
    rows.start += length;
    rows.start - length..rows.start
}

#[inline(always)]
pub(super) fn add_row_terms(kernel: &Kernel, starts: &[*const u8], shape: &RowShape, factor: i32, terms: &mut [i32]) {
    assert!(shape.segments == [0], "a row in pieces takes no offset on the right");
    let groups = shape.steps * kernel.left_step_bytes() / 4;
    // SAFETY: the promise of `Left`.
    unsafe { add_row_sums(kernel.left, starts, groups, shape.group_stride, factor, terms) };
}
