//! Hands the sums of an NCHW convolution to a prepared layer's epilogue.

use super::{Epilogue, Sums, for_each_run};
use crate::dtype::DType;
use crate::isa::{Lane, Simd, Vector, with_simd};
use crate::kernel::layer::{AlongRows, Place, Sink};
use crate::view::Layout;

/// Rows are channels, and consecutive products cycle through the groups.
pub struct IntoSink<'a> {
    sink: &'a Sink<'a>,
    output: Layout,
    groups: usize,
    floats: bool,
}

impl<'a> IntoSink<'a> {
    /// # Panics
    /// If the sink does not cover an output of this layout, with elements as large as `dtype`'s.
    pub fn new(sink: &'a Sink<'a>, output: Layout, groups: usize, dtype: DType) -> Self {
        assert!(output.extent().is_some_and(|extent| sink.covers(groups * output.rows, extent * dtype.size())));
        Self { sink, output, groups, floats: dtype == DType::F32 }
    }

    #[inline(always)]
    unsafe fn apply_with<S: Simd, T: Lane, const WIDTH: usize>(&self, simd: S, sums: &Sums) {
        let (sink, lanes, stride) = (*self.sink, Vector::<S, T>::LANES, self.output.stride);
        let corner = self.output.corner(sums.product, &sums.rows, &sums.columns);
        let first_channel = sums.product % self.groups * self.output.rows;
        for (index, row) in sums.rows::<S, T>(simd).enumerate() {
            let channel = AlongRows(first_channel + row.number);
            // SAFETY: `new` checked the channels and the outputs, which are the caller's alone; `rows` checked the slack.
            for_each_run!(sums.columns.len(), WIDTH * lanes, |column, columns| unsafe {
                let mut values = sink.starts::<S, T, WIDTH>(simd, channel);
                for vector in 0..WIDTH {
                    values[vector] = match T::ID == f32::ID {
                        true => row.floats(column + vector * lanes).cast(),
                        false => values[vector] + row.integers(column + vector * lanes).cast(),
                    };
                }
                sink.finish(
                    [values],
                    channel,
                    Place { offset: corner + index * stride + column, stride, rows: 1, columns },
                );
            });
        }
    }
}

impl Epilogue for IntoSink<'_> {
    unsafe fn apply(&self, sums: &Sums) {
        // SAFETY: the caller's promise.
        unsafe {
            match self.floats {
                true => with_simd!(|simd| self.apply_with::<_, f32, 1>(simd, sums)),
                false => with_simd!(|simd| self.apply_with::<_, i32, 4>(simd, sums)),
            }
        }
    }
}
