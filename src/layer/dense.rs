//! The loop nest of an NHWC convolution.
//!
//! It is the matrix driver's turned inside out, since here the right operand is packed already and the left one is what
//! may need a copy: a region of the input stays in the second-level cache while small blocks of weights pass it, each
//! prefetching the next. Tiles sum the whole depth, so the sums never leave the registers.

use std::ops::Range;

use super::assert_fits;
use super::weights::PanelWeights;
use super::windows::{Region, Windows};
use crate::error::Result;
use crate::gemm::{Convolution, Cut};
use crate::isa::level;
use crate::kernel::layer::{DenseTiles, LayerKernel, Place, Sink};
use crate::kernel::product::MAX_ROWS;
use crate::shape::Axis;
use crate::tensor::Encoding;
use crate::threads::Threads;

/// The bounds on a region's input. All the weights pass each region, so more weights deserve a larger one.
const REGION_BYTES: Range<usize> = 128 << 10..448 << 10;
const MOST_REGION_PIXELS: usize = 1024;
/// Weights that the pixels pass at a time, unless one panel is more.
const BLOCK_BYTES: usize = 24 << 10;

pub struct Dense {
    kernel: &'static LayerKernel,
    input: Encoding,
    weights: PanelWeights,
}

impl Dense {
    pub fn new(shape: &Convolution, input: Encoding, weights: &[u8]) -> Result<Self> {
        let kernel = LayerKernel::choose(level(), input.dtype, false);
        Ok(Self { kernel, input, weights: PanelWeights::new(shape, kernel, input.dtype, weights)? })
    }

    pub fn zero(&self) -> i32 {
        self.input.zero_point + self.kernel.input.added_to(self.input.dtype)
    }

    pub fn run(&self, shape: &Convolution, input: &[u8], sink: &Sink, threads: Threads) -> Result {
        assert_fits(shape, self.input.dtype, input, sink);
        let shape = &as_one_line(shape);
        let windows = Windows::new(shape, input, self.input, self.kernel);
        let workers = threads.workers_for(self.nanos(shape));
        let plan = Plan::new(shape, &windows, &self.weights, workers);
        let scratch_bytes = windows.scratch_bytes(plan.lines.longest(), plan.columns.longest());
        threads.for_each(workers, plan.tasks(), scratch_bytes, |task, scratch| {
            let (region, group, vectors) = plan.task(task);
            let (starts, segments) = windows.fetch(group, &region, scratch);
            let first_pixel = region.lines.start * shape.output_width + region.columns.start;
            self.pass_weights(shape, Pixels { starts, segments, first: first_pixel }, group, vectors, sink);
        })
    }

    /// About how long one thread takes. An output costs as much as a few steps.
    fn nanos(&self, shape: &Convolution) -> u64 {
        let weights = shape.groups * self.weights.vectors * (self.weights.vector_bytes + 16 * self.kernel.lanes);
        let products = weights as f32 / self.input.dtype.size() as f32 * (shape.images * shape.pixels()) as f32;
        (products / self.kernel.speed as f32 + weights as f32 / 64.0) as u64
    }

    /// Computes some vectors of a group's output channels, from the start of a panel, for the pixels of a region.
    fn pass_weights(&self, shape: &Convolution, pixels: Pixels, group: usize, vectors: Range<usize>, sink: &Sink) {
        let PanelWeights { steps, panel_vectors, vector_bytes, .. } = self.weights;
        let (lanes, stride) = (self.kernel.lanes, shape.groups * shape.output_channels);
        let block_vectors = (BLOCK_BYTES / (panel_vectors * vector_bytes)).max(1) * panel_vectors;
        let whole_panels = vectors.end - vectors.len() % panel_vectors;
        let mut first = vectors.start;
        while first < vectors.end {
            let end = if first < whole_panels { whole_panels.min(first + block_vectors) } else { vectors.end };
            let (weights, width) = (self.weights.from(group, first), panel_vectors.min(end - first));
            let channel = group * shape.output_channels + first * lanes;
            let columns = shape.output_channels.min(end * lanes) - first * lanes;
            // Each tile reads a whole panel, and meanwhile prefetches its share of as many bytes beyond the block.
            let share = (4 * lanes * width).div_ceil(pixels.starts.len().div_ceil(MAX_ROWS)).min(64);
            let (ahead, ahead_step) = match end < vectors.end {
                true => (weights[(end - first) * vector_bytes..].as_ptr(), share),
                false => (std::ptr::from_ref(self).cast(), 0),
            };
            let mut tiles = DenseTiles {
                windows: pixels.starts,
                segments: pixels.segments,
                steps,
                weights: weights.as_ptr(),
                channel,
                sink,
                place: Place { offset: pixels.first * stride + channel, stride, rows: 0, columns },
                ahead,
                ahead_step,
            };
            // SAFETY: the windows and the panels were made for this kernel and shape, `run` checked the sink, and each
            // output belongs to one task.
            unsafe { self.kernel.dense(width, &mut tiles) };
            first = end;
        }
    }
}

