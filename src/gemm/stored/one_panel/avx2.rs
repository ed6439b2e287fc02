//! The same call with AVX2 alone, whose sixteen registers hold no tile that is tall enough to hide the widening of weights.

use std::ptr;

use super::{BLOCK_ROWS, Call, WIDENED_ROW_BYTES, WIDENED_STEPS};
use crate::dtype::DType;
use crate::gemm::plan::Cut;
use crate::kernel::product::one_panel::STEP_UNIT;
use crate::kernel::product::split_left::{COLUMN_UNIT, RowOperands, multiply_row};
use crate::kernel::product::sweep::Passing;
use crate::kernel::product::sweep::panel::sweep_panel;
use crate::kernel::product::{Format, pack_rows};

impl Call<'_> {
    /// # Safety
    /// The CPU must have AVX2.
    pub(super) unsafe fn run_with_avx2(&self, scratch: &mut [u8]) {
        let Self { left, left_stride, weights, output, rows, columns, steps, .. } = *self;
        if rows == 1 && columns.is_multiple_of(COLUMN_UNIT) {
            let (right, column_sums) = (weights.as_ptr(), self.column_sums.as_ptr().cast());
            // SAFETY: the caller's promise, and `new` checked all three operands.
            return unsafe {
                multiply_row(RowOperands { left, right, steps, columns, column_sums, sums: output.start })
            };
        }
        let (blocks, slices) = (Cut::new(rows, BLOCK_ROWS, 1), Cut::new(steps, WIDENED_STEPS, STEP_UNIT));
        let (sums_stride, mut starts) = (4 * columns, [ptr::null(); BLOCK_ROWS]);
        for rows in (0..blocks.parts).map(|index| blocks.part(index)) {
            let count = rows.len();
            let (sums, rest) = scratch.split_at_mut(count * sums_stride);
            let (starts, widened) = (&mut starts[..count], rest[..count * WIDENED_ROW_BYTES].as_mut_ptr());
            sums.fill(0);
            for steps in (0..slices.parts).map(|index| slices.part(index)) {
                for (start, row) in starts.iter_mut().zip(rows.clone()) {
                    *start = left.wrapping_add(row * left_stride + 4 * steps.start);
                }
                let rows = Passing {
                    count,
                    left: widened,
                    left_stride: WIDENED_ROW_BYTES,
                    sums: sums.as_mut_ptr(),
                    sums_stride,
                };
                // SAFETY: as above, and the slicing checked the scratch.
                unsafe {
                    pack_rows(DType::I8, Format::I16EvenOdd, starts, 4 * steps.len(), widened, WIDENED_ROW_BYTES);
                    sweep_panel(rows, weights[4 * columns * steps.start..].as_ptr(), 4 * columns, steps.len(), columns);
                }
            }
            for (sums, row) in sums.chunks_exact(sums_stride).zip(rows) {
                // SAFETY: `new` checked the output.
                unsafe {
                    sums.as_ptr().copy_to_nonoverlapping(output.start.add(row * output.stride).cast(), sums_stride)
                };
            }
        }
    }
}
