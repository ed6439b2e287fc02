//! Pooling of channels-last tensors. A pixel's channels fill the lanes, so windows are read straight from the input.

use std::ops::Range;

use super::Rescaled;
use crate::error::Result;
use crate::isa::{Lane, Simd, Vector, vector_bytes, with_simd};
use crate::kernel::window::{Centred, Narrow, Source, Sweep};
use crate::shape::Axis;
use crate::threads::Threads;

/// Roughly what one core reads from its own caches. Another core would first have to fetch it from there.
const BYTES_PER_NANO: usize = 128;
/// Windows, or vectors of channels, that are folded side by side.
const ABREAST: usize = 4;
/// So many bytes, less their zero point, sum to 16 bits.
const PIXELS_IN_A_WORD: usize = 128;
/// A longer running sum would lose the low bits of what is added to it.
pub const MOST_SUMMED_FLOATS: usize = 1024;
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

/// Sums each channel over the pixels of each image, and narrows the sums. All channels share their terms.
pub fn average_bytes(
    threads: Threads,
    [pixels, channels]: [usize; 2],
    source: Centred,
    narrow: Rescaled,
    input: &[u8],
    output: &mut [u8],
) -> Result {
    for_each_share(threads, pixels, channels, input, output, |image, share, output| {
        with_simd!(|simd| {
            let ((start, terms), width) = (narrow.channel(simd, 0), Vector::splat(simd, 0u8).lanes().len());
            for (first, output) in share.step_by(width).zip(output.chunks_mut(width)) {
                let mut sums = [Vector::splat(simd, start); 4];
                for pixels in image.chunks(channels.saturating_mul(PIXELS_IN_A_WORD)) {
                    let (mut low, mut high) = (Vector::zero(simd), Vector::zero(simd));
                    for pixel in pixels.chunks_exact(channels) {
                        let bytes = Vector::load(simd, &pixel[first..]);
                        (low, high) = (low + source.cells(bytes), high + source.cells(bytes.upper_half()));
                    }
                    let words = [low, low.upper_half(), high, high.upper_half()];
                    for part in 0..4 {
                        sums[part] = sums[part] + words[part].widen::<i32>();
                    }
                }
                Rescaled::packed_bytes(terms, sums).in_order::<4>().cast::<u8>().store(output);
            }
        })
    })
}

/// Averages each channel over the pixels of each image, which are summed in order.
pub fn average_floats(threads: Threads, [pixels, channels]: [usize; 2], input: &[f32], output: &mut [f32]) -> Result {
    for_each_share(threads, pixels, channels, input, output, |image, share, output| {
        with_simd!(|simd| {
            let divisor = Vector::splat(simd, pixels as f32);
            let lanes = divisor.lanes().len();
            for (first, output) in share.step_by(ABREAST * lanes).zip(output.chunks_mut(ABREAST * lanes)) {
                let totals = sum_in_blocks(simd, image, channels, first);
                for (part, output) in output.chunks_mut(lanes).enumerate() {
                    (totals[part] / divisor).store(output);
                }
            }
        })
    })
}

/// The mean of each plane, for planes that are too large for one running sum.
pub fn average_planes(threads: Threads, pixels: usize, input: &[f32], output: &mut [f32]) -> Result {
    for_each_share(threads, pixels, 1, input, output, |plane, _, output| {
        with_simd!(|simd| {
            let sums = sum_in_blocks(simd, plane, ABREAST * vector_bytes() / 4, 0);
            output[0] = ((sums[0] + sums[1]) + (sums[2] + sums[3])).lanes().iter().sum::<f32>() / pixels as f32;
        })
    })
}

/// Sums some vectors of columns, from `first`, over rows of `width`. The last row may be short.
#[inline(always)]
fn sum_in_blocks<S: Simd>(simd: S, rows: &[f32], width: usize, first: usize) -> [Vector<S, f32>; ABREAST] {
    let (mut totals, lanes) = ([Vector::zero(simd); ABREAST], Vector::<S, f32>::LANES);
    for block in rows.chunks(width.saturating_mul(MOST_SUMMED_FLOATS)) {
        let mut sums = [Vector::zero(simd); ABREAST];
        for row in block.chunks(width) {
            for part in 0..ABREAST {
                sums[part] = sums[part] + Vector::load(simd, row.get(first + part * lanes..).unwrap_or_default());
            }
        }
        for part in 0..ABREAST {
            totals[part] = totals[part] + sums[part];
        }
    }
    totals
}

/// Calls `task(image, channels, their outputs)` so as to cover every channel of every image.
fn for_each_share<T: Lane>(
    threads: Threads,
    pixels: usize,
    channels: usize,
    input: &[T],
    output: &mut [T],
    task: impl Fn(&[T], Range<usize>, &mut [T]) + Sync,
) -> Result {
    let workers = threads.workers_for((size_of_val(input) / BYTES_PER_NANO) as u64);
    let chunk = output.len().div_ceil(workers).next_multiple_of(64);
    threads.for_each_chunk(workers, output, chunk, 0, |index, mut output, _| {
        let (mut image, mut first) = (index * chunk / channels, index * chunk % channels);
        while !output.is_empty() {
            let (part, rest) = output.split_at_mut(output.len().min(channels - first));
            task(&input[image * pixels * channels..][..pixels * channels], first..first + part.len(), part);
            (image, first, output) = (image + 1, 0, rest);
        }
    })
}
