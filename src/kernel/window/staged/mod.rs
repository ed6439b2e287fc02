//! The route for any window of modest size.
//!
//! A tile of the input is *staged* with its padding, and split by the phases of the stride. In that copy each tap lies at
//! one distance from every output, so a [`Fold`] runs over the rows of a plane as over one long line, with its lanes full
//! however narrow the map is. The few results that fall between rows are dropped when the others are *emitted*.

mod emit;
mod layout;
mod scatter;
mod stage;
mod taps;

use bytemuck::cast_slice_mut;

pub use layout::Layout;
pub use taps::{Tap, Taps};

use super::finish::Finish;
use super::fold::{Cell, Element, Fold};
use super::tiles::Tile;
use crate::isa::{Simd, Vector, with_simd};
use emit::emit;
use stage::stage;

/// `output` begins at element `start` of all the output.
pub fn run<F: Fold>(
    layout: &Layout,
    fold: &F,
    finish: &impl Finish<F::Output>,
    input: &[Element<F>],
    start: usize,
    output: &mut [F::Output],
    scratch: &mut [u8],
) {
    let [cell_bytes, result_bytes, tap_bytes, _] = layout.parts::<F>();
    let (cells, scratch) = scratch.split_at_mut(cell_bytes);
    let (results, scratch) = scratch.split_at_mut(result_bytes);
    let (taps, spare) = scratch.split_at_mut(tap_bytes);
    let (cells, results, spare) = (cast_slice_mut(cells), cast_slice_mut(results), cast_slice_mut(spare));
    let taps = taps::list(layout, fold.order(), cast_slice_mut(taps));

    let mut padded = false;
    layout.tiling.for_each(layout.sweep, start, output, |tile, output| {
        stage(layout, fold.source(), tile, input, cells, padded);
        fold_tile(layout, fold, tile, taps, spare, cells, results);
        emit(layout, finish, tile, results, output);
        padded = tile.columns == layout.sweep.output_width;
    });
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
    let (rows, length) =
        if layout.one_line { (1, (tile.rows - 1) * row_pitch + row_length) } else { (tile.rows, row_length) };
    let (cells, results, lanes) = (cells.as_ptr(), results.as_mut_ptr(), Vector::<S, F::Accumulator>::LANES);
    let mut channel = sweep.channel_of(tile.first.plane);
    for plane in 0..tile.planes {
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
