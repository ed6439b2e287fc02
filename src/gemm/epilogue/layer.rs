//! Hands the sums of a convolution to a prepared layer's epilogue.

use super::{Epilogue, Sums, for_each_run};
use crate::dtype::DType;
use crate::isa::{Lane, Simd, Vector, with_simd};
use crate::kernel::layer::{AlongColumns, AlongRows, Channels, Place, Sink};
use crate::view::{Batch, Layout};

pub struct IntoSink<'a> {
    sink: &'a Sink<'a>,
    output: Layout,
    groups: usize,
    floats: bool,
    channels_last: bool,
}

impl<'a> IntoSink<'a> {
    /// Rows are channels, and consecutive products cycle through the groups.
    ///
    /// # Panics
    /// If the sink does not cover an output of this layout, with elements as large as `dtype`'s.
    pub fn new(sink: &'a Sink<'a>, output: Layout, groups: usize, dtype: DType) -> Self {
        assert!(output.extent().is_some_and(|extent| sink.covers(groups * output.rows, extent * dtype.size())));
        Self { sink, output, groups, floats: dtype == DType::F32, channels_last: false }
    }

    /// Each image is a product, whose rows are pixels. It panics like [`Self::new`].
    pub fn channels_last(sink: &'a Sink<'a>, images: usize, pixels: usize, channels: usize, dtype: DType) -> Self {
        let batch = Batch([(1, 0), (1, 0), (images, pixels * channels)]);
        let output = Layout { batch, ..Layout::dense(pixels, channels) };
        assert!(output.extent().is_some_and(|extent| sink.covers(channels, extent * dtype.size())));
        Self { sink, output, groups: 1, floats: dtype == DType::F32, channels_last: true }
    }

    #[inline(always)]
    unsafe fn apply_with<S: Simd, T: Lane, const WIDTH: usize>(&self, simd: S, sums: &Sums) {
        let first_channel = sums.product % self.groups * self.output.rows;
        // SAFETY: the caller's promise.
        unsafe {
            match self.channels_last {
                true => self.finish::<S, T, _, WIDTH>(simd, sums, |_, column| AlongColumns(column)),
                false => self.finish::<S, T, _, WIDTH>(simd, sums, |row, _| AlongRows(first_channel + row)),
            }
        }
    }

    #[inline(always)]
    unsafe fn finish<S: Simd, T: Lane, C: Channels, const WIDTH: usize>(
        &self,
        simd: S,
        sums: &Sums,
        channels_at: impl Fn(usize, usize) -> C,
    ) {
        let (sink, lanes, stride) = (*self.sink, Vector::<S, T>::LANES, self.output.stride);
        let corner = self.output.corner(sums.product, &sums.rows, &sums.columns);
        for (index, row) in sums.rows::<S, T>(simd).enumerate() {
            // SAFETY: `new` checked the channels and the outputs, which are the caller's alone; `rows` checked the slack.
            for_each_run!(sums.columns.len(), WIDTH * lanes, |column, columns| unsafe {
                let channel = channels_at(row.number, sums.columns.start + column);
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
