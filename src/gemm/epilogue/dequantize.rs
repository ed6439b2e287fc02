//! The epilogue of a product of quantised rows and quantised columns.

use half::{bf16, f16};

use super::{Epilogue, Sums, for_each_run};
use crate::dtype::DType;
use crate::isa::{Simd, Vector, with_simd};
use crate::kernel::convert::Real;
use crate::view::MatrixMut;

/// `output = sum * (row's scale * column's scale) + column's bias`, in f32 with each step rounded.
pub struct Dequantize<'a> {
    /// f32, f16 or bf16.
    pub output: &'a MatrixMut<'a>,
    /// Those of the rows are `row_scale_stride` apart.
    pub row_scales: &'a [f32],
    pub row_scale_stride: usize,
    pub column_scales: &'a [f32],
    pub bias: &'a [f32],
}

impl Epilogue for Dequantize<'_> {
    fn output(&self) -> Option<&MatrixMut<'_>> {
        Some(self.output)
    }

    unsafe fn apply(&self, sums: &Sums) {
        // SAFETY: the caller's promise.
        unsafe {
            match self.output.matrix().dtype() {
                DType::F16 => with_simd!(|simd| self.apply_with::<_, f16>(simd, sums, DType::F16)),
                DType::Bf16 => with_simd!(|simd| self.apply_with::<_, bf16>(simd, sums, DType::Bf16)),
                _ => with_simd!(|simd| self.apply_with::<_, f32>(simd, sums, DType::F32)),
            }
        }
    }
}

impl Dequantize<'_> {
    #[inline(always)]
    unsafe fn apply_with<S: Simd, T: Real>(&self, simd: S, sums: &Sums, dtype: DType) {
        let (scales, bias) = (&self.column_scales[sums.columns.clone()], &self.bias[sums.columns.clone()]);
        for row in sums.rows_into::<S, T>(simd, self.output, dtype) {
            let row_scale = Vector::splat(simd, self.row_scales[row.number * self.row_scale_stride]);
            // SAFETY: `count` outputs from this column are the row's, and the caller's alone; so many scales are left.
            for_each_run!(sums.columns.len(), Vector::<S, f32>::LANES, |column, count| unsafe {
                let scale = row_scale * Vector::read_first(simd, scales.as_ptr().add(column), count);
                let bias = Vector::read_first(simd, bias.as_ptr().add(column), count);
                T::write_first(row.integers(column).to_f32() * scale + bias, row.outputs.add(column), count);
            });
        }
    }
}
