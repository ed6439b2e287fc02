//! The size of a stack, where its cells lie, and what it costs.
//!
//! A row of the stack has its padding, and is split by the phases of the stride: neighbouring windows then find a tap in
//! neighbouring vectors.

use super::columns::BLOCK;
use super::folds::Stackable;
use super::row::{Walk, most_sliding};
use crate::isa::native::Baseline;
use crate::isa::{Simd, vector_bytes};
use crate::kernel::window::Sweep;
use crate::kernel::window::fold::{Order, is_odd};
use crate::kernel::window::staged::Tap;
use crate::kernel::window::tiles::even_bands;

/// The numbers of windows that can be folded at once.
const BLOCKS: [usize; 5] = [2, 4, 6, 7, MOST_BLOCK];
const MOST_BLOCK: usize = 8;
/// What a task spends on its lists and its padding.
pub const SETUP_CYCLES: usize = 600;
/// A band's cells should stay in the first-level cache.
const BAND_BYTES: usize = 24 << 10;
/// What a large window may take instead.
const MOST_BAND_BYTES: usize = 192 << 10;
const MOST_TAPS: usize = 1024;

pub struct Stack<'a> {
    pub sweep: &'a Sweep,
    /// Planes in the stack.
    pub lanes: usize,
    /// Rows of output in a band, and the most rows of input that it takes.
    pub rows: usize,
    input_rows: usize,
    /// Windows that are folded at once.
    pub block: usize,
    pub walk: Walk,
    /// Vectors in one phase of a row, and in all.
    pub phase_pitch: usize,
    pub row_pitch: usize,
    vector_bytes: usize,
    /// The estimated cost of a plane.
    pub cycles: usize,
}

impl<'a> Stack<'a> {
    /// Fails if cells are inserted, planes share their input, or the rows of one window are too large.
    #[inline]
    pub fn new<F: Stackable>(sweep: &'a Sweep, fold: &F) -> Option<Self> {
        let Sweep { ref height, ref width, output_height, output_width, channels, .. } = *sweep;
        let vector_bytes = vector_bytes();
        let (lanes, most_cells) = (vector_bytes / size_of::<F::Accumulator>(), MOST_BAND_BYTES >> vector_bytes.ilog2());
        let [span, columns] = [(height, 1), (width, output_width)]
            .map(|(axis, outputs)| ((outputs - 1) * axis.stride).saturating_add((axis.kernel - 1) * axis.dilation + 1));
        let (columns, taps) = (columns.max(width.occupied().end), height.kernel.saturating_mul(width.kernel));
        let plain = !sweep.inserts() && sweep.multiplier == 1 && height.input > 0 && width.input > 0;
        if !plain || taps > MOST_TAPS || span.max(columns).max(height.stride) > most_cells {
            return None;
        }
        let phase_pitch = columns.div_ceil(width.stride);
        let row_pitch = phase_pitch * width.stride;
        let input_rows = |rows: usize| ((rows - 1) * height.stride + span).min(height.input);
        let rows = if output_height.max(height.input).saturating_mul(row_pitch * vector_bytes) <= BAND_BYTES {
            output_height
        } else {
            // Each band transposes anew the rows that it shares with the last, so it should be several times as tall.
            let wanted = (BAND_BYTES / (row_pitch * vector_bytes)).max(3 * span.saturating_sub(height.stride));
            let held = wanted.max(span).min(most_cells / row_pitch);
            even_bands(
                output_height,
                if held >= height.input { held } else { held.checked_sub(span)? / height.stride + 1 },
            )
        };
        let adjacent = width.stride <= 2 && width.dilation == 1 && width.extended() >= Some(width.kernel);
        let alternates = fold.order() == Order::EvenAndOdd;
        let in_turn = if alternates { height.dilation % 2 == 1 } else { fold.order() == Order::Rows };
        let (walk, most_block) = if F::SLIDES && matches!(width.kernel, 5 | 7) && adjacent && in_turn {
            let registers = if vector_bytes == 64 { 32 } else { Baseline::REGISTERS };
            (Walk::Sliding { kernel: width.kernel, stride: width.stride, alternates }, most_sliding(registers))
        } else {
            (Walk::Listed, MOST_BLOCK)
        };
        let (input_rows, blocks) = (input_rows(rows), output_width.div_ceil(most_block));
        let block = BLOCKS.into_iter().find(|&block| block * blocks >= output_width)?;

        let weights = if fold.varies_by_channel() { taps } else { 0 };
        let stacked = (input_rows * width.input + weights) * (vector_bytes + 8) / 20;
        let tap_tenths = if walk == Walk::Listed { F::TAP_TENTHS } else { F::TAP_TENTHS * 2 / 3 };
        let folded = rows * blocks * (10 + block * height.kernel.min(height.input) * width.kernel * tap_tenths / 10);
        let unstacked = (rows * output_width).next_multiple_of(lanes) * F::OUTPUT_CYCLES;
        let bands = output_height.div_ceil(rows).saturating_mul(channels.div_ceil(lanes));
        let cycles = (60 + stacked + folded + unstacked).saturating_mul(bands).saturating_add(SETUP_CYCLES) / channels;
        Some(Self { sweep, lanes, rows, input_rows, block, walk, phase_pitch, row_pitch, vector_bytes, cycles })
    }

