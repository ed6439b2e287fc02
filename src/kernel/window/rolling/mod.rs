//! The route for the small square windows that most networks use: it reads the input in place and keeps all else in
//! registers.
//!
//! A *strip* is one vector of outputs wide. Going down it, each input row is read once and goes into every window that it
//! belongs to; those that are still open roll along in registers. Masks put padding in the lanes outside the row.

mod byte_sum;
mod float_sum;
mod largest;
mod spread;
mod strip;
mod winner;

use bytemuck::cast_slice_mut;

pub use byte_sum::byte_sum_roller;
pub use float_sum::float_sum_roller;
pub use largest::largest_roller;
pub use winner::winner_roller;

use super::Sweep;
use super::finish::{Finish, finish_tile};
use super::fold::{Element, Fold};
use super::tiles::{Place, Tile, Tiling, even_bands};
use crate::isa::{Level, level, vector_bytes};
use crate::shape::Axis;

/// Every strip passes over a tile's input, while the next tile's is prefetched.
const TILE_BYTES: usize = 8 << 10;
const MOST_ROW_BYTES: usize = 16 << 10;
/// A band rereads the rows that it shares with the next, so it has this many times as many.
const BAND_OVER_HALO: usize = 12;
/// How far the loads of a strip reach outside a row, at either end.
const REACH_BYTES: usize = 3 * 64;
/// The most that a strip writes of one row.
const STRIP_BYTES: usize = 64;
/// A tile at an end of the input or the output is copied, and this much is quicker to copy than to split off.
const COPY_BYTES: usize = 4 << 10;

/// A tile, and the memory that it is in.
pub struct Job<'a, F: Fold> {
    sweep: &'a Sweep,
    tile: &'a Tile,
    /// Where the whole input would start. The tile's rows are readable there, with [`REACH_BYTES`] on either side.
    input: *const Element<F>,
    /// The tile's outputs. If a strip is wider than the map, more follow for its last row to run over.
    output: &'a mut [F::Output],
}

pub type Roller<F> = fn(&F, &mut Job<F>);

pub struct Rolling<'a, F: Fold> {
    sweep: &'a Sweep,
    roller: Roller<F>,
    pub tiling: Tiling,
    /// The estimated cost of a plane.
    pub cycles: usize,
    copy_bytes: usize,
}

impl<'a, F: Fold> Rolling<'a, F> {
    /// Fails unless the fold has a roller for this window.
    #[inline(always)]
    pub fn new(sweep: &'a Sweep, fold: &F, planes: usize) -> Option<Self> {
        let Sweep { ref height, ref width, output_height, output_width, .. } = *sweep;
        let (kernel, stride, row_bytes) = (width.kernel, width.stride, width.input * size_of::<Element<F>>());
        let plain = (height.kernel, height.stride, height.dilation, width.dilation) == (kernel, stride, 1, 1);
        let all_meet_input = |axis: &Axis, outputs: usize| {
            axis.pad_before < kernel && axis.input > 0 && (outputs - 1) * stride < axis.occupied().end
        };
        let meets_input = all_meet_input(height, output_height) && all_meet_input(width, output_width);
        let suits = plain && meets_input && !sweep.inserts() && output_width >= 3 && row_bytes <= MOST_ROW_BYTES;
        if !suits || level() == Level::Portable {
            return None;
        }
        let roller = match (kernel, stride) {
            (2, 2) => fold.roller::<2, 2>(sweep),
            (3, 1) => fold.roller::<3, 1>(sweep),
            (3, 2) => fold.roller::<3, 2>(sweep),
            (5, 1) => fold.roller::<5, 1>(sweep),
            (5, 2) => fold.roller::<5, 2>(sweep),
            (7, 1) => fold.roller::<7, 1>(sweep),
            (7, 2) => fold.roller::<7, 2>(sweep),
            _ => None,
        }?;

        let plane_bytes = row_bytes.saturating_mul(height.input.max(output_height));
        let (planes, rows) = if plane_bytes.saturating_mul(planes) <= TILE_BYTES {
            (planes, output_height)
        } else if plane_bytes <= TILE_BYTES {
            (TILE_BYTES / plane_bytes, output_height)
        } else {
            let rows = (TILE_BYTES / (row_bytes * stride)).max(BAND_OVER_HALO * ((kernel - 1) / stride)).max(4);
            (1, even_bands(output_height, rows))
        };
        let tiling = Tiling { planes, rows, columns: output_width, banded: rows < output_height };
        let tile_bytes = if planes > 1 { planes * plane_bytes } else { (rows * stride + kernel) * row_bytes };
        let strips = (((output_width * size_of::<F::Accumulator>()).max(output_width * stride) - 1)
            >> vector_bytes().ilog2())
            + 1;
        let [each_row, each_column, each_tap] = fold.rolling_tenths();
        // Narrower vectors come with fewer registers for the weights.
        let each_tap = if vector_bytes() < 64 { 2 * each_tap } else { each_tap };
        let step = stride * (each_row + kernel * each_column) + kernel * kernel * each_tap;
        let cycles = strips * (6 + output_height * step / 10);
        Some(Self { sweep, roller, tiling, cycles, copy_bytes: (tile_bytes + 2 * REACH_BYTES).next_multiple_of(64) })
    }

