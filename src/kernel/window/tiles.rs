//! Takes one task's share of the output through staging, folding and emitting, a tile at a time.

use bytemuck::cast_slice_mut;

use super::emit::{Finish, emit};
use super::fold::{Cell, Element, Fold};
use super::layout::{Layout, Line};
use super::stage::stage;
use super::taps::{self, Taps};
use crate::isa::{Simd, Vector, with_simd};

/// Where an output is.
#[derive(Clone, Copy)]
pub struct Place {
    pub plane: usize,
    pub row: usize,
    pub column: usize,
}

#[derive(Clone, Copy)]
pub struct Tile {
    pub first: Place,
    pub planes: usize,
    pub rows: usize,
    pub columns: usize,
}

/// `output` is whole rows, or whole planes unless the layout is banded, from element `start` of all the output.
pub fn run<F: Fold>(
    layout: &Layout,
    fold: &F,
    finish: &impl Finish<F::Output>,
    input: &[Element<F>],
    start: usize,
    mut output: &mut [F::Output],
    scratch: &mut [u8],
) {
    let (height, width) = (layout.sweep.output_height, layout.sweep.output_width);
    let [cell_bytes, result_bytes, tap_bytes, _] = layout.parts::<F>();
    let (cells, scratch) = scratch.split_at_mut(cell_bytes);
    let (results, scratch) = scratch.split_at_mut(result_bytes);
    let (taps, spare) = scratch.split_at_mut(tap_bytes);
    let (cells, results, spare) = (cast_slice_mut(cells), cast_slice_mut(results), cast_slice_mut(spare));
    let taps = taps::list(layout, fold.order(), cast_slice_mut(taps));

    let (mut plane, mut row) = if start == 0 { (0, 0) } else { (start / width / height, start / width % height) };
    let mut padded = false;
    while !output.is_empty() {
        let (mut planes, mut rows) = (layout.planes, layout.rows.min(height - row));
        if planes * rows * width > output.len() {
            let left = output.len() / width;
            (planes, rows) = if layout.banded { (1, left) } else { (left / height, rows) };
        }
        let mut column = 0;
        while column < width {
            let columns = layout.columns.min(width - column);
            let tile = &Tile { first: Place { plane, row, column }, planes, rows, columns };
            stage(layout, fold.source(), tile, input, cells, padded);
            fold_tile(layout, fold, tile, taps, spare, cells, results);
            emit(layout, finish, tile, results, &mut output[column..]);
            padded = columns == width;
            column += columns;
        }
        output = &mut output[planes * rows * width..];
        (plane, row) = if row + rows == height { (plane + planes, 0) } else { (plane, row + rows) };
    }
}

#[inline(never)]
fn fold_tile<F: Fold>(
    layout: &Layout,
    fold: &F,
    tile: &Tile,
    taps: Taps,
    spare: &mut [u32],
    cells: &[Cell<F>],
    results: &mut [F::Output],
) {
    with_simd!(|simd| fold_lines(simd, layout, fold, tile, taps, spare, (cells, results)))
}

/// Each result lies at the same index as the first cell of its window.
#[inline(always)]
fn fold_lines<S: Simd, F: Fold>(
    simd: S,
    layout: &Layout,
    fold: &F,
    tile: &Tile,
    taps: Taps,
    spare: &mut [u32],
    (cells, results): (&[Cell<F>], &mut [F::Output]),
) {
    let Layout { row_pitch, plane_pitch, sweep, .. } = *layout;
    let row_length = (tile.columns - 1) * layout.step + 1;
    let plane_length = (tile.rows - 1) * row_pitch + row_length;
    let (planes, rows, length) = match layout.line {
        Line::Row => (tile.planes, tile.rows, row_length),
        Line::Plane => (tile.planes, 1, plane_length),
        Line::Tile => (1, 1, (tile.planes - 1) * plane_pitch + plane_length),
    };
    let (cells, results, lanes) = (cells.as_ptr(), results.as_mut_ptr(), Vector::<S, F::Accumulator>::LANES);
    let mut channel =
        if tile.first.plane < sweep.channels { tile.first.plane } else { tile.first.plane % sweep.channels };
    for plane in 0..planes {
        let state = fold.begin(simd, channel, taps, spare);
        channel = sweep.channel_after(channel);
        for row in 0..rows {
            let mut at = plane * plane_pitch + row * row_pitch;
            let end = at + length;
            // SAFETY: the line's windows are staged, and it runs over by less than four vectors, which the layout's
            // slack allows for. What it writes over is the start of a later line.
            unsafe {
                while at + 4 * lanes < end {
                    fold.block::<S, 8>(simd, state, taps, cells.add(at), results.add(at));
                    at += 8 * lanes;
                }
                if at < end {
                    fold.block::<S, 4>(simd, state, taps, cells.add(at), results.add(at));
                }
            }
        }
    }
}
