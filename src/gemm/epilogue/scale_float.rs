//! The epilogue of a float GEMM: alpha and beta.

use half::{bf16, f16};

use super::{Epilogue, Sums, for_each_run};
use crate::dtype::DType;
use crate::isa::{Simd, Vector, with_simd};
use crate::kernel::convert::Real;
use crate::view::MatrixMut;

/// `output = alpha * sum + beta * output`, computed in f32. With a beta of 0 the output is not read.
pub struct ScaleFloats<'a> {
    /// f32, f16 or bf16.
    pub output: MatrixMut<'a>,
    pub alpha: f32,
    pub beta: f32,
}

impl Epilogue for ScaleFloats<'_> {
    #[inline(always)]
    fn plain_output(&self) -> Option<&MatrixMut<'_>> {
        (self.alpha == 1.0 && self.beta == 0.0 && self.output.matrix().dtype() == DType::F32).then_some(&self.output)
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

impl ScaleFloats<'_> {
    #[inline(always)]
    unsafe fn apply_with<S: Simd, T: Real>(&self, simd: S, sums: &Sums, dtype: DType) {
        let (alpha, beta, lanes) =
            (Vector::splat(simd, self.alpha), Vector::splat(simd, self.beta), Vector::<S, f32>::LANES);
        let reads_output = self.beta != 0.0;
        for row in sums.rows_into::<S, T>(simd, &self.output, dtype) {
            // SAFETY: `count` outputs from this column are the row's, and the caller's alone.
            for_each_run!(sums.columns.len(), 2 * lanes, |column, count| unsafe {
                let mut values = [alpha; 2];
                for index in 0..2 {
                    let done = index * lanes;
                    values[index] = alpha * row.floats(column + done);
                    if reads_output && done < count {
                        let old = T::read_first(simd, row.outputs.add(column + done), count - done);
                        values[index] = beta.mul_add(old, values[index]);
                    }
                }
                T::write_pair_first(values, row.outputs.add(column), count);
            });
        }
    }
}