    pub fn scratch_bytes(&self) -> usize {
        let Tiling { planes, rows, columns, .. } = self.tiling;
        self.copy_bytes + planes * rows * columns * size_of::<F::Output>() + STRIP_BYTES
    }

    /// `output` begins at element `start` of all the output.
    pub fn run<E: Finish<F::Output>>(
        &self,
        fold: &F,
        finish: &E,
        input: &[Element<F>],
        start: usize,
        output: &mut [F::Output],
        scratch: &mut [u8],
    ) {
        let (copy, results) = scratch[..self.scratch_bytes()].split_at_mut(self.copy_bytes);
        let (copy, results) = (cast_slice_mut(copy), cast_slice_mut(results));
        self.tiling.for_each(self.sweep, start, output, |tile, output| {
            if const { E::KEEPS } {
                return self.roll(fold, tile, input, output, copy, results);
            }
            self.roll(fold, tile, input, results, copy, &mut []);
            finish_tile(self.sweep, finish, tile, results, [tile.rows * tile.columns, tile.columns], output);
        });
    }

    /// Whole vectors would pass the ends of the input and the output. So a tile that lies near one is rolled from a `copy`,
    /// or into `spare`.
    fn roll(
        &self,
        fold: &F,
        tile: &Tile,
        input: &[Element<F>],
        output: &mut [F::Output],
        copy: &mut [Element<F>],
        spare: &mut [F::Output],
    ) {
        let (sweep, Tile { first, planes, rows, columns }) = (self.sweep, *tile);
        let (height, element_bytes) = (&sweep.height, size_of::<Element<F>>());
        let element = |plane, cell: usize| {
            sweep.input_start(plane) + cell.saturating_sub(height.pad_before).min(height.input) * sweep.width.input
        };
        let start = element(first.plane, first.row * height.stride);
        let end = element(first.plane + planes - 1, (first.row + rows - 1) * height.stride + height.kernel);
        let (reach, outputs) = (REACH_BYTES / element_bytes, planes * rows * columns);
        let reads_over = start < reach || end + reach > input.len();
        let writes_over = outputs - columns + STRIP_BYTES / size_of::<F::Output>() > output.len();
        if (reads_over || writes_over) && planes > 1 && (end - start) * element_bytes > COPY_BYTES {
            let half = planes / 2;
            let rest = Tile { first: Place { plane: first.plane + half, ..first }, planes: planes - half, ..*tile };
            self.roll(fold, &Tile { planes: half, ..*tile }, input, output, copy, spare);
            return self.roll(fold, &rest, input, &mut output[half * rows * columns..], copy, spare);
        }
        let mut origin = input.as_ptr();
        if reads_over {
            let copy = &mut copy[..end - start + 2 * reach];
            copy[reach..][..end - start].copy_from_slice(&input[start..end]);
            origin = copy.as_ptr().wrapping_add(reach).wrapping_sub(start);
        }
        (self.roller)(fold, &mut Job { sweep, tile, input: origin, output: if writes_over { spare } else { output } });
        if writes_over {
            output[..outputs].copy_from_slice(&spare[..outputs]);
        }
    }
}

/// Values for each channel, which need no branch to tell whether they are shared.
#[derive(Clone, Copy)]
struct Table<'a, T> {
    values: &'a [T],
    /// From one channel to the next.
    step: usize,
}

impl<T> Table<'_, T> {
    #[inline(always)]
    fn of(&self, channel: usize, count: usize) -> &[T] {
        &self.values[channel * self.step..channel * self.step + count]
    }
}
