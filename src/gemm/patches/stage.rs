//! Lays the input out so that each tap's values, over a block of output pixels, are contiguous.
//!
//! Each channel and kernel column gets a plane with the output's row pitch, free of stride, padding and insertion. Kernel
//! rows that see the same input rows share a plane, and start further down in it.

use std::ops::Range;

use super::gather::{Gather, MOST_EXCESS, NO_ROW};
use super::{Convolution, Patches, whole_channels};
use crate::shape::Axis;

const PLANES_BYTES: usize = 96 << 10;
pub const MOST_TAPS: usize = 1024;
const MOST_ROWS: usize = 4096;
pub const STAGE_BYTES: usize = 8 * MOST_ROWS + 4 * MOST_TAPS + PLANES_BYTES;
/// Stores are whole vectors, and may run this far past a channel's planes.
pub const OVERRUN: usize = 64;

/// The rectangle of outputs around a block's columns. Rows are counted through the whole batch.
#[derive(Clone)]
pub struct Outputs {
    rows: Range<usize>,
    columns: Range<usize>,
    /// How far into the rectangle the block starts.
    skipped: usize,
}

impl Outputs {
    pub fn new(shape: &Convolution, first_row: usize, pixels: &Range<usize>) -> Self {
        let width = shape.output_width;
        let (row, column) = (first_row + pixels.start / width, pixels.start % width);
        match column + pixels.len() {
            end if end <= width => Self { rows: row..row + 1, columns: column..end, skipped: 0 },
            end => Self { rows: row..row + end.div_ceil(width), columns: 0..width, skipped: column },
        }
    }

    /// The image and its rows that they see, if they are in one image and see most of each row.
    pub fn input_rows(&self, shape: &Convolution) -> Option<(usize, Range<usize>)> {
        let (y, first) = (&shape.y, self.rows.start % shape.output_height);
        let reach = (first + self.rows.len() - 1) * y.stride + (y.kernel - 1) * y.dilation + 1;
        let row = |cell: usize| (cell.saturating_sub(y.pad_before) / (y.insert + 1)).min(y.input);
        (first + self.rows.len() <= shape.output_height && 2 * self.columns.len() > shape.output_width)
            .then(|| (self.rows.start / shape.output_height, row(first * y.stride)..row(reach)))
    }
}

/// Taps that form a box: all these kernel rows and columns, of all these channels.
struct Taps {
    channels: Range<usize>,
    rows: Range<usize>,
    columns: Range<usize>,
}

impl Taps {
    /// The largest box at the start of `taps`.
    fn first_of(shape: &Convolution, taps: &Range<usize>) -> Self {
        let (height, width, count) = (shape.y.kernel, shape.x.kernel, taps.len());
        let (channel, within) = (taps.start / shape.taps(), taps.start % shape.taps());
        if within == 0 && count >= shape.taps() {
            return Self { channels: channel..channel + count / shape.taps(), rows: 0..height, columns: 0..width };
        }
        let (channels, row, column) = (channel..channel + 1, within / width, within % width);
        if column == 0 && count >= width {
            Self { channels, rows: row..height.min(row + count / width), columns: 0..width }
        } else {
            Self { channels, rows: row..row + 1, columns: column..width.min(column + count) }
        }
    }

    fn count(&self) -> usize {
        self.channels.len() * self.rows.len() * self.columns.len()
    }
}

pub struct Stage<'a> {
    patches: &'a Patches<'a>,
    group: usize,
    outputs: Outputs,
    /// For each row of a plane, where it starts in the input's first channel.
    sources: &'a mut [usize],
    /// For each tap, where its values start in `planes`.
    offsets: &'a mut [u32],
    planes: &'a mut [u8],
}

impl<'a> Stage<'a> {
    pub fn new(patches: &'a Patches, group: usize, outputs: Outputs, scratch: &'a mut [u8]) -> Self {
        let (sources, rest) = scratch.split_at_mut(8 * MOST_ROWS);
        let (offsets, planes) = rest.split_at_mut(4 * MOST_TAPS);
        let (sources, offsets) = (bytemuck::cast_slice_mut(sources), bytemuck::cast_slice_mut(offsets));
        Self { patches, group, outputs, sources, offsets, planes }
    }

    fn pitch(&self) -> usize {
        self.outputs.columns.len() * self.patches.dtype.size()
    }

    /// How many of these taps to stage at a time, as whole steps of `group` taps.
    pub fn taps_at_once(&self, depth: &Range<usize>, group: usize) -> usize {
        let (shape, rows) = (self.patches.shape, self.outputs.rows.len());
        let (taps, (period, shift)) = (shape.taps(), self.sharing_of_rows(shape.y.kernel));
        let plane_rows = period * rows + (shape.y.kernel - period) * shift;
        if plane_rows <= MOST_ROWS
            && taps <= MOST_TAPS
            && depth.start.is_multiple_of(taps)
            && depth.end.is_multiple_of(taps)
        {
            let channel_bytes = shape.x.kernel * plane_rows * self.pitch() + OVERRUN;
            let unit = whole_channels(taps, group) / taps;
            let channels = (self.planes.len() / channel_bytes).min(MOST_TAPS / taps);
            if channels * taps >= depth.len() {
                return depth.len();
            } else if channels >= unit {
                return channels / unit * unit * taps;
            }
        }
        // So many fit even if they share nothing. The bounds on a block's columns make it at least 4.
        let most = (self.planes.len() / (rows * self.pitch() + OVERRUN)).min(MOST_TAPS);
        (if shape.y.kernel * rows <= MOST_ROWS { most } else { most.min(MOST_ROWS / rows) }) / 4 * 4
    }

