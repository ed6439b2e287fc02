//! Reduces windows straight from the input, clipped to it: for those that are long and few, or too large to stage.

use std::ops::Range;

use super::Sweep;
use super::finish::Finish;
use super::fold::{Cell, Element, Fold, taps_within};
use super::tiles::Place;
use crate::isa::{Lane, Simd, Vector, vector_bytes, with_simd};
use crate::kernel::transpose::block_lanes;
use crate::shape::Axis;

/// Planes that are reduced together: the most 32-bit lanes in a vector.
pub const GROUP: usize = 16;

/// The same window in each of several planes.
pub struct Windows<'a, T> {
    pub sweep: &'a Sweep,
    pub input: &'a [T],
    pub planes: usize,
    /// Where each plane starts in the input, and its channel. Unused places repeat the last.
    pub starts: [usize; GROUP],
    pub channels: [usize; GROUP],
    /// The first cell, in the extended map.
    pub top: usize,
    pub left: usize,
    /// The taps between the first element and the last.
    rows: Range<usize>,
    columns: Range<usize>,
}

/// Consecutive taps that fall on consecutive elements.
#[derive(Clone, Copy)]
pub struct Run {
    /// The first element, within its plane.
    pub element: usize,
    /// The first tap.
    pub row: usize,
    pub column: usize,
    pub length: usize,
}

impl<T> Windows<'_, T> {
    #[inline(always)]
    fn take_planes(&mut self, first: usize, planes: usize, with_channels: bool) {
        let sweep = *self.sweep;
        self.planes = planes;
        let mut start = 0;
        for plane in 0..GROUP {
            if plane < planes {
                start = sweep.input_start(first + plane);
            }
            self.starts[plane] = start;
        }
        if with_channels {
            let mut channel = sweep.channel_of(first);
            for plane in 0..GROUP {
                self.channels[plane] = channel;
                channel = if plane + 1 < planes { sweep.channel_after(channel) } else { channel };
            }
        }
    }

    /// Visits the elements in order, in runs of one if `singly`.
    #[inline(always)]
    pub fn for_each_run(&self, singly: bool, mut visit: impl FnMut(Run)) {
        let (height, width) = (&self.sweep.height, &self.sweep.width);
        let columns = if is_dense(width) && !singly { self.columns.len() } else { 1 };
        let whole_rows = is_dense(height) && columns == width.input && columns == width.kernel;
        let rows = if whole_rows && is_dense(width) && !singly { self.rows.len() } else { 1 };
        let mut row = self.rows.start;
        while row < self.rows.end {
            if let Some(y) = height.element_at(self.top + row * height.dilation) {
                let mut column = self.columns.start;
                while column < self.columns.end {
                    if let Some(x) = width.element_at(self.left + column * width.dilation) {
                        visit(Run { element: y * width.input + x, row, column, length: rows * columns });
                    }
                    column += columns;
                }
            }
            row += rows;
        }
    }

    pub fn has_inserted_cell(&self) -> bool {
        let axes = [(&self.sweep.height, self.top), (&self.sweep.width, self.left)];
        let [rows, columns] = axes.map(|(axis, start)| taps_within(axis, start, axis.unpadded()));
        let misses = |(axis, start): (&Axis, usize), mut taps: Range<usize>| {
            taps.any(|tap| axis.element_at(start + tap * axis.dilation).is_none())
        };
        !rows.is_empty() && !columns.is_empty() && (misses(axes[0], rows) || misses(axes[1], columns))
    }
}

#[inline(always)]
fn is_dense(axis: &Axis) -> bool {
    axis.dilation == 1 && axis.insert == 0
}

/// The estimated cost of a plane.
#[inline]
pub fn cycles<F: Fold>(sweep: &Sweep) -> usize {
    let (height, width) = (&sweep.height, &sweep.width);
    let [rows, columns] = [height, width].map(|axis| axis.kernel.min(axis.occupied().len()));
    let (runs, length) = match is_dense(width) {
        true if is_dense(height) && width.kernel == width.input => (1, rows.saturating_mul(columns)),
        true => (rows, columns),
        false => (rows.saturating_mul(columns), 1),
    };
    let vectors = (length >> (vector_bytes() / size_of::<Cell<F>>()).ilog2()) + 1;
    let [each_window, each_vector] = F::DIRECT_CYCLES;
    let window = runs.saturating_mul(2 + vectors * each_vector).saturating_add(each_window);
    window.saturating_mul(sweep.output_height * sweep.output_width)
}

/// `output` is whole planes, from `first_plane`.
pub fn reduce<F: Fold, E: Finish<F::Output>>(
    sweep: &Sweep,
    fold: &F,
    finish: &E,
    input: &[Element<F>],
    first_plane: usize,
    output: &mut [F::Output],
) {
    let Sweep { height, width, output_height, output_width, .. } = sweep;
    let plane_len = output_height * output_width;
    let (starts, channels) = ([0; GROUP], [0; GROUP]);
    let mut windows = Windows { sweep, input, planes: 0, starts, channels, top: 0, left: 0, rows: 0..0, columns: 0..0 };
    let (planes, mut results) = (output.len() / plane_len, [F::Output::default(); GROUP]);
    for done in (0..planes).step_by(GROUP) {
        let (first_plane, output) = (first_plane + done, &mut output[done * plane_len..]);
        windows.take_planes(first_plane, GROUP.min(planes - done), fold.varies_by_channel());
        for row in 0..*output_height {
            windows.top = row * height.stride;
            windows.rows = taps_within(height, windows.top, height.occupied());
            for column in 0..*output_width {
                windows.left = column * width.stride;
                windows.columns = taps_within(width, windows.left, width.occupied());
                reduce_group(fold, &windows, &mut results);
                if E::KEEPS && plane_len == 1 && windows.planes == GROUP {
                    output[..GROUP].copy_from_slice(&results);
                    continue;
                }
                for plane in 0..windows.planes {
                    let output = &mut output[plane * plane_len + row * output_width + column];
                    *output = finish.apply_to_one(
                        sweep,
                        results[plane],
                        Place { plane: first_plane + plane, row, column },
                        *output,
                    );
                }
            }
        }
    }
}

#[inline(never)]
fn reduce_group<F: Fold>(fold: &F, windows: &Windows<Element<F>>, results: &mut [F::Output; GROUP]) {
    with_simd!(|simd| fold.reduce(simd, windows, results))
}

/// Combines the lanes of each vector into one. Halving two vectors at a time keeps all lanes at work.
#[inline(always)]
pub fn combine_each<S: Simd, T: Lane>(
    vectors: &[Vector<S, T>; GROUP],
    combine: impl Fn(Vector<S, T>, Vector<S, T>) -> Vector<S, T>,
) -> [T; GROUP] {
    let (side, mut combined) = (block_lanes::<T>(), [T::default(); GROUP]);
    for first in (0..GROUP).step_by(side) {
        let mut halves = *vectors;
        for round in 1..side.ilog2() + 1 {
            for index in first..first + (side >> round) {
                let (a, b) = (halves[index], halves[index + (side >> round)]);
                halves[index] = combine(a.zip_low(b), a.zip_high(b));
            }
        }
        let mut all = halves[first];
        for _ in 0..(S::BYTES / 16).ilog2() {
            let [low, high] = all.zip_blocks(all);
            all = combine(low, high);
        }
        combined[first..first + side].copy_from_slice(&all.lanes()[..side]);
    }
    combined
}
