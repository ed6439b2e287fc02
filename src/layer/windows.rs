//! The windows of an NHWC convolution, as the left rows of a product: a contiguous segment for each kernel row, or each tap.
//!
//! They are read in place if the tiles take the input as it is and need none of the padding. Otherwise a region of it is
//! staged, with its padding, and never expanded window by window unless that is the smaller copy.

use std::ops::Range;
use std::ptr;

use super::patterns::{Pattern, StoredPattern, most_runs, runs};
use super::staging::{StagedAxis, room_for, take};
use crate::dtype::DType;
use crate::gemm::Convolution;
use crate::isa::with_simd;
use crate::kernel::layer::{Peaks, Piece, Pixel, STAGE_OVERRUN, Segment, Stager};
use crate::kernel::product::Format;
use crate::shape::Axis;
use crate::tensor::Encoding;

/// What groups that are fetched together may have of a pixel.
const BUNDLE_BYTES: usize = 1024;
/// The rows and the columns of a small region, by which the form of a dilated copy is chosen.
const SMALL_REGION: [usize; 2] = [4, 32];

/// Outputs that follow each other: whole lines, or a part of one. Lines are counted through the batch.
pub struct Region {
    pub lines: Range<usize>,
    pub columns: Range<usize>,
    pub groups: Range<usize>,
}

pub struct Windows<'a> {
    shape: &'a Convolution,
    input: &'a [u8],
    dtype: DType,
    /// None if the input is read in place.
    stager: Option<Stager>,
    /// Whether taps in the padding are left out.
    skips: bool,
    y: StagedAxis,
    x: StagedAxis,
    /// Bytes of one group in a pixel, as the tiles read it.
    pub group_bytes: usize,
    /// The most groups in a region.
    pub most_groups: usize,
}

/// The windows of a region.
pub struct Fetched<'a> {
    pub pixels: &'a [Pixel],
    patterns: &'a [StoredPattern],
    segments: &'a mut [Segment],
    /// Bytes from a tap to the one below, and to the one beside.
    tap_bytes: [usize; 2],
    /// Whether each tap is a segment.
    apart: bool,
    /// Weights in one tap and steps in a kernel row, of a panel.
    tap_weight_bytes: usize,
    row_steps: usize,
    /// Whether segments have several steps, and no weights in the second half of the last.
    pub ends_halfway: bool,
}

impl<'a> Windows<'a> {
    #[inline]
    pub fn new(shape: &'a Convolution, input: &'a [u8], encoding: Encoding, format: Format) -> Self {
        let (Convolution { y, x, groups, input_channels, .. }, dtype) = (*shape, encoding.dtype);
        let inside = |axis: Axis, outputs: usize| {
            axis.pad_before == 0 && (outputs - 1) * axis.stride + (axis.kernel - 1) * axis.dilation < axis.input
        };
        let padded = !inside(y, shape.output_height) || !inside(x, shape.output_width);
        // The last step of a segment must not reach past it.
        let whole_steps = |taps: usize| (taps * input_channels * dtype.size()).is_multiple_of(4);
        let skips = padded && whole_steps(1) && encoding.zero_point + Stager::added(dtype, format) == 0;
        let in_place = format.holds(dtype)
            && (skips || !padded)
            && (whole_steps(1) || whole_steps(x.kernel) && x.dilation == 1 && groups == 1);
        let group_bytes = input_channels * format.size();
        Self {
            shape,
            input,
            dtype,
            stager: (!in_place).then(|| Stager::new(dtype, format, encoding.zero_point)),
            skips,
            y: StagedAxis::shortest(y, shape.output_height.min(SMALL_REGION[0])),
            x: match whole_steps(1) {
                true => StagedAxis::shortest(x, shape.output_width.min(SMALL_REGION[1])),
                false => StagedAxis::with_adjacent_taps(x),
            },
            group_bytes,
            most_groups: if groups > 1 && whole_steps(1) { (BUNDLE_BYTES / group_bytes).max(1) } else { 1 },
        }
    }

    /// At most how many bytes the tiles read for a region of this size.
    #[inline]
    pub fn bytes(&self, lines: usize, columns: usize, groups: usize) -> usize {
        let Convolution { y, x, output_height, .. } = *self.shape;
        let images = self.shape.images.min((lines - 1).div_ceil(output_height) + 1);
        let mut rows = lines * self.y.advance() + images * (self.y.cells(1) - self.y.advance());
        let mut cells = self.x.cells(columns);
        if self.stager.is_none() {
            (rows, cells) = (rows.min(images * y.input), cells.min(x.input));
        }
        rows.saturating_mul(cells).saturating_mul(groups * self.group_bytes)
    }

