//! Products whose right operand is [swept](crate::kernel::product::sweep). A task is all the rows and some columns.

use std::ptr;

use bytemuck::cast_slice_mut;

use super::driver::{Corrections, Product, add_row_terms};
use super::epilogue::Sums;
use super::left::{RowsRequest, packed_row_bytes, slab_rows};
use super::plan::{Cut, Size, in_odd_lines};
use crate::error::Result;
use crate::kernel::product::sweep::{DEPTH_UNIT, MOST_ROWS, Sweep, SweepOperands};
use crate::threads::Threads;
use crate::view::Matrix;

/// Left rows are fetched for so much depth at a time.
const MOST_DEPTH: usize = 64 * DEPTH_UNIT;
/// They may lie in the second-level cache, which costs less than short runs of the right operand do.
const MOST_SUMS: usize = 32 << 10;
/// A cache line of bytes.
const COLUMN_UNIT: usize = 64;

impl Product<'_> {
    /// `sweep` is the kernel's for `right`, and the corrections need no sums of columns.
    pub(super) fn run_swept(
        &self,
        sweep: Sweep,
        right: &Matrix,
        corrections: Corrections,
        threads: Threads,
        workers: usize,
    ) -> Result {
        let Self { kernel, size: Size { count, rows, columns, depth }, left, epilogue, .. } = *self;
        // Few columns are shared evenly, at the price of cache lines that two tasks read.
        let unit = if columns < 4 * workers * COLUMN_UNIT { COLUMN_UNIT / 4 } else { COLUMN_UNIT };
        let parts = Cut::new(columns, MOST_SUMS / rows, unit).shared_among(workers, count);
        let slices = Cut::new(depth, MOST_DEPTH, DEPTH_UNIT);
        let stride = in_odd_lines(4 * parts.longest()) / 4;
        let sums_bytes = 4 * (rows * stride + Sums::SLACK);
        let copy_stride = if left.packs(kernel) { packed_row_bytes(kernel, slices.longest()) } else { 0 };
        let left_bytes = slab_rows(rows) * copy_stride;
        // The hardware prefetches past the last row of either, and must not take away the next worker's sums.
        let gap = if workers > 1 { rows * copy_stride.max(4 * stride) } else { 0 };

        threads.for_each(workers, count * parts.parts, sums_bytes + left_bytes + gap, |task, scratch| {
            let (product, columns) = (task / parts.parts, parts.part(task % parts.parts));
            let (sums, copies) = scratch.split_at_mut(sums_bytes);
            sums.fill(0);
            let (starts, row_terms) =
                (&mut [ptr::null(); MOST_ROWS][..rows], &mut [corrections.constant; MOST_ROWS][..rows]);
            for depth in (0..slices.parts).map(|index| slices.part(index)) {
                let shape =
                    left.fetch(&RowsRequest { kernel, product, rows: 0..rows, depth: depth.clone() }, starts, copies);
                assert!(shape.segments == [0]);
                if corrections.per_row_sum != 0 {
                    add_row_terms(kernel, starts, &shape, corrections.per_row_sum, row_terms);
                }
                let operands = SweepOperands {
                    rows: starts,
                    group_stride: shape.group_stride,
                    right: right.corner(product, &depth, &columns),
                    line: right.line_bytes(),
                    depth: depth.len(),
                    columns: columns.len(),
                    sums: sums.as_mut_ptr(),
                    sums_stride: 4 * stride,
                };
                // SAFETY: the driver checked the CPU, `Left` vouches for the rows, `corner` checked the right operand,
                // and the scratch was sized for the sums.
                unsafe { sweep(&operands) };
            }
            let values = &*cast_slice_mut(sums);
            // SAFETY: each output belongs to one task.
            unsafe {
                epilogue.apply(&Sums { product, rows: 0..rows, columns, values, stride, row_terms, column_terms: None })
            };
        })
    }
}
