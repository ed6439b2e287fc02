//! The route for many small planes, and for heavy windows: each plane gets a lane.
//!
//! A band of rows from as many planes as a vector has lanes is transposed into a *stack*, which has one vector for each
//! cell. Every window is then folded with full, aligned vectors, whatever its shape, and the results are transposed back.

mod columns;
mod folds;
mod plan;
mod row;

use bytemuck::{Pod, cast_slice_mut};

pub use folds::Stackable;
pub use plan::{SETUP_CYCLES, Stack};

use super::finish::{Finish, finish_tile};
use super::fold::{Element, taps_within};
use super::staged::Tap;
use super::tiles::{Place, Tile};
use crate::isa::{Simd, Vector, with_simd};
use columns::{Planes, for_each_column};
use row::Row;

/// A task's scratch memory. Cells, weights and results are vectors.
struct Space<'a, A> {
    cells: &'a mut [A],
    weights: &'a mut [A],
    results: &'a mut [A],
    /// The two lists of taps, and where each kernel row starts in the first and then in the second.
    taps: &'a mut [Tap],
    row_starts: &'a mut [u32],
    /// The cell that each element of a band goes to.
    places: &'a mut [u32],
    spare: &'a mut [u8],
}

impl Stack<'_> {
    /// `output` is whole planes, and begins at element `start` of all the output.
    pub fn run<F: Stackable, E: Finish<F::Output>>(
        &self,
        fold: &F,
        finish: &E,
        input: &[Element<F>],
        start: usize,
        mut output: &mut [F::Output],
        mut scratch: &mut [u8],
    ) {
        let (sweep, scratch) = (self.sweep, &mut scratch);
        let [cells, weights, results, taps, row_starts, places, spare, unfinished] = self.parts();
        let space = &mut Space {
            cells: carve(scratch, cells),
            weights: carve(scratch, weights),
            results: carve(scratch, results),
            taps: carve(scratch, taps),
            row_starts: carve(scratch, row_starts),
            places: carve(scratch, places),
            spare: carve(scratch, spare),
        };
        let unfinished = carve(scratch, unfinished);
        self.list_taps(fold.order(), space.taps, space.row_starts);
        self.list_places(space.places);
        let (cells, padding) = (&mut *space.cells, fold.padding());
        with_simd!(|_simd| cells.fill(padding));

        let (height, columns) = (sweep.output_height, sweep.output_width);
        let plane_len = height * columns;
        let (mut plane, end) = (start / plane_len, (start + output.len()) / plane_len);
        while plane < end {
            let in_image = if fold.varies_by_channel() { sweep.channels - sweep.channel_of(plane) } else { usize::MAX };
            let planes = self.lanes.min(end - plane).min(in_image);
            for row in (0..height).step_by(self.rows) {
                let rows = self.rows.min(height - row);
                let tile = &Tile { first: Place { plane, row, column: 0 }, planes, rows, columns };
                let output = &mut output[row * columns..];
                if const { E::KEEPS } {
                    self.fold_tile(fold, tile, input, space, output, plane_len);
                } else {
                    self.fold_tile(fold, tile, input, space, unfinished, rows * columns);
                    finish_tile(sweep, finish, tile, unfinished, [rows * columns, columns], output);
                }
            }
            (plane, output) = (plane + planes, &mut output[planes * plane_len..]);
        }
    }

    /// The tile's planes are `pitch` apart in `output`.
    #[inline(never)]
    fn fold_tile<F: Stackable>(
        &self,
        fold: &F,
        tile: &Tile,
        input: &[Element<F>],
        space: &mut Space<F::Accumulator>,
        output: &mut [F::Output],
        pitch: usize,
    ) {
        with_simd!(|simd| {
            let first_row = self.stack(simd, fold, tile, input, space);
            self.fold_rows(simd, fold, tile, first_row, space);
            self.unstack(simd, fold, tile, space.results, output, pitch);
        })
    }

    /// Fills the cells and the weights, and gives the input row with which the cells begin.
    #[inline(always)]
    fn stack<S: Simd, F: Stackable>(
        &self,
        simd: S,
        fold: &F,
        tile: &Tile,
        input: &[Element<F>],
        space: &mut Space<F::Accumulator>,
    ) -> usize {
        let (sweep, lanes) = (self.sweep, Vector::<S, F::Accumulator>::LANES);
        let (height, width) = (&sweep.height, sweep.width.input);
        if tile.first.row == 0 {
            let (weights, taps) = (&mut *space.weights, height.kernel * sweep.width.kernel);
            fold.weights(
                simd,
                sweep.channel_of(tile.first.plane),
                taps,
                space.spare,
                #[inline(always)]
                |tap, weight| weight.store(&mut weights[tap * lanes..][..lanes]),
            );
        }
        let top = tile.first.row * height.stride;
        let bottom = top + (tile.rows - 1) * height.stride + (height.kernel - 1) * height.dilation + 1;
        let [first, end] = [top, bottom].map(|cell| cell.saturating_sub(height.pad_before).min(height.input));
        let (all, count) = (&input[sweep.input_start(tile.first.plane) + first * width..], (end - first) * width);
        let (cells, places) = (space.cells.as_mut_ptr(), space.places.as_ptr());
        Planes { all, pitch: height.input * width, count }.for_each_column(
            simd,
            space.spare,
            #[inline(always)]
            // SAFETY: the plan has a place for each element of a band and a block more, and each is among the cells.
            |index, elements| unsafe { fold.cells(elements).write(cells.byte_add(*places.add(index) as usize)) },
        );
        first
    }

    #[inline(always)]
    fn fold_rows<S: Simd, F: Stackable>(
        &self,
        simd: S,
        fold: &F,
        tile: &Tile,
        first_row: usize,
        space: &mut Space<F::Accumulator>,
    ) {
        let (height, lanes) = (&self.sweep.height, Vector::<S, F::Accumulator>::LANES);
        for row in 0..tile.rows {
            // Kernel rows that fall on padding are left out, so the stack holds only rows of the input.
            let top = (tile.first.row + row) * height.stride;
            let inside = taps_within(height, top, height.occupied());
            let list = |starts: &[u32]| &space.taps[starts[inside.start] as usize..starts[inside.end] as usize];
            let in_stack = top.wrapping_sub(height.pad_before + first_row);
            let row = Row {
                lists: [list(space.row_starts), list(&space.row_starts[height.kernel..])],
                walk: self.walk,
                phase_bytes: self.phase_pitch * S::BYTES,
                cells: space.cells.as_ptr().wrapping_add(in_stack.wrapping_mul(self.row_pitch * lanes)),
                weights: space.weights.as_ptr(),
                results: space.results[row * tile.columns * lanes..].as_mut_ptr(),
                columns: tile.columns,
            };
            // SAFETY: the listed taps fall on the band's rows. The plan has slack for a block after cells and results.
            unsafe {
                match self.block {
                    2 => row.fold::<S, F, 2>(simd, fold),
                    4 => row.fold::<S, F, 4>(simd, fold),
                    6 => row.fold::<S, F, 6>(simd, fold),
                    7 => row.fold::<S, F, 7>(simd, fold),
                    _ => row.fold::<S, F, 8>(simd, fold),
                }
            }
        }
    }

    #[inline(always)]
    fn unstack<S: Simd, F: Stackable>(
        &self,
        simd: S,
        fold: &F,
        tile: &Tile,
        results: &[F::Accumulator],
        output: &mut [F::Output],
        pitch: usize,
    ) {
        let (lanes, planes, count) = (Vector::<S, F::Accumulator>::LANES, tile.planes, tile.rows * tile.columns);
        let (channel, output) =
            (self.sweep.channel_of(tile.first.plane), output[..(planes - 1) * pitch + count].as_mut_ptr());
        for first in (0..count).step_by(lanes) {
            let (square, length) = (&results[first * lanes..][..lanes * lanes], lanes.min(count - first));
            // SAFETY: the square has just been sliced, and so has the output of the planes.
            unsafe {
                for_each_column(
                    simd,
                    square.as_ptr(),
                    lanes,
                    lanes,
                    #[inline(always)]
                    |plane, results| {
                        if plane < planes {
                            let outputs = fold.outputs(channel + plane, results);
                            outputs.write_first(output.add(plane * pitch + first), length);
                        }
                    },
                );
            }
        }
    }
}

fn carve<'a, T: Pod>(scratch: &mut &'a mut [u8], bytes: usize) -> &'a mut [T] {
    cast_slice_mut(scratch.split_off_mut(..bytes).expect("the scratch has every part"))
}