    #[inline]
    fn most_patterns(&self, lines: usize, columns: usize) -> usize {
        if self.skips { most_runs(self.shape.y).min(lines) * most_runs(self.shape.x).min(columns) } else { 1 }
    }

    /// What [`Self::fetch`] needs for a region no larger than this.
    #[inline]
    pub fn scratch_bytes(&self, lines: usize, columns: usize, groups: usize) -> usize {
        let staged = || room_for::<Piece>(self.x.cells(columns)) + self.bytes(lines, columns, groups) + STAGE_OVERRUN;
        room_for::<Pixel>(lines * columns)
            + room_for::<StoredPattern>(self.most_patterns(lines, columns))
            + room_for::<Segment>(self.shape.taps())
            + room_for::<usize>(lines)
            + self.stager.map_or(0, |_| staged())
    }

    /// Windows start at the region's first group. A segment can be read to a whole step.
    pub fn fetch<'s>(&self, region: &Region, mut scratch: &'s mut [u8]) -> Fetched<'s> {
        let (Convolution { x, input_channels, .. }, size) = (*self.shape, self.dtype.size());
        let (lines, columns) = (region.lines.len(), region.columns.len());
        let pixels = take(&mut scratch, lines * columns);
        let patterns = take(&mut scratch, self.most_patterns(lines, columns));
        let (segments, starts) = (take(&mut scratch, self.shape.taps()), take(&mut scratch, lines));
        let (advance, tap_bytes) = match self.stager {
            None => self.point_in_place(region, starts),
            Some(stager) => self.stage(stager, region, starts, scratch),
        };
        let count = self.list_pixels(region, starts, advance, pixels, patterns);
        let row_weight_bytes = x.kernel * input_channels * size;
        Fetched {
            pixels,
            patterns: &patterns[..count],
            segments,
            tap_bytes,
            apart: x.kernel > 1 && tap_bytes[1] != self.group_bytes,
            tap_weight_bytes: input_channels * size,
            row_steps: row_weight_bytes.div_ceil(4),
            ends_halfway: row_weight_bytes > 4 && matches!(row_weight_bytes % 4, 1 | 2),
        }
    }

    /// Finds where the first window of each line starts. Gives the bytes between windows, and between taps.
    #[inline]
    fn point_in_place(&self, region: &Region, starts: &mut [usize]) -> (usize, [usize; 2]) {
        let Convolution { y, x, groups, output_height, .. } = *self.shape;
        let (pixel_bytes, mut starts) = (groups * self.group_bytes, starts.iter_mut());
        let origin = self.input.as_ptr().expose_provenance() + region.groups.start * self.group_bytes;
        let column = (region.columns.start * x.stride).wrapping_sub(x.pad_before);
        for (image, rows) in by_image(region.lines.clone(), output_height) {
            for (row, start) in rows.zip(&mut starts) {
                let row = (image * y.input + row * y.stride).wrapping_sub(y.pad_before);
                *start = origin.wrapping_add(row.wrapping_mul(x.input).wrapping_add(column).wrapping_mul(pixel_bytes));
            }
        }
        let bytes = |pixels: usize| pixels.wrapping_mul(pixel_bytes);
        (bytes(x.stride), [bytes(y.dilation.wrapping_mul(x.input)), bytes(x.dilation)])
    }

    /// The same, for a copy that it makes.
    fn stage(
        &self,
        stager: Stager,
        region: &Region,
        starts: &mut [usize],
        mut scratch: &mut [u8],
    ) -> (usize, [usize; 2]) {
        let (Convolution { y, x, groups, input_channels, output_height, .. }, columns) = (*self.shape, &region.columns);
        let (pixel, cells) = (groups * input_channels, self.x.cells(columns.len()));
        let channels = region.groups.start * input_channels..region.groups.end * input_channels;
        let pieces = self.x.pieces(columns.clone(), channels, pixel, take(&mut scratch, cells));
        let (row_bytes, cell_bytes) = (x.input * pixel * self.dtype.size(), region.groups.len() * self.group_bytes);
        let (pitch, mut starts) = (cells * cell_bytes, starts.iter_mut());
        let bytes = self.bytes(region.lines.len(), columns.len(), region.groups.len());
        let mut target = scratch[..bytes + STAGE_OVERRUN].as_mut_ptr();
        for (image, rows) in by_image(region.lines.clone(), output_height) {
            for (row, start) in (0..rows.len()).zip(&mut starts) {
                *start = target.expose_provenance() + row * self.y.advance() * pitch;
            }
            let input_row = |row: usize| self.input[(image * y.input + row) * row_bytes..][..row_bytes].as_ptr();
            for cell in 0..self.y.cells(rows.len()) {
                let source = self.y.element(rows.start, cell).map_or(ptr::null(), input_row);
                // SAFETY: the pieces are within a row, and `bytes` counts every staged row.
                unsafe { stager.copy(source, pieces, target) };
                target = target.wrapping_add(pitch);
            }
        }
        (self.x.advance() * cell_bytes, [self.y.tap(1).wrapping_mul(pitch), self.x.tap(1).wrapping_mul(cell_bytes)])
    }

    /// Lists the pixels by their patterns, and gives the number of those.
    #[inline]
    fn list_pixels(
        &self,
        region: &Region,
        starts: &[usize],
        advance: usize,
        pixels: &mut [Pixel],
        patterns: &mut [StoredPattern],
    ) -> usize {
        let Convolution { y, x, output_height, output_width, .. } = *self.shape;
        let (stride, images) =
            (self.shape.groups * self.shape.output_channels, by_image(region.lines.clone(), output_height));
        let (mut listed, mut count) = (0, 0);
        for (rows, tap_rows) in runs(y, 0..output_height, self.skips) {
            for (columns, tap_columns) in runs(x, region.columns.clone(), self.skips) {
                let first = listed;
                for (image, own_rows) in images.clone() {
                    for row in rows.start.max(own_rows.start)..rows.end.min(own_rows.end) {
                        let line = image * output_height + row;
                        let skipped = (columns.start - region.columns.start).wrapping_mul(advance);
                        let window = starts[line - region.lines.start].wrapping_add(skipped);
                        let output = (line * output_width + columns.start) * stride;
                        list_evenly(&mut pixels[listed..][..columns.len()], [window, output], [advance, stride]);
                        listed += columns.len();
                    }
                }
                if listed > first {
                    patterns[count] =
                        Pattern { pixels: first..listed, rows: tap_rows.clone(), columns: tap_columns }.stored();
                    count += 1;
                }
            }
        }
        count
    }
}

