//! Max pooling of channels-last tensors. A pixel's channels fill the lanes, so windows are read straight from the input.

use crate::error::Result;
use crate::isa::{Lane, Simd, Vector, with_simd};
use crate::kernel::window::{Source, Sweep};
use crate::shape::Axis;
use crate::threads::Threads;

/// Roughly what one core reads from its own caches. Another core would first have to fetch it from there.
pub(super) const BYTES_PER_NANO: usize = 128;
/// Windows that are folded side by side.
const ABREAST: usize = 4;
const TASKS_PER_WORKER: usize = 4;

/// The largest element of each window, as [`Largest`](crate::kernel::window::Largest) finds it in a plane.
pub fn largest_of_pixels<T: Lane>(
    threads: Threads,
    sweep: &Sweep,
    source: impl Source<Element = T, Cell = T>,
    input: &[T],
    output: &mut [T],
) -> Result {
    let Sweep { height, width, output_height, output_width, channels, .. } = *sweep;
    let (line, input_line) = (output_width * channels, width.input * channels);
    let taps = height.kernel.min(height.input) * width.kernel.min(width.input);
    let workers = threads.workers_for((size_of_val(output).saturating_mul(taps + 2) / (2 * BYTES_PER_NANO)) as u64);
    let lines = (output.len() / line).div_ceil(if workers == 1 { 1 } else { workers * TASKS_PER_WORKER });
    threads.for_each_chunk(workers, output, lines * line, 0, |task, output, _| {
        with_simd!(|simd| {
            for (index, output) in (task * lines..).zip(output.chunks_exact_mut(line)) {
                let image = &input[index / output_height * height.input * input_line..][..height.input * input_line];
                let (row, rows) = elements_under(&height, index % output_height);
                let mut column = 0;
                while column < output_width {
                    let (first, columns) = elements_under(&width, column);
                    let windows = Windows {
                        input: &image[row * input_line + first * channels..],
                        rows: (rows, height.dilation.wrapping_mul(input_line)),
                        columns: (columns, width.dilation.wrapping_mul(channels)),
                        advance: width.stride.wrapping_mul(channels),
                    };
                    let last = column + ABREAST - 1;
                    let output = &mut output[column * channels..];
                    if last < output_width && columns == width.kernel && elements_under(&width, last).1 == columns {
                        windows.largest::<_, ABREAST>(simd, source, channels, output);
                        column += ABREAST;
                    } else {
                        windows.largest::<_, 1>(simd, source, channels, output);
                        column += 1;
                    }
                }
            }
        })
    })
}

/// The first input element under an output's window, and how many of its taps are on the input.
#[inline(always)]
fn elements_under(axis: &Axis, output: usize) -> (usize, usize) {
    let start = output * axis.stride;
    let taps_before = |cell: usize| match cell.saturating_sub(start) {
        cells if axis.dilation == 1 => cells.min(axis.kernel),
        cells => cells.div_ceil(axis.dilation).min(axis.kernel),
    };
    let taps = taps_before(axis.pad_before)..taps_before(axis.pad_before + axis.input);
    if taps.is_empty() { (0, 0) } else { (start + taps.start * axis.dilation - axis.pad_before, taps.len()) }
}

/// Windows of one size that follow each other along a row. Distances are in elements.
struct Windows<'a, T> {
    /// From the first tap of the first.
    input: &'a [T],
    /// The taps along each axis, and the distance between them.
    rows: (usize, usize),
    columns: (usize, usize),
    advance: usize,
}

impl<T: Lane> Windows<'_, T> {
    #[inline(always)]
    fn largest<S: Simd, const COUNT: usize>(
        &self,
        simd: S,
        source: impl Source<Element = T, Cell = T>,
        channels: usize,
        output: &mut [T],
    ) {
        let Self { input, rows, columns, advance } = *self;
        if rows.0 > 0 && columns.0 > 0 {
            assert!(
                (rows.0 - 1) * rows.1 + (columns.0 - 1) * columns.1 + (COUNT - 1) * advance + channels <= input.len()
            );
        }
        let output = output[..COUNT * channels].as_mut_ptr();
        for_each_vectors(
            channels,
            Vector::<S, T>::LANES,
            #[inline(always)]
            |channel, count| {
                let mut largest = [Vector::splat(simd, source.padding()); COUNT];
                for row in 0..rows.0 {
                    for column in 0..columns.0 {
                        for window in 0..COUNT {
                            let at = row * rows.1 + column * columns.1 + window * advance + channel;
                            // SAFETY: the last of these was checked above.
                            let elements = unsafe { Vector::read_first(simd, input.as_ptr().add(at), count) };
                            largest[window] = source.cells(elements).max(largest[window]);
                        }
                    }
                }
                for window in 0..COUNT {
                    // SAFETY: the output was sliced above.
                    unsafe {
                        source.cells(largest[window]).write_first(output.add(window * channels + channel), count)
                    };
                }
            },
        );
    }
}

/// Calls `body(first, count)` for each run of `width` channels, with a count that is a constant in all but the last.
#[inline(always)]
fn for_each_vectors(channels: usize, width: usize, mut body: impl FnMut(usize, usize)) {
    let mut first = 0;
    while first + width <= channels {
        body(first, width);
        first += width;
    }
    if first < channels {
        body(first, (channels - first).min(width - 1));
    }
}
