//! One task: a rectangle of tiles, from its inputs to the epilogue.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::channels_first::{PIECE_BYTES, PIECE_ROW_BYTES, PIECE_ROWS, PIXELS_AT_ONCE, Planes, transpose_words};
use super::filters::{Block, panels_bytes};
use super::plan::{MOST_TILES, Plan};
use super::{Filters, Winograd};
use crate::dtype::DType;
use crate::gemm::epilogue::Sums;
use crate::gemm::plan::in_odd_lines;
use crate::kernel::product::{MAX_ROWS, Operands, Panels};
use crate::kernel::winograd::{
    Domain, FusedProducts, InputMap, OutputMap, POSITIONS, Positions, TILE, transform_filters, transform_inputs,
    transform_outputs,
};
use crate::shape::Axis;

/// For the parts of a [`Task`], in the order of its fields.
pub fn scratch_bytes(job: &Winograd, plan: &Plan) -> [usize; 8] {
    let (tiles, channels, filter_bytes) = (plan.most_tiles(), plan.channels.longest(), 4 * plan.block_filters);
    let (rows, columns) = (TILE * plan.rows.longest(), TILE * plan.columns.longest());
    let pixel_bytes = plan.channel_bytes(job.dtype.size());
    let staged = if job.channels_last { 0 } else { (rows + 2) * (columns + 2) * pixel_bytes };
    [
        plan.channels.parts * POSITIONS * in_odd_lines(tiles * plan.input_row_bytes()),
        POSITIONS * in_odd_lines((plan.kernel.steps(channels) + 1) * filter_bytes),
        POSITIONS * in_odd_lines(tiles * filter_bytes),
        staged.max(rows * columns * filter_bytes + 4 * Sums::SLACK),
        panels_bytes(job.dtype, plan.block_filters, channels),
        PIECE_BYTES,
        pixel_bytes,
        filter_bytes + 4 * Sums::SLACK,
    ]
}

struct Task<'a> {
    job: &'a Winograd<'a>,
    plan: &'a Plan,
    rows: Range<usize>,
    columns: Range<usize>,
    /// The three operands of the products. The inputs have 36 positions for each block of channels.
    inputs: Positions,
    filters: Positions,
    sums: Positions,
    /// A rectangle of pixels: first staged inputs, and later outputs.
    pixels: &'a mut [u8],
    panel: &'a mut [u8],
    piece: &'a mut [u8],
    padding: &'a mut [u8],
    /// What is still to be added to the outputs of each filter.
    terms: &'a mut [i32],
}

pub fn run<D: Domain>(job: &Winograd, plan: &Plan, index: usize, sizes: &[usize; 8], mut scratch: &mut [u8]) {
    let [inputs, filters, sums, pixels, panel, piece, padding, terms] =
        sizes.map(|bytes| scratch.split_off_mut(..bytes).expect("scratch is too short"));
    let positions = |memory: &mut [u8], count: usize, row_bytes: usize| Positions {
        start: memory.as_mut_ptr(),
        position_bytes: memory.len() / count,
        row_bytes,
    };
    let [rows, columns, own_filters] = plan.task(index);
    let mut task = Task {
        job,
        plan,
        rows,
        columns,
        inputs: positions(inputs, plan.channels.parts * POSITIONS, plan.input_row_bytes()),
        filters: positions(filters, POSITIONS, 4 * plan.block_filters),
        sums: positions(sums, POSITIONS, 4 * plan.block_filters),
        pixels,
        panel,
        piece,
        padding,
        terms: cast_slice_mut(terms),
    };
    task.padding.fill(job.zero_point as u8);
    for part in 0..plan.channels.parts {
        task.transform_inputs::<D>(part);
    }
    for first in own_filters.clone().step_by(plan.block_filters) {
        task.convolve::<D>(first..own_filters.end.min(first + plan.block_filters));
    }
}

/// Rows of tiles within one image.
struct Band {
    image: usize,
    rows: Range<usize>,
    /// The task's tiles before these.
    earlier_tiles: usize,
}

/// The outputs of some tiles along an axis.
fn outputs_of(tiles: &Range<usize>, outputs: usize) -> Range<usize> {
    TILE * tiles.start..outputs.min(TILE * tiles.end)
}

/// The input elements that some tiles see along an axis.
fn elements_of(tiles: &Range<usize>, axis: &Axis) -> Range<usize> {
    let element = |cell: usize| cell.saturating_sub(axis.pad_before).min(axis.input);
    element(TILE * tiles.start)..element(TILE * tiles.end + 2)
}

