//! A few rows by one panel of stored int8 weights: an engine's call for each new token. From cache it takes a microsecond
//! or less, so the driver's planning would be felt.

use super::StoredInt8;
use super::int8::PANEL_COLUMNS;
use crate::dtype::DType;
use crate::gemm::epilogue::{Epilogue, Sums};
use crate::gemm::right::Right;
use crate::kernel::product::{Format, Kernel, MAX_ROWS, Operands};
use crate::view::Matrix;

#[repr(align(64))]
struct Aligned<const N: usize>([i32; N]);

impl StoredInt8<'_> {
    /// Does what [`Product`](crate::gemm::Product) would with no offsets, if the left rows can be read in place and one row
    /// of tiles covers it. Otherwise it does nothing, and returns false.
    #[inline]
    pub fn try_one_tile(&self, kernel: &Kernel, left: &Matrix, columns: usize, epilogue: &dyn Epilogue) -> bool {
        let (rows, depth) = (left.layout().rows, left.layout().columns);
        let in_place = left.dtype() == DType::I8 && kernel.left == Format::I8 && !left.layout().transposed;
        let Some(right) = self.only_panel(depth, columns).filter(|_| in_place && (1..=MAX_ROWS).contains(&rows)) else {
            return false;
        };
        assert!(kernel.right == Format::I8 && kernel.level.is_available());
        let corner = left.corner(0, &(0..rows), &(0..depth));
        let starts: [_; MAX_ROWS] = std::array::from_fn(|row| corner.wrapping_add(row.wrapping_mul(left.line_bytes())));
        let mut values = Aligned([0; MAX_ROWS * PANEL_COLUMNS + Sums::SLACK]);
        let mut operands = Operands {
            rows: &starts[..rows],
            group_stride: 4,
            segments: &[0],
            steps: depth / 4,
            right: &right,
            sums: values.0.as_mut_ptr().cast(),
            sums_stride: 4 * PANEL_COLUMNS,
            resume: false,
            ahead: corner,
            ahead_step: 0,
        };
        // SAFETY: `corner` checked the rows, `only_panel` the weights, and the sums have room for a whole panel.
        unsafe { kernel.tiles.run(&mut operands) };

        let mut terms = Aligned([0; PANEL_COLUMNS + Sums::SLACK]);
        self.column_sums(0, 0..columns, &mut terms.0[..columns]);
        terms.0[..PANEL_COLUMNS].iter_mut().for_each(|term| *term = term.wrapping_mul(-kernel.left_raised_by));
        let sums = Sums {
            product: 0,
            rows: 0..rows,
            columns: 0..columns,
            values: &values.0,
            stride: PANEL_COLUMNS,
            row_terms: &[0; MAX_ROWS][..rows],
            column_terms: Some(&terms.0),
        };
        // SAFETY: these are the only sums of the product.
        unsafe { epilogue.apply(&sums) };
        true
    }
}
