//! The windows of an NHWC convolution, as the left rows of a product: one contiguous segment for each kernel row.
//!
//! Where the input has them so, they are read in place. Otherwise a region of it is staged, with its padding, and never
//! expanded window by window unless that is the smaller copy.

use std::ops::Range;
use std::ptr;

use super::staging::{StagedAxis, room_for, take};
use crate::dtype::DType;
use crate::gemm::Convolution;
use crate::kernel::layer::{LayerKernel, Piece, STAGE_OVERRUN, Stager};
use crate::shape::Axis;
use crate::tensor::Encoding;

/// Outputs that follow each other: whole lines, or a part of one. Lines are counted through the batch.
pub struct Region {
    pub lines: Range<usize>,
    pub columns: Range<usize>,
}

impl Region {
    pub fn pixels(&self) -> usize {
        self.lines.len() * self.columns.len()
    }
}

pub struct Windows<'a> {
    shape: &'a Convolution,
    input: &'a [u8],
    dtype: DType,
    /// None if the input is read in place.
    stager: Option<Stager>,
    y: StagedAxis,
    x: StagedAxis,
    /// Bytes in a staged pixel.
    cell_bytes: usize,
}

impl<'a> Windows<'a> {
    #[inline]
    pub fn new(shape: &'a Convolution, input: &'a [u8], encoding: Encoding, kernel: &LayerKernel) -> Self {
        let (Convolution { y, x, groups, input_channels, .. }, dtype) = (*shape, encoding.dtype);
        let inside = |axis: Axis, outputs: usize| {
            axis.pad_before == 0 && (outputs - 1) * axis.stride + (axis.kernel - 1) * axis.dilation < axis.input
        };
        let in_place = kernel.input.holds(dtype)
            && inside(y, shape.output_height)
            && inside(x, shape.output_width)
            && (x.kernel == 1 || x.dilation == 1 && groups == 1)
            // The last step of a segment must not reach past it.
            && (x.kernel * input_channels * dtype.size()).is_multiple_of(4);
        Self {
            shape,
            input,
            dtype,
            stager: (!in_place).then(|| Stager::new(dtype, kernel.input, encoding.zero_point)),
            y: StagedAxis::with_adjacent_taps(y),
            x: StagedAxis::with_adjacent_taps(x),
            cell_bytes: input_channels * kernel.input.size(),
        }
    }

    /// At most how many bytes the tiles read for a region of this size.
    #[inline]
    pub fn bytes(&self, lines: usize, columns: usize) -> usize {
        let images = self.shape.images.min((lines - 1).div_ceil(self.shape.output_height) + 1);
        let rows = lines * self.y.advance() + images * (self.y.cells(1) - self.y.advance());
        rows.saturating_mul(self.x.cells(columns)).saturating_mul(self.cell_bytes)
    }

    /// What [`Self::fetch`] needs for a region no larger than this.
    #[inline]
    pub fn scratch_bytes(&self, lines: usize, columns: usize) -> usize {
        let staged = || room_for::<Piece>(self.x.cells(columns)) + self.bytes(lines, columns) + STAGE_OVERRUN;
        room_for::<usize>(lines * columns)
            + room_for::<usize>(self.shape.y.kernel)
            + self.stager.map_or(0, |_| staged())
    }

    /// The start of each window, and the bytes from there to each segment. A segment can be read to a whole step.
    pub fn fetch<'s>(
        &self,
        group: usize,
        region: &Region,
        mut scratch: &'s mut [u8],
    ) -> (&'s [*const u8], &'s [usize]) {
        let (Convolution { y, x, input_channels, output_height, .. }, columns) = (*self.shape, &region.columns);
        // SAFETY: any bits are a pointer.
        let starts = unsafe { take::<usize>(&mut scratch, region.pixels()).align_to_mut::<*const u8>().1 };
        let segments = take::<usize>(&mut scratch, y.kernel);
        let (pixel, size) = (self.shape.groups * input_channels, self.dtype.size());
        let (channels, row_bytes) = (group * input_channels..(group + 1) * input_channels, x.input * pixel * size);
        let input_row =
            |image: usize, row: usize| self.input[(image * y.input + row) * row_bytes..][..row_bytes].as_ptr();
        let mut lines = starts.chunks_exact_mut(columns.len());
        let mut list_line = |first: *const u8, advance: usize| {
            let line = lines.next().into_iter().flatten();
            line.enumerate().for_each(|(column, start)| *start = first.wrapping_add(column.wrapping_mul(advance)));
        };

        let Some(stager) = self.stager else {
            segments.iter_mut().enumerate().for_each(|(row, segment)| *segment = row * y.dilation * row_bytes);
            for (image, rows) in by_image(region.lines.clone(), output_height) {
                for row in rows {
                    let offset = (image * y.input + row * y.stride) * row_bytes;
                    let offset = offset + (columns.start * x.stride * pixel + channels.start) * size;
                    list_line(self.input.as_ptr().wrapping_add(offset), x.stride.wrapping_mul(pixel * size));
                }
            }
            return (starts, segments);
        };

        let pieces = self.x.pieces(columns.clone(), channels, pixel, take(&mut scratch, self.x.cells(columns.len())));
        let pitch = self.x.cells(columns.len()) * self.cell_bytes;
        segments.iter_mut().enumerate().for_each(|(row, segment)| *segment = row * pitch);
        let mut target = scratch[..self.bytes(region.lines.len(), columns.len()) + STAGE_OVERRUN].as_mut_ptr();
        for (image, rows) in by_image(region.lines.clone(), output_height) {
            for row in 0..rows.len() {
                list_line(target.wrapping_add(row * self.y.advance() * pitch), self.x.advance() * self.cell_bytes);
            }
            for cell in 0..self.y.cells(rows.len()) {
                let source = self.y.element(rows.start, cell).map_or(ptr::null(), |row| input_row(image, row));
                // SAFETY: the pieces are within a row, and `bytes` counts every staged row.
                unsafe { stager.copy(source, pieces, target) };
                target = target.wrapping_add(pitch);
            }
        }
        (starts, segments)
    }
}

/// Each image that the lines touch, with its rows among them.
#[inline]
fn by_image(lines: Range<usize>, height: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
    (lines.start / height..lines.end.div_ceil(height))
        .map(move |image| (image, lines.start.saturating_sub(image * height)..height.min(lines.end - image * height)))
}