    /// The bytes of each field of a `Space`, and of a tile's results before their finish. Each is a multiple of 64.
    #[inline]
    pub fn parts(&self) -> [usize; 8] {
        let Self { sweep: Sweep { height, width, output_width, .. }, lanes, vector_bytes, .. } = *self;
        let (taps, elements) = (height.kernel * width.kernel, self.input_rows * width.input);
        let outputs = self.rows * output_width;
        [
            (self.input_rows * self.row_pitch + MOST_BLOCK) * vector_bytes,
            (taps + BLOCK) * vector_bytes,
            (outputs + lanes.max(MOST_BLOCK)) * vector_bytes,
            taps * size_of::<Tap>(),
            (2 * height.kernel + 1) * size_of::<u32>(),
            (elements + BLOCK) * size_of::<u32>(),
            elements.max(taps).max(BLOCK) * vector_bytes,
            (outputs + 4) * vector_bytes,
        ]
        .map(|bytes| bytes.next_multiple_of(64))
    }

    /// Lists the taps, with the offsets of their cells and weights in bytes.
    pub fn list_taps(&self, order: Order, taps: &mut [Tap], row_starts: &mut [u32]) {
        let Self { sweep: sweep @ Sweep { height, width, .. }, vector_bytes, .. } = *self;
        let (last, mut listed) = (height.kernel * width.kernel - 1, 0);
        for list in 0..2 {
            for row in 0..height.kernel {
                for column in 0..width.kernel {
                    let is_listed = match self.walk {
                        Walk::Listed => usize::from(order == Order::EvenAndOdd && is_odd(sweep, row, column)) == list,
                        Walk::Sliding { .. } => list == 0 && column == 0,
                    };
                    if is_listed {
                        let cell = row * height.dilation * self.row_pitch + self.position(column * width.dilation);
                        let tap = row * width.kernel + column;
                        let weight = if order == Order::Mirrored { last - tap } else { tap };
                        taps[listed] =
                            Tap { offset: (cell * vector_bytes) as u32, weight: (weight * vector_bytes) as u32 };
                        listed += 1;
                    }
                }
                row_starts[list * height.kernel + row + 1] = listed as u32;
            }
        }
        row_starts[0] = 0;
    }

    /// Lists the offset in bytes of each element's cell. Those beyond a band go to the slack.
    pub fn list_places(&self, places: &mut [u32]) {
        let (width, row_bytes) = (&self.sweep.width, (self.row_pitch * self.vector_bytes) as u32);
        let (band, beyond) = places.split_at_mut(self.input_rows * width.input);
        beyond.fill(self.input_rows as u32 * row_bytes);
        let (first_row, others) = band.split_at_mut(width.input);
        for (column, place) in first_row.iter_mut().enumerate() {
            *place = (self.position(width.pad_before + column) * self.vector_bytes) as u32;
        }
        for (row, places) in (1..).zip(others.chunks_exact_mut(width.input)) {
            places.iter_mut().zip(&*first_row).for_each(|(place, first)| *place = first + row * row_bytes);
        }
    }

    /// Where a column of the extended map lies in a row.
    #[inline]
    fn position(&self, column: usize) -> usize {
        match self.sweep.width.stride {
            1 => column,
            stride => column % stride * self.phase_pitch + column / stride,
        }
    }
}
