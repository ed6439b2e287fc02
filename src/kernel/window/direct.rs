//! Reduces windows straight from the input, clipped to it: for those that are long and few, or too large to stage.

use std::ops::Range;

use super::Sweep;
use super::emit::Finish;
use super::fold::{Cell, Element, Fold};
use super::tiles::Place;
use crate::isa::native::Baseline;
use crate::isa::{Lane, Simd, Vector, vector_bytes, with_simd};
use crate::shape::Axis;

/// Planes that are reduced together: the most 32-bit lanes in a vector.
pub const GROUP: usize = 16;

/// The same window in each of several planes.
pub struct Windows<'a, T> {
    pub sweep: &'a Sweep,
    pub input: &'a [T],
    pub planes: usize,
    /// Where each plane starts in the input, and its channel. Unused places repeat valid values.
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

/// The taps that fall on `cells`, of the window that begins at cell `start`.
#[inline]
fn taps_within(axis: &Axis, start: usize, cells: Range<usize>) -> Range<usize> {
    let taps_before = |cell: usize| match axis.dilation {
        1 => cell.saturating_sub(start).min(axis.kernel),
        _ => cell.saturating_sub(start).div_ceil(axis.dilation).min(axis.kernel),
    };
    taps_before(cells.start)..taps_before(cells.end)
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
    let (mut channel, mut results) = (first_plane % sweep.channels, [F::Output::default(); GROUP]);
    for (group, output) in output.chunks_mut(plane_len.saturating_mul(GROUP)).enumerate() {
        let first_plane = first_plane + group * GROUP;
        windows.planes = output.len() / plane_len;
        for plane in 0..windows.planes {
            (windows.starts[plane], windows.channels[plane]) = (sweep.input_start(first_plane + plane), channel);
            channel = sweep.channel_after(channel);
        }
        for row in 0..*output_height {
            windows.top = row * height.stride;
            windows.rows = taps_within(height, windows.top, height.occupied());
            for column in 0..*output_width {
                windows.left = column * width.stride;
                windows.columns = taps_within(width, windows.left, width.occupied());
                reduce_group(fold, &windows, &mut results);
                for plane in 0..windows.planes {
                    let output = &mut output[plane * plane_len + row * output_width + column];
                    let place = Place { plane: first_plane + plane, row, column };
                    *output = if E::KEEPS {
                        results[plane]
                    } else {
                        finish_one(sweep, finish, results[plane], place, *output)
                    };
                }
            }
        }
    }
}

#[inline(never)]
fn reduce_group<F: Fold>(fold: &F, windows: &Windows<Element<F>>, results: &mut [F::Output; GROUP]) {
    with_simd!(|simd| fold.reduce(simd, windows, results))
}

/// One lane gains nothing from a wide vector.
#[inline(always)]
fn finish_one<T: Lane>(sweep: &Sweep, finish: &impl Finish<T>, result: T, place: Place, old: T) -> T {
    // SAFETY: every CPU has the baseline.
    let simd = unsafe { Baseline::assume() };
    finish.apply(sweep, Vector::splat(simd, result), place, &[old]).lanes()[0]
}