/// Cuts a rectangle of a plane that is `width` wide into runs of consecutive pixels. Each comes with its first row.
fn pixel_runs(rows: Range<usize>, columns: Range<usize>, width: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
    let together = if columns.len() == width { rows.len().max(1) } else { 1 };
    let rows = if columns.is_empty() { 0..0 } else { rows };
    rows.step_by(together).enumerate().map(move |(index, row)| {
        let first = row * width + columns.start;
        (index, first..first + together * columns.len())
    })
}

impl Task<'_> {
    fn bands(&self, most_rows: usize) -> impl Iterator<Item = Band> + use<> {
        let (all, columns, image_rows) = (self.rows.clone(), self.columns.len(), self.plan.image_rows);
        let mut next = all.start;
        std::iter::from_fn(move || {
            let (image, first, earlier_tiles) = (next / image_rows, next % image_rows, (next - all.start) * columns);
            let count = most_rows.min(image_rows - first).min(all.end - next);
            next += count;
            (count > 0).then_some(Band { image, rows: first..first + count, earlier_tiles })
        })
    }

    fn inputs_of(&self, part: usize) -> Positions {
        Positions { start: self.inputs.at(part * POSITIONS, 0), ..self.inputs }
    }

    fn transform_inputs<D: Domain>(&mut self, part: usize) {
        let Winograd { shape, input, dtype, channels_last, .. } = *self.job;
        let (channels, size, plane) = (self.plan.channels.part(part), dtype.size(), shape.y.input * shape.x.input);
        assert!(channels.len() * size_of::<D::Value>() >= 4 * self.plan.kernel.tiles.lanes);
        for band in self.bands(usize::MAX) {
            let image = &input[band.image * plane * shape.input_channels * size..];
            let (rows, columns) = (elements_of(&band.rows, &shape.y), elements_of(&self.columns, &shape.x));
            let (start, pixel_bytes, width) = if channels_last {
                let first = (rows.start * shape.x.input + columns.start) * shape.input_channels + channels.start;
                (image.as_ptr().wrapping_add(first * size), shape.input_channels * size, shape.x.input)
            } else {
                let bytes = &image[channels.start * plane * size..];
                let planes = Planes { bytes, dtype, count: channels.len(), plane_bytes: plane * size };
                let pixel_bytes = self.plan.channel_bytes(size);
                for (row, pixels) in pixel_runs(rows.clone(), columns.clone(), shape.x.input) {
                    let target = &mut self.pixels[row * columns.len() * pixel_bytes..];
                    planes.gather(pixels, target, pixel_bytes, self.piece);
                }
                (self.pixels.as_ptr(), pixel_bytes, columns.len())
            };
            let cells = |range: Range<usize>, axis: &Axis| axis.pad_before + range.start..axis.pad_before + range.end;
            let map = InputMap {
                start,
                channels: channels.len(),
                pixel_bytes,
                row_bytes: width * pixel_bytes,
                rows: cells(rows, &shape.y),
                columns: cells(columns, &shape.x),
                padding: self.padding.as_ptr(),
                is_unsigned: dtype == DType::U8,
            };
            let target = self.inputs_of(part).after_rows(band.earlier_tiles);
            // SAFETY: the map is part of the input or was just staged, and the scratch was sized for the plan.
            unsafe { transform_inputs::<D>(&map, band.rows, self.columns.clone(), target) };
        }
    }

    fn convolve<D: Domain>(&mut self, filters: Range<usize>) {
        let (cut, all_channels) = (self.plan.channels, self.job.shape.input_channels);
        let parts_summed = self.plan.parts_summed;
        let block = |filters, part| Block { dtype: D::STORED, filters, channels: cut.part(part), all_channels };
        self.terms.fill(0);
        for part in 0..cut.parts {
            let last = part + 1 == cut.parts;
            let next = match last {
                false => block(filters.clone(), part + 1),
                true => {
                    block(filters.end..self.job.shape.output_channels.min(filters.end + self.plan.block_filters), 0)
                }
            };
            let block = block(filters.clone(), part);
            let (weights, resume) = (self.job.filters.panels(&block, self.panel), !part.is_multiple_of(parts_summed));
            let (channels, tiles) = (block.channels.len(), self.rows.len() * self.columns.len());
            // SAFETY: the panels hold the block, and the scratch was sized for the plan.
            unsafe {
                match self.job.filters {
                    Filters::Packed(packed) if self.plan.fuses => {
                        let (inputs, sums, next) = (self.inputs_of(part), self.sums, packed.panels(&next).start);
                        FusedProducts { weights, channels, tiles, inputs, sums, resume, next }.run();
                    }
                    _ => {
                        transform_filters::<D>(weights, channels, self.filters, self.terms);
                        self.multiply(&block, &next, part, resume);
                    }
                }
            }
            if last {
                // Unsigned inputs were lowered by 128.
                let factor = if self.job.dtype == DType::U8 { 128 } else { 0 } - self.job.zero_point;
                self.terms.iter_mut().for_each(|weight_sum| *weight_sum = weight_sum.wrapping_mul(factor));
            }
            if last || (part + 1).is_multiple_of(parts_summed) {
                self.transform_outputs::<D>(&filters, part >= parts_summed, last);
            }
        }
    }

    fn multiply(&mut self, block: &Block, next: &Block, part: usize, resume: bool) {
        let (kernel, inputs, tiles) = (self.plan.kernel, self.inputs_of(part), self.rows.len() * self.columns.len());
        let steps = kernel.steps(block.channels.len());
        let ahead_step = (self.filters.row_bytes / tiles.div_ceil(MAX_ROWS)).min(64);
        let share = next.filters.len().div_ceil(POSITIONS);
        let rows: [_; MOST_TILES] = std::array::from_fn(|tile| inputs.at(0, tile).cast_const());
        for position in 0..POSITIONS {
            self.job.filters.prefetch(next, position * share..(position + 1) * share);
            let right = Panels::single(self.filters.at(position, 0), block.filters.len(), 4, self.filters.row_bytes);
            let (segments, ahead) = (&[position * inputs.position_bytes], self.filters.at(position + 1, 0));
            let operands = Operands::new(&rows[..tiles], steps, &right, self.sums.at(position, 0), self.sums.row_bytes);
            // SAFETY: the plan's kernel is one that the CPU has, and the scratch was sized for the plan.
            unsafe { kernel.tiles.run(&mut Operands { segments, resume, ahead, ahead_step, ..operands }) };
        }
    }

    fn transform_outputs<D: Domain>(&mut self, filters: &Range<usize>, accumulate: bool, last: bool) {
        let (shape, pixel_bytes) = (self.job.shape, self.sums.row_bytes);
        let columns = outputs_of(&self.columns, shape.output_width);
        for band in self.bands((PIXELS_AT_ONCE / (TILE * columns.len())).max(1)) {
            let rows = outputs_of(&band.rows, shape.output_height);
            // Outputs that are finished at once all go to the same place, which stays in the cache.
            let start = if last && !accumulate { 0 } else { band.earlier_tiles * TILE * TILE * pixel_bytes };
            let map = OutputMap {
                start: self.pixels[start..][..rows.len() * columns.len() * pixel_bytes].as_mut_ptr(),
                channels: filters.len(),
                pixel_bytes,
                height: rows.len(),
                width: columns.len(),
                accumulate,
            };
            // SAFETY: the map was just sliced, and the products filled the sums of these tiles.
            unsafe { transform_outputs::<D>(self.sums.after_rows(band.earlier_tiles), map) };
            for (row, run) in pixel_runs(rows, columns.clone(), shape.output_width).filter(|_| last) {
                for first in run.clone().step_by(PIXELS_AT_ONCE) {
                    let start = start + (row * columns.len() + first - run.start) * pixel_bytes;
                    self.finish(band.image, first..run.end.min(first + PIXELS_AT_ONCE), filters, start);
                }
            }
        }
    }

    /// Hands the epilogue the outputs that lie from `start` in `self.pixels`.
    fn finish(&mut self, product: usize, pixels: Range<usize>, filters: &Range<usize>, start: usize) {
        let (outputs, pixel_bytes) = (&self.pixels[start..], self.sums.row_bytes);
        // SAFETY: each output belongs to one task.
        let apply = |sums: Sums| unsafe { self.job.epilogue.apply(&sums) };
        if self.job.channels_last {
            return apply(Sums {
                product,
                row_terms: &[0; PIXELS_AT_ONCE][..pixels.len()],
                rows: pixels,
                columns: filters.clone(),
                values: cast_slice(outputs),
                stride: pixel_bytes / 4,
                column_terms: Some(self.terms),
            });
        }
        for first in (0..filters.len()).step_by(PIECE_ROWS) {
            let count = PIECE_ROWS.min(filters.len() - first);
            transpose_words((&outputs[4 * first..], pixel_bytes), (pixels.len(), count), (self.piece, PIECE_ROW_BYTES));
            apply(Sums {
                product,
                rows: filters.start + first..filters.start + first + count,
                columns: pixels.clone(),
                values: cast_slice(self.piece),
                stride: PIECE_ROW_BYTES / 4,
                row_terms: &self.terms[first..][..count],
                column_terms: None,
            });
        }
    }
}