struct Pixels<'a> {
    starts: &'a [*const u8],
    segments: &'a [usize],
    /// Counted through the batch.
    first: usize,
}

/// If each pixel is its own window, the batch is one long line, which can be cut anywhere.
#[inline]
fn as_one_line(shape: &Convolution) -> Convolution {
    let plain = |axis: Axis| axis == Axis { dilation: axis.dilation, ..Axis::new(axis.input, 1) };
    if !plain(shape.y) || !plain(shape.x) {
        return *shape;
    }
    let pixels = shape.images * shape.pixels();
    Convolution {
        images: 1,
        y: Axis::new(1, 1),
        x: Axis::new(pixels, 1),
        output_height: 1,
        output_width: pixels,
        ..*shape
    }
}

/// A task is one region, one group, and some of its panels. Lines are cut only if each is a region of its own.
struct Plan {
    lines: Cut,
    columns: Cut,
    groups: usize,
    vectors: Cut,
}

impl Plan {
    #[inline]
    fn new(shape: &Convolution, windows: &Windows, weights: &PanelWeights, workers: usize) -> Self {
        let (lines, width) = (shape.images * shape.output_height, shape.output_width);
        let weight_bytes = weights.vectors * weights.vector_bytes;
        let budget = (weight_bytes / 2).clamp(REGION_BYTES.start, REGION_BYTES.end);
        let (mut most_lines, mut most_columns) =
            ((MOST_REGION_PIXELS / width).clamp(1, lines), width.min(MOST_REGION_PIXELS));
        while windows.bytes(most_lines, most_columns) > budget && most_lines * most_columns > MAX_ROWS {
            let length = if most_lines > 1 { &mut most_lines } else { &mut most_columns };
            *length = *length * 3 / 4;
        }
        let mut plan = Self {
            lines: Cut::new(lines, most_lines, 1),
            columns: Cut::new(width, most_columns, MAX_ROWS),
            groups: shape.groups,
            vectors: Cut::new(weights.vectors, weights.vectors, weights.panel_vectors),
        };
        // Each share of the pixels reads all the weights, and each share of the weights all the input.
        while !plan.tasks().is_multiple_of(workers) && plan.tasks() < 8 * workers {
            let input_bytes = windows.bytes(plan.lines.longest(), plan.columns.longest());
            let pixels = if plan.lines.can_be_finer() { &mut plan.lines } else { &mut plan.columns };
            let weights_first = weight_bytes > 2 * input_bytes * plan.vectors.parts;
            match (plan.vectors.can_be_finer(), pixels.can_be_finer()) {
                (true, pixels_too) if weights_first || !pixels_too => plan.vectors.parts += 1,
                (_, true) => pixels.parts += 1,
                _ => break,
            }
        }
        plan
    }

    #[inline]
    fn tasks(&self) -> usize {
        self.lines.parts * self.columns.parts * self.groups * self.vectors.parts
    }

    #[inline]
    fn task(&self, index: usize) -> (Region, usize, Range<usize>) {
        let (index, vectors) = (index / self.vectors.parts, self.vectors.part(index % self.vectors.parts));
        let (index, group) = (index / self.groups, index % self.groups);
        let (lines, columns) =
            (self.lines.part(index / self.columns.parts), self.columns.part(index % self.columns.parts));
        (Region { lines, columns }, group, vectors)
    }
}