impl<'a> Fetched<'a> {
    #[inline]
    pub fn patterns(&self) -> impl Iterator<Item = Pattern> + use<'a> {
        self.patterns.iter().map(|&stored| Pattern::from_stored(stored))
    }

    /// The steps that a tile of these pixels takes.
    #[inline]
    pub fn steps(&self, pattern: &Pattern) -> usize {
        pattern.rows.len() * (pattern.columns.len() * self.tap_weight_bytes).div_ceil(4)
    }

    /// The segments of their windows, and the steps in each.
    #[inline]
    pub fn segments(&mut self, Pattern { rows, columns, .. }: &Pattern) -> (&[Segment], usize) {
        let (together, mut count) = (if self.apart { 1 } else { columns.len() }, 0);
        for row in rows.clone() {
            let mut column = columns.start;
            while column < columns.end {
                let offset = row.wrapping_mul(self.tap_bytes[0]).wrapping_add(column.wrapping_mul(self.tap_bytes[1]));
                self.segments[count] = [offset, row * self.row_steps + column * self.tap_weight_bytes / 4];
                (column, count) = (column + together, count + 1);
            }
        }
        (&self.segments[..count], (together * self.tap_weight_bytes).div_ceil(4))
    }

    /// Raises `peaks` to the bytes of all the windows.
    pub fn raise(&mut self, peaks: &mut Peaks) {
        for pattern in self.patterns() {
            let pixels = &self.pixels[pattern.pixels.clone()];
            let (segments, steps) = self.segments(&pattern);
            // SAFETY: these are the segments that the tiles read.
            unsafe { peaks.include(pixels, segments, steps) };
        }
    }
}

/// The compiler turns this into wide stores, which the shallowest layers feel.
#[inline]
fn list_evenly(pixels: &mut [Pixel], first: Pixel, step: Pixel) {
    let nth = move |index: usize| [0, 1].map(|part| first[part].wrapping_add(index.wrapping_mul(step[part])));
    with_simd!(|_simd| pixels.iter_mut().enumerate().for_each(|(index, pixel)| *pixel = nth(index)))
}

/// Each image that the lines touch, with its rows among them.
#[inline]
fn by_image(lines: Range<usize>, height: usize) -> impl Iterator<Item = (usize, Range<usize>)> + Clone {
    (lines.start / height..lines.end.div_ceil(height))
        .map(move |image| (image, lines.start.saturating_sub(image * height)..height.min(lines.end - image * height)))
}
