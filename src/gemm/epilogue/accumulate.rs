//! The epilogue of a float convolution that keeps a fixed order of additions.

use super::{Epilogue, Sums, for_each_run};
use crate::dtype::DType;
use crate::isa::{Simd, Vector, with_simd};
use crate::view::MatrixMut;

/// `output = (sum + bias[channel]) + output`, where either addition may be left out.
pub struct Accumulate<'a> {
    pub output: MatrixMut<'a>,
    /// One for each row of each group; consecutive products cycle through the groups.
    pub bias: Option<&'a [f32]>,
    pub groups: usize,
    pub add_to_output: bool,
}

impl Epilogue for Accumulate<'_> {
    unsafe fn apply(&self, sums: &Sums) {
        // SAFETY: the caller's promise.
        with_simd!(|simd| unsafe { self.apply_with(simd, sums) })
    }
}

impl Accumulate<'_> {
    #[inline(always)]
    unsafe fn apply_with<S: Simd>(&self, simd: S, sums: &Sums) {
        let first_channel = sums.product % self.groups * self.output.matrix().layout().rows;
        let add_to_output = self.add_to_output;
        for row in sums.rows_into::<S, f32>(simd, &self.output, DType::F32) {
            let bias = Vector::splat(simd, self.bias.map_or(0.0, |bias| bias[first_channel + row.number]));
            // SAFETY: `count` outputs from this column are the row's, and the caller's alone.
            for_each_run!(sums.columns.len(), Vector::<S, f32>::LANES, |column, count| unsafe {
                let mut values = row.floats(column) + bias;
                if add_to_output {
                    values = values + Vector::read_first(simd, row.outputs.add(column), count);
                }
                values.write_first(row.outputs.add(column), count);
            });
        }
    }
}
