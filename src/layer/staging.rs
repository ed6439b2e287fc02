//! Which cells of the padded input a staged copy holds, along each axis.

use std::ops::Range;

use crate::kernel::layer::{PADDING, Piece};
use crate::shape::Axis;

/// An axis of a staged copy. Windows either share a stretch of the padded input, or each has its own taps side by side,
/// which bounds the copy however large the stride and the dilation are.
#[derive(Clone, Copy)]
pub struct StagedAxis {
    axis: Axis,
    shared: bool,
}

impl StagedAxis {
    /// Neighbouring taps are neighbours in the copy.
    pub fn with_adjacent_taps(axis: Axis) -> Self {
        Self { axis, shared: (axis.dilation == 1 || axis.kernel == 1) && axis.stride <= axis.kernel }
    }

    /// The shorter copy, for so many outputs.
    pub fn shortest(axis: Axis, outputs: usize) -> Self {
        let [shared, apart] = [true, false].map(|shared| Self { axis, shared });
        if axis.stride <= axis.kernel && shared.cells(outputs) <= apart.cells(outputs) { shared } else { apart }
    }

    /// Staged cells from one window to the next.
    #[inline]
    pub fn advance(&self) -> usize {
        if self.shared { self.axis.stride } else { self.axis.kernel }
    }

    /// Staged cells from a window's start to a tap.
    #[inline]
    pub fn tap(&self, tap: usize) -> usize {
        if self.shared { tap * self.axis.dilation } else { tap }
    }

    /// The length of the copy for so many outputs, at least 1.
    #[inline]
    pub fn cells(&self, outputs: usize) -> usize {
        (outputs - 1) * self.advance() + self.tap(self.axis.kernel - 1) + 1
    }

    /// The input element in a cell of the copy that starts with output `first`, unless that is padding.
    #[inline]
    pub fn element(&self, first: usize, cell: usize) -> Option<usize> {
        let Axis { kernel, stride, dilation, .. } = self.axis;
        let offset = if self.shared { cell } else { cell / kernel * stride + cell % kernel * dilation };
        self.axis.element_at(first * stride + offset)
    }

    /// Lists the pieces of a staged row, which takes `channels` of each `pixel` elements. There is room for each cell.
    #[inline]
    pub fn pieces<'a>(
        &self,
        outputs: Range<usize>,
        channels: Range<usize>,
        pixel: usize,
        room: &'a mut [Piece],
    ) -> &'a [Piece] {
        let Axis { input, kernel, stride, dilation, pad_before, .. } = self.axis;
        let mut count = 0;
        let mut push = |first: usize, length: usize| {
            if length > 0 {
                room[count] = [first, length];
                count += 1;
            }
        };
        let mut push_cells = |start: usize, length: usize| {
            let inside = |cell: usize| cell.clamp(pad_before, pad_before + input) - pad_before;
            let (before, pixels) =
                (pad_before.saturating_sub(start).min(length), inside(start)..inside(start + length));
            push(PADDING, before * channels.len());
            if channels.len() == pixel {
                push(pixels.start * pixel, pixels.len() * pixel);
            } else {
                pixels.clone().for_each(|index| push(index * pixel + channels.start, channels.len()));
            }
            push(PADDING, (length - before - pixels.len()) * channels.len());
        };
        if self.shared {
            push_cells(outputs.start * stride, self.cells(outputs.len()));
        } else if dilation == 1 {
            outputs.for_each(|output| push_cells(output * stride, kernel));
        } else {
            outputs.for_each(|output| (0..kernel).for_each(|tap| push_cells(output * stride + tap * dilation, 1)));
        }
        &room[..count]
    }
}

/// Splits off the start of `scratch`, and keeps the rest aligned.
#[inline]
pub fn take<'a, T: bytemuck::Pod>(scratch: &mut &'a mut [u8], count: usize) -> &'a mut [T] {
    let part = scratch.split_off_mut(..room_for::<T>(count)).expect("scratch is too short");
    bytemuck::cast_slice_mut(&mut part[..count * size_of::<T>()])
}

/// The bytes that [`take`] uses.
#[inline]
pub fn room_for<T>(count: usize) -> usize {
    (count * size_of::<T>()).next_multiple_of(64)
}
