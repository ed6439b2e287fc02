//! The epilogue of a float convolution that keeps a fixed order of additions.

use std::ops::Range;

use bytemuck::cast_slice;

use super::{Epilogue, Sums, finish_into, for_each_run};
use crate::dtype::DType;
use crate::isa::{Simd, Vector, with_simd};
use crate::kernel::product::Finish;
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
    fn in_registers<'t>(
        &self,
        product: usize,
        rows: &Range<usize>,
        columns: &Range<usize>,
        terms: &'t mut [i32],
    ) -> Option<Finish<'t>> {
        if let Some(bias) = self.bias {
            terms.copy_from_slice(cast_slice(&bias[self.first_channel(product)..][rows.clone()]));
        }
        (!self.add_to_output).then(|| finish_into(&self.output, DType::F32, product, rows, columns, terms, None))
    }

    unsafe fn apply(&self, sums: &Sums) {
        // SAFETY: the caller's promise.
        with_simd!(|simd| unsafe { self.apply_with(simd, sums) })
    }
}

impl Accumulate<'_> {
    #[inline(always)]
    fn first_channel(&self, product: usize) -> usize {
        product % self.groups * self.output.matrix().layout().rows
    }

    #[inline(always)]
    unsafe fn apply_with<S: Simd>(&self, simd: S, sums: &Sums) {
        let first_channel = self.first_channel(sums.product);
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
