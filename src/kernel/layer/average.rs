//! Global averages: column sums over rows that are pixels. Where a pixel has few channels, several make one row.

use std::ops::Range;

use super::Rescaled;
use super::pool::BYTES_PER_NANO;
use crate::error::Result;
use crate::isa::{Lane, Simd, Vector, with_simd};
use crate::kernel::window::{Centred, Narrow, Source};
use crate::threads::Threads;

/// Vectors of sums that are kept side by side.
const ABREAST: usize = 4;
/// So many bytes, less their zero point, sum to 16 bits.
const ROWS_IN_A_WORD: usize = 128;
/// A longer running sum would lose the low bits of what is added to it.
pub const MOST_SUMMED_FLOATS: usize = 1024;

type Sums<S, T> = [Vector<S, T>; ABREAST];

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
            let ((start, terms), span) = (narrow.channel(simd, 0), span(simd));
            let width = row_width(span, channels);
            let (rows, rest) = image.split_at(image.len() / width * width);
            for (first, output) in share.step_by(span).zip(output.chunks_mut(span)) {
                let mut sums = sum_bytes(simd, source, rest, channels, first);
                let more = match width > channels {
                    true => fold_pixels(sum_bytes(simd, source, rows, width, 0), width, channels, first),
                    false => sum_bytes(simd, source, rows, width, first),
                };
                for part in 0..ABREAST {
                    sums[part] = sums[part] + more[part] + Vector::splat(simd, start);
                }
                Rescaled::packed_bytes(terms, sums).in_order::<4>().cast::<u8>().store(output);
            }
        })
    })
}

/// Averages each channel over the pixels of each image.
pub fn average_floats(threads: Threads, [pixels, channels]: [usize; 2], input: &[f32], output: &mut [f32]) -> Result {
    for_each_share(threads, pixels, channels, input, output, |image, share, output| {
        with_simd!(|simd| {
            let (divisor, span) = (Vector::splat(simd, pixels as f32), span(simd));
            let width = row_width(span, channels);
            for (first, output) in share.step_by(span).zip(output.chunks_mut(span)) {
                let mut sums = sum_floats(simd, image, width, if width > channels { 0 } else { first });
                if width > channels {
                    sums = fold_pixels(sums, width, channels, first);
                }
                for (part, output) in output.chunks_mut(span / ABREAST).enumerate() {
                    (sums[part] / divisor).store(output);
                }
            }
        })
    })
}

/// The columns that are summed at a time.
#[inline(always)]
fn span<S: Simd>(_: S) -> usize {
    ABREAST * Vector::<S, f32>::LANES
}

#[inline(always)]
fn row_width(span: usize, channels: usize) -> usize {
    if 2 * channels <= span { span / channels * channels } else { channels }
}

/// Adds up the pixels of a row of sums, for the channels from `first`.
#[inline(always)]
fn fold_pixels<S: Simd, T: Lane>(sums: Sums<S, T>, width: usize, channels: usize, first: usize) -> Sums<S, T> {
    let (simd, lanes) = (sums[0].simd(), Vector::<S, T>::LANES);
    // The widest span, and as much again to read past it.
    let mut row = [T::default(); 128];
    for part in 0..ABREAST {
        sums[part].store(&mut row[part * lanes..]);
    }
    let mut totals = [Vector::zero(simd); ABREAST];
    for start in (first..width).step_by(channels) {
        for part in 0..ABREAST / 2 {
            totals[part] = totals[part] + Vector::load(simd, &row[start + part * lanes..]);
        }
    }
    totals
}

/// Calls `add` with a span from `first` of each row. It may run into the next row, and is cut short by the end of the last.
#[inline(always)]
fn for_each_span<T>(rows: &[T], width: usize, first: usize, span: usize, mut add: impl FnMut(&[T])) {
    let mut rest = rows.get(first..).unwrap_or_default();
    while let Some(whole) = rest.get(..span) {
        add(whole);
        rest = rest.get(width..).unwrap_or_default();
    }
    while !rest.is_empty() {
        add(rest);
        rest = rest.get(width..).unwrap_or_default();
    }
}

#[inline(always)]
fn sum_bytes<S: Simd>(simd: S, source: Centred, rows: &[u8], width: usize, first: usize) -> Sums<S, i32> {
    let mut sums = [Vector::zero(simd); ABREAST];
    for block in rows.chunks(width.saturating_mul(ROWS_IN_A_WORD)) {
        let (mut low, mut high) = (Vector::zero(simd), Vector::zero(simd));
        for_each_span(
            block,
            width,
            first,
            span(simd),
            #[inline(always)]
            |bytes| {
                let bytes = Vector::load(simd, bytes);
                (low, high) = (low + source.cells(bytes), high + source.cells(bytes.upper_half()));
            },
        );
        let words = [low, low.upper_half(), high, high.upper_half()];
        for part in 0..ABREAST {
            sums[part] = sums[part] + words[part].widen::<i32>();
        }
    }
    sums
}

/// The last row may be short.
#[inline(always)]
fn sum_floats<S: Simd>(simd: S, rows: &[f32], width: usize, first: usize) -> Sums<S, f32> {
    let (mut totals, lanes) = ([Vector::zero(simd); ABREAST], Vector::<S, f32>::LANES);
    for block in rows.chunks(width.saturating_mul(MOST_SUMMED_FLOATS)) {
        let mut sums = [Vector::zero(simd); ABREAST];
        for_each_span(
            block,
            width,
            first,
            span(simd),
            #[inline(always)]
            |floats| {
                for part in 0..ABREAST {
                    sums[part] = sums[part] + Vector::load(simd, floats.get(part * lanes..).unwrap_or_default());
                }
            },
        );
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
