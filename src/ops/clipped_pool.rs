//! Pooling as Caffe has it: the caller chooses the size of the output, and windows are clipped to the image.

use std::ops::Range;

use crate::error::{Result, ensure};
use crate::kernel::window::{
    FloatOrder, FloatSum, FloatWeights, Keep, Largest, Order, PerArea, Position, Sweep, Winner, slide_without_failing,
};
use crate::operand::check_same_length;
use crate::shape::{Axis, check_length, elements};
use crate::threads::Threads;

/// How the windows of a [`ClippedPool`] move along one axis. Window `i` starts at element `i * stride - pad`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClippedAxis {
    pub input: u32,
    pub output: u32,
    pub kernel: u32,
    pub stride: u32,
    pub pad: u32,
}

/// Pools the planes of `input` until the output is full, which may be in the middle of a plane.
#[derive(Clone, Copy, Debug)]
pub struct ClippedPool<'a> {
    pub y: ClippedAxis,
    pub x: ClippedAxis,
    /// Every plane that the output reaches.
    pub input: &'a [f32],
}

/// A rectangle of output that is swept at once.
struct Part<'a> {
    sweep: Sweep,
    input: &'a [f32],
    /// Where `input` starts in its plane.
    origin: usize,
    output: Range<usize>,
}

impl ClippedAxis {
    /// The axis as it looks from window `first` on, and the elements that lie before it.
    fn starting_at(&self, first: usize) -> (Axis, usize) {
        let [input, kernel, stride, pad] = [self.input, self.kernel, self.stride, self.pad].map(|size| size as usize);
        let cell = first * stride;
        let (pad_before, skipped) = (pad.saturating_sub(cell), cell.saturating_sub(pad).min(input));
        let pad_after = (input + 2 * pad).saturating_sub(cell).min(pad);
        (Axis { stride, pad_before, pad_after, ..Axis::new(input - skipped, kernel) }, skipped)
    }
}

impl<'a> ClippedPool<'a> {
    /// The largest element of each window, and at least `f32::MIN`; NaN is skipped. `indices` gets the place of the first
    /// such element in its plane, or -1 if none is above `f32::MIN`.
    pub fn max(&self, output: &mut [f32], mut indices: Option<&mut [i32]>, threads: Threads) -> Result {
        check_same_length("indices", indices.as_deref().map_or(output.len(), <[_]>::len), "output", output.len())?;
        self.for_each_part(output.len(), |Part { sweep, input, origin, output: range }| {
            let maxima = &mut output[range.clone()];
            slide_without_failing(threads, &sweep, &Largest(FloatOrder::<true>::FINITE), &Keep, input, maxima);
            let Some(indices) = &mut indices else { return };
            slide_without_failing(
                threads,
                &sweep,
                &Winner(&sweep),
                &Position { maxima, origin },
                input,
                &mut indices[range],
            )
        })
    }

    /// The running sum of each window, row by row, divided by the area of the window clipped to the padded image.
    pub fn average(&self, output: &mut [f32], threads: Threads) -> Result {
        let sum = FloatSum { weights: FloatWeights::Shared(&1.0), order: Order::Rows, bias: None };
        self.for_each_part(output.len(), |part| {
            slide_without_failing(
                threads,
                &part.sweep,
                &sum,
                &PerArea::new(&part.sweep),
                part.input,
                &mut output[part.output],
            )
        })
    }

    /// Checks everything, and visits the whole planes, then the whole rows, and then the rest of `count` outputs.
    fn for_each_part(&self, count: usize, mut visit: impl FnMut(Part<'a>)) -> Result {
        for (name, axis) in [("height", self.y), ("width", self.x)] {
            ensure!(axis.kernel >= 1, "the kernel {name} is 0; it must be at least 1");
            ensure!(axis.stride >= 1, "the stride in {name} is 0; it must be at least 1");
            ensure!(axis.output >= 1 || count == 0, "the output {name} is 0, but there are {count} outputs");
            ensure!(
                axis.output.max(axis.stride) <= i32::MAX as u32,
                "the output or stride in {name} is above 2^31 - 1"
            );
        }
        if count == 0 {
            return Ok(());
        }
        let [height, width, rows, columns] =
            [self.y.input, self.x.input, self.y.output, self.x.output].map(|n| n as usize);
        let plane = elements("an output plane", &[rows, columns])?;
        check_length("input", self.input.len(), &[count.div_ceil(plane), height, width])?;

        let (planes, last_row) = (count / plane, count % plane / columns);
        let last_plane = planes * height * width;
        let parts = [(0, 0, [planes, rows, columns]), (last_plane, 0, [1, last_row, columns])];
        let mut done = 0;
        for (start, first_row, sizes) in parts.into_iter().chain([(last_plane, last_row, [1, 1, count % columns])]) {
            let [planes, output_height, output_width] = sizes;
            let output = done..done + planes * output_height * output_width;
            done = output.end;
            if !output.is_empty() {
                let ((y, skipped), (x, _)) = (self.y.starting_at(first_row), self.x.starting_at(0));
                let sweep = Sweep { height: y, width: x, output_height, output_width, channels: planes, multiplier: 1 };
                let origin = skipped * width;
                visit(Part { sweep, input: &self.input[start + origin..], origin, output });
            }
        }
        Ok(())
    }
}
