//! Epilogues that add a 16-bit bias, shift right and saturate.

use std::ops::Range;

use super::{Epilogue, Sums, finish_into, for_each_run};
use crate::dtype::DType;
use crate::isa::{Simd, Vector, with_simd};
use crate::kernel::product::Finish;
use crate::kernel::saturator::Saturator;
use crate::numeric::Saturation;
use crate::view::MatrixMut;

/// `output = saturate(sum + bias[row])`, as bytes.
pub struct ShiftToBytes<'a> {
    pub output: MatrixMut<'a>,
    pub bias: Option<&'a [i16]>,
    pub saturation: Saturation,
}

impl Epilogue for ShiftToBytes<'_> {
    fn in_registers<'t>(
        &self,
        product: usize,
        rows: &Range<usize>,
        columns: &Range<usize>,
        terms: &'t mut [i32],
    ) -> Option<Finish<'t>> {
        for (term, &bias) in terms.iter_mut().zip(self.bias.map_or(&[][..], |bias| &bias[rows.clone()])) {
            *term = term.wrapping_add(bias.into());
        }
        Some(finish_into(&self.output, DType::I8, product, rows, columns, terms, Some(self.saturation)))
    }

    unsafe fn apply(&self, sums: &Sums) {
        // SAFETY: the caller's promise.
        with_simd!(|simd| unsafe { self.apply_with(simd, sums) })
    }
}

impl ShiftToBytes<'_> {
    #[inline(always)]
    unsafe fn apply_with<S: Simd>(&self, simd: S, sums: &Sums) {
        let (saturator, lanes) = (Saturator::new(simd, self.saturation), Vector::<S, i32>::LANES);
        for mut row in sums.rows_into::<S, i8>(simd, &self.output, DType::I8) {
            row.term = row.term.wrapping_add(self.bias.map_or(0, |bias| bias[row.number].into()));
            // SAFETY: `count` outputs from this column are the row's, and the caller's alone.
            for_each_run!(sums.columns.len(), 4 * lanes, |column, count| unsafe {
                let mut values = [Vector::zero(simd); 4];
                for index in 0..4 {
                    values[index] = row.integers(column + index * lanes);
                }
                saturator.packed_bytes(values).in_order::<4>().write_first(row.outputs.add(column), count);
            });
        }
    }
}

/// `output = saturate(sum + bias[column] + (residual << residual_shift))`, as the low `bits` extended to i32 by their sign.
pub struct ShiftToInts<'a> {
    pub output: MatrixMut<'a>,
    pub bias: Option<&'a [i16]>,
    pub bias_is_signed: bool,
    /// Dense, with the output's shape.
    pub residual: Option<&'a [i16]>,
    pub residual_shift: u32,
    pub saturation: Saturation,
    /// 8 or 16.
    pub bits: u32,
}

impl Epilogue for ShiftToInts<'_> {
    fn output(&self) -> Option<&MatrixMut<'_>> {
        Some(&self.output)
    }

    unsafe fn apply(&self, sums: &Sums) {
        // SAFETY: the caller's promise.
        with_simd!(|simd| unsafe { self.apply_with(simd, sums) })
    }
}

impl ShiftToInts<'_> {
    #[inline(always)]
    unsafe fn apply_with<S: Simd>(&self, simd: S, sums: &Sums) {
        let Self { residual_shift, saturation, bits, .. } = *self;
        let (saturator, lanes) = (Saturator::new(simd, saturation), Vector::<S, i32>::LANES);
        let lowest = if saturation.signed { -1 << (bits - 1) } else { 0 };
        let (lowest, highest) = (Vector::splat(simd, lowest), Vector::splat(simd, lowest + (1 << bits) - 1));
        let bias_mask = Vector::splat(simd, if self.bias_is_signed { -1 } else { 0xFFFF });
        let bias = self.bias.map(|bias| &bias[sums.columns.clone()]);
        // A longer shift leaves nothing of the residual in 32 bits.
        let residual = self.residual.filter(|_| residual_shift < 32);
        let width = self.output.matrix().layout().columns;
        for row in sums.rows_into::<S, i32>(simd, &self.output, DType::I32) {
            let residual = residual.map(|residual| &residual[row.number * width..][sums.columns.clone()]);
            macro_rules! finish {
                ($column:expr, $vectors:expr, $count:expr) => {
                    // SAFETY: each vector has `$count` outputs of the row, which are the caller's alone, and of the slices.
                    unsafe {
                        let mut values = [Vector::zero(simd); $vectors];
                        for index in 0..$vectors {
                            values[index] = row.integers($column + index * lanes);
                        }
                        if let Some(bias) = bias {
                            for index in 0..$vectors {
                                let bias = Vector::read_widened(simd, bias.as_ptr().add($column + index * lanes), $count);
                                values[index] = values[index] + (bias & bias_mask);
                            }
                        }
                        if let Some(residual) = residual {
                            for index in 0..$vectors {
                                let residual = residual.as_ptr().add($column + index * lanes);
                                values[index] = values[index] + (Vector::read_widened(simd, residual, $count) << residual_shift);
                            }
                        }
                        for index in 0..$vectors {
                            values[index] = saturator.shifted(values[index]).max(lowest).min(highest);
                        }
                        if !saturation.signed {
                            for index in 0..$vectors {
                                values[index] = values[index] << (32 - bits) >> (32 - bits);
                            }
                        }
                        for index in 0..$vectors {
                            values[index].write_first(row.outputs.add($column + index * lanes), $count);
                        }
                    }
                };
            }
            // Four vectors share the branches.
            let whole = sums.columns.len() & !(4 * lanes - 1);
            for run in 0..whole / (4 * lanes) {
                finish!(run * 4 * lanes, 4, lanes);
            }
            for_each_run!(sums.columns.len() - whole, lanes, |column, count| finish!(whole + column, 1, count));
        }
    }
}