    /// The [`period_and_shift`] by which these kernel rows share planes; the shift is 0 if they do not.
    fn sharing_of_rows(&self, kernel_rows: usize) -> (usize, usize) {
        let (shape, rows) = (self.patches.shape, &self.outputs.rows);
        let (period, shift) = period_and_shift(&shape.y);
        let in_one_image = rows.start % shape.output_height + rows.len() <= shape.output_height;
        if shift < rows.len() && in_one_image { (period.min(kernel_rows), shift) } else { (kernel_rows, 0) }
    }

    /// The same for kernel columns. They share only within one output row, whose pitch is free to grow.
    fn sharing_of_columns(&self, kernel_columns: usize) -> (usize, usize) {
        let Outputs { rows, columns, .. } = &self.outputs;
        let (period, shift) = period_and_shift(&self.patches.shape.x);
        let excess = ((kernel_columns - 1) / period).saturating_mul(shift);
        let shares = rows.len() == 1 && (1..=MOST_EXCESS).contains(&excess) && period * excess <= columns.len();
        if shares { (period, shift) } else { (kernel_columns, 0) }
    }

    /// Stages `taps`, and returns the planes with the offset of each tap in them.
    pub fn fill(&mut self, mut taps: Range<usize>) -> (&[u8], &[u32]) {
        let (first, mut used) = (taps.start, 0);
        while !taps.is_empty() {
            let part = Taps::first_of(self.patches.shape, &taps);
            used += self.fill_box(&part, taps.start - first, used);
            taps.start += part.count();
        }
        (self.planes, self.offsets)
    }

    /// Stages a box at `start` in the planes, as taps from number `first_tap`. Returns the bytes that it takes.
    fn fill_box(&mut self, taps: &Taps, first_tap: usize, start: usize) -> usize {
        let Patches { shape, input, dtype, padding } = *self.patches;
        let (width, per_channel) = (taps.columns.len(), taps.rows.len() * taps.columns.len());
        let rows = self.list_rows(taps, first_tap);
        let (planes, shift) = self.sharing_of_columns(width);
        let outputs = self.outputs.columns.start..self.outputs.columns.end + (width - 1) / planes * shift;
        let pitch = outputs.len() * dtype.size();
        let (plane_bytes, channel_bytes) = (rows * pitch, planes * rows * pitch + OVERRUN);

        let offsets = &mut self.offsets[first_tap..][..taps.count()];
        for row in offsets[..per_channel].chunks_exact_mut(width) {
            let row_start = start + row[0] as usize * pitch + self.outputs.skipped * dtype.size();
            for (columns, turn) in row.chunks_mut(planes).zip(0..) {
                let start = row_start + turn * shift * dtype.size();
                columns.iter_mut().zip(0..).for_each(|(offset, plane)| *offset = (start + plane * plane_bytes) as u32);
            }
        }
        for tap in per_channel..offsets.len() {
            offsets[tap] = offsets[tap - per_channel] + channel_bytes as u32;
        }

        let input_plane = shape.y.input * shape.x.input * dtype.size();
        let gather = Gather {
            input,
            element_bytes: dtype.size(),
            padding,
            first_channel: (self.group * shape.input_channels + taps.channels.start) * input_plane,
            input_channel_bytes: input_plane,
            channels: taps.channels.len(),
            sources: &self.sources[..rows],
            axis: &shape.x,
            outputs,
            kernel_columns: taps.columns.start..taps.columns.start + planes,
            channel_bytes,
        };
        gather.run(&mut self.planes[start..][..taps.channels.len() * channel_bytes]);
        taps.channels.len() * channel_bytes
    }

    /// Lists the input rows that make up a plane, and returns their number. The first offset of each kernel row is set to
    /// the row of the plane where it starts.
    fn list_rows(&mut self, taps: &Taps, first_tap: usize) -> usize {
        let (shape, count) = (self.patches.shape, self.outputs.rows.len());
        let (y, row_bytes) = (&shape.y, shape.x.input * self.patches.dtype.size());
        let image_bytes = shape.groups * shape.input_channels * y.input * row_bytes;
        let first = (self.outputs.rows.start / shape.output_height, self.outputs.rows.start % shape.output_height);
        let (period, shift) = self.sharing_of_rows(taps.rows.len());

        let mut listed = 0;
        for phase in 0..period {
            let mut length = count;
            for (turn, row) in (phase..taps.rows.len()).step_by(period).enumerate() {
                self.offsets[first_tap + row * taps.columns.len()] = (listed + turn * shift) as u32;
                length = count + turn * shift;
            }
            let (mut image, mut output_row) = first;
            for source in &mut self.sources[listed..listed + length] {
                let row = y.element_at(output_row * y.stride + (taps.rows.start + phase) * y.dilation);
                *source = row.map_or(NO_ROW, |row| image * image_bytes + row * row_bytes);
                output_row += 1;
                if output_row == shape.output_height && shift == 0 {
                    (image, output_row) = (image + 1, 0);
                }
            }
            listed += length;
        }
        listed
    }
}

/// Each tap sees what the one `period` before it sees `shift` outputs later.
fn period_and_shift(axis: &Axis) -> (usize, usize) {
    let common = gcd(axis.stride, axis.dilation);
    (axis.stride / common, axis.dilation / common)
}

fn gcd(a: usize, b: usize) -> usize {
    if b <= 1 { if b == 0 { a } else { 1 } } else { gcd(b, a % b) }
}
