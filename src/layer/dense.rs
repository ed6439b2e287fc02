//! The loop nest of an NHWC convolution.
//!
//! It is the matrix driver's turned inside out, since here the right operand is packed already and the left one is what
//! may need a copy: a region of the input stays in the second-level cache while small blocks of weights pass it, each
//! prefetching the next. Tiles sum the whole depth, so the sums never leave the registers.

use std::ops::Range;

use super::assert_fits;
use super::grouping::Grouping;
use super::staging::{room_for, take};
use super::weights::PanelWeights;
use super::windows::{Fetched, Region, Windows};
use crate::error::Result;
use crate::gemm::{Convolution, Cut};
use crate::isa::level;
use crate::kernel::layer::{Block, DenseTiles, LayerKernel, Peaks, Sink, Stager, Stops};
use crate::kernel::product::{Format, MAX_ROWS};
use crate::tensor::Encoding;
use crate::threads::Threads;

/// The bounds on a region's input. All the weights pass each region, so more weights deserve a larger one.
const REGION_BYTES: Range<usize> = 128 << 10..448 << 10;
const MOST_REGION_PIXELS: usize = 1024;
/// Weights that the pixels pass at a time, unless one panel is more.
const BLOCK_BYTES: usize = 24 << 10;
/// Fewer pixels than this do not repay a search of the weights for steps that could saturate.
const FEWEST_PIXELS_FOR_PEAKS: usize = 12;
const SAMPLE_PIXELS: usize = 8;

pub struct Dense {
    kernel: &'static LayerKernel,
    input: Encoding,
    /// How tiles read it. Even and odd words leave the weights in order, so that saturating tiles can share them.
    format: Format,
    grouping: Grouping,
    /// Groups that share a tile count as one here.
    weights: PanelWeights,
}

impl Dense {
    pub fn new(shape: &Convolution, input: Encoding, weights: &[u8]) -> Result<Self> {
        let kernel = LayerKernel::choose(level(), input.dtype, false);
        let grouping = Grouping::new(shape, kernel, input.dtype);
        let (grown, mut shape) = (grouping.weights(shape, weights)?, grouping.shape(shape));
        (shape.groups, shape.output_channels) =
            (shape.groups / grouping.abreast, shape.output_channels * grouping.abreast);
        let shares_weights =
            kernel.has_saturating_tiles() && shape.groups == 1 && shape.input_channels.is_multiple_of(4);
        let format = if shares_weights { Format::I16EvenOdd } else { kernel.input };
        let weights = PanelWeights::new(&shape, kernel, format, grown.as_deref().unwrap_or(weights))?;
        Ok(Self { kernel, input, format, grouping, weights })
    }

    pub fn repeats(&self) -> usize {
        self.grouping.repeated
    }

    pub fn zero(&self) -> i32 {
        self.input.zero_point + Stager::added(self.input.dtype, self.format)
    }

    pub fn run(&self, shape: &Convolution, input: &[u8], sink: &Sink, threads: Threads) -> Result {
        let shape = &self.grouping.shape(shape);
        assert_fits(shape, self.input.dtype, input, sink);
        let windows = Windows::new(shape, input, self.input, self.format);
        let workers = threads.workers_for(self.nanos(shape));
        let plan = Plan::new(shape, &windows, self, workers);
        let (lines, columns) = (plan.lines.longest(), plan.columns.longest());
        let mut scratch_bytes = windows.scratch_bytes(lines, columns, plan.groups.longest());
        let tries_bytes = self.format == Format::I16EvenOdd && lines * columns >= FEWEST_PIXELS_FOR_PEAKS;
        if tries_bytes {
            // The windows of bytes need no more than those of words.
            let [peaks, stops] = self.lengths_for_peaks();
            scratch_bytes += room_for::<u32>(peaks) + room_for::<usize>(stops);
        }
        threads.for_each(workers, plan.tasks(), scratch_bytes, |task, scratch| {
            let (region, mut vectors) = plan.task(task);
            if tries_bytes {
                vectors.start = self.try_bytes(shape, input, sink, &region, vectors.clone(), scratch);
            }
            if !vectors.is_empty() {
                Task::new(self, shape, sink, &windows, &region, scratch).pass_weights(region.groups, vectors);
            }
        })
    }

    /// Does as much of a task as suits the saturating tiles, and gives the first vector that is left.
    fn try_bytes(
        &self,
        shape: &Convolution,
        input: &[u8],
        sink: &Sink,
        region: &Region,
        vectors: Range<usize>,
        mut scratch: &mut [u8],
    ) -> usize {
        let (windows, [peaks, stops]) = (Windows::new(shape, input, self.input, Format::U8), self.lengths_for_peaks());
        let mut peaks = Peaks::new(take(&mut scratch, peaks), take(&mut scratch, stops));
        // Where they do not suit, a few pixels and one panel usually show it.
        let first = |range: &Range<usize>, count: usize| range.start..range.end.min(range.start + count);
        let sample =
            Region { lines: first(&region.lines, 1), columns: first(&region.columns, SAMPLE_PIXELS), groups: 0..1 };
        windows.fetch(&sample, scratch).raise(&mut peaks);
        if self.stops(&mut peaks, vectors.start, self.weights.panel_vectors.min(vectors.len()), 1).is_none() {
            return vectors.start;
        }
        let mut task = Task::new(self, shape, sink, &windows, region, scratch);
        task.fetched.raise(&mut peaks);
        Task { peaks: Some(peaks), ..task }.pass_weights(0..1, vectors)
    }

    /// Those of some panels of `width` vectors, from the vector `first`.
    fn stops<'a>(&self, peaks: &'a mut Peaks, first: usize, width: usize, panels: usize) -> Option<Stops<'a>> {
        let weights = &self.weights.from(0, first)[..panels * width * self.weights.vector_bytes];
        peaks.stops(weights, 4 * self.kernel.lanes * width)
    }

    fn lengths_for_peaks(&self) -> [usize; 2] {
        let vector_bytes = 4 * self.kernel.lanes;
        let steps = self.weights.vector_bytes / vector_bytes;
        Peaks::lengths(steps, steps.max(BLOCK_BYTES / vector_bytes))
    }

    /// About how long one thread takes. An output costs as much as a few steps.
    fn nanos(&self, shape: &Convolution) -> u64 {
        let weights = shape.groups / self.grouping.abreast
            * self.weights.vectors
            * (self.weights.vector_bytes + 16 * self.kernel.lanes);
        let products = weights as f32 / self.input.dtype.size() as f32 * (shape.images * shape.pixels()) as f32;
        (products / self.kernel.speed as f32 + weights as f32 / 64.0) as u64
    }
}

struct Task<'a> {
    route: &'a Dense,
    shape: &'a Convolution,
    sink: &'a Sink<'a>,
    fetched: Fetched<'a>,
    /// About how many steps all the tiles take for one panel.
    tile_steps: usize,
    group_bytes: usize,
    /// For saturating tiles.
    peaks: Option<Peaks<'a>>,
}

impl<'a> Task<'a> {
    #[inline]
    fn new(
        route: &'a Dense,
        shape: &'a Convolution,
        sink: &'a Sink,
        windows: &Windows,
        region: &Region,
        scratch: &'a mut [u8],
    ) -> Self {
        let fetched = windows.fetch(region, scratch);
        let tile_steps =
            fetched.patterns().map(|pattern| pattern.pixels.len().div_ceil(MAX_ROWS) * fetched.steps(&pattern)).sum();
        Self { route, shape, sink, fetched, tile_steps, group_bytes: windows.group_bytes, peaks: None }
    }

    /// Computes some vectors of each group's output channels, from the start of a panel, for the pixels of a region.
    /// Gives the vector that it came to: saturating tiles stop at the first block that does not suit them.
    fn pass_weights(&mut self, groups: Range<usize>, vectors: Range<usize>) -> usize {
        let &Dense { ref weights, kernel, grouping: Grouping { abreast, .. }, .. } = self.route;
        let (groups, channels) = (groups.start / abreast..groups.end / abreast, abreast * self.shape.output_channels);
        let (panel_vectors, group_bytes) = (weights.panel_vectors, abreast * self.group_bytes);
        let block_panels = (BLOCK_BYTES / (panel_vectors * weights.vector_bytes)).max(1);
        let block = |group: usize, first: usize, width: usize| Block {
            weights: weights.from(group, first).as_ptr(),
            panel_bytes: width * weights.vector_bytes,
            first_channel: group * channels + first * kernel.lanes,
            end_channel: (group + 1) * channels,
            panel_channels: width * kernel.lanes,
            input: (group - groups.start) * group_bytes,
            panel_input: 0,
        };
        if weights.vectors == panel_vectors {
            for group in groups.clone().step_by(block_panels) {
                let (end, block) = (groups.end.min(group + block_panels), block(group, 0, panel_vectors));
                let block =
                    Block { end_channel: end * channels, panel_channels: channels, panel_input: group_bytes, ..block };
                if !self.pass(block, panel_vectors, end - group, end < groups.end) {
                    return vectors.start;
                }
            }
            return vectors.end;
        }
        let whole_panels = vectors.end - vectors.len() % panel_vectors;
        for group in groups.clone() {
            let mut first = vectors.start;
            while first < vectors.end {
                let end = if first < whole_panels {
                    whole_panels.min(first + block_panels * panel_vectors)
                } else {
                    vectors.end
                };
                let (width, end_channel) =
                    (panel_vectors.min(end - first), group * channels + channels.min(end * kernel.lanes));
                let block = Block { end_channel, ..block(group, first, width) };
                if !self.pass(block, width, (end - first) / width, end < vectors.end || group + 1 < groups.end) {
                    return first;
                }
                first = end;
            }
        }
        vectors.end
    }

    /// Takes all the pixels past a block of panels, and meanwhile prefetches as many bytes beyond it if `more` follow.
    /// Gives false, and does nothing, if too many steps could saturate.
    #[inline]
    fn pass(&mut self, block: Block, width: usize, panels: usize, more: bool) -> bool {
        let mut stops = None;
        if let Some(peaks) = &mut self.peaks {
            stops = self.route.stops(peaks, block.first_channel / self.route.kernel.lanes, width, panels);
            if stops.is_none() {
                return false;
            }
        }
        let share = block.panel_bytes.div_ceil(self.tile_steps.max(1));
        let (mut ahead, ahead_step) = match more {
            true => (block.weights.wrapping_add(panels * block.panel_bytes), share.min(64)),
            false => (std::ptr::from_ref(self.route).cast(), 0),
        };
        let ends_halfway = self.fetched.ends_halfway;
        for pattern in self.fetched.patterns() {
            let pixels = &self.fetched.pixels[pattern.pixels.clone()];
            let (segments, steps) = self.fetched.segments(&pattern);
            let mut tiles =
                DenseTiles { pixels, segments, steps, ends_halfway, block, stops, sink: self.sink, ahead, ahead_step };
            // SAFETY: the windows and the panels were made for this kernel and shape, `run` checked the sink, and each
            // output belongs to one task.
            unsafe { self.route.kernel.dense(width, self.route.grouping.abreast > 1, &mut tiles) };
            ahead = tiles.ahead;
        }
        true
    }
}

/// A task is one region, with some groups, and some of their panels. Lines are cut only if each is a region of its own.
struct Plan {
    lines: Cut,
    columns: Cut,
    groups: Cut,
    vectors: Cut,
}

impl Plan {
    #[inline]
    fn new(shape: &Convolution, windows: &Windows, route: &Dense, workers: usize) -> Self {
        let (weights, abreast) = (&route.weights, route.grouping.abreast);
        let (lines, width) = (shape.images * shape.output_height, shape.output_width);
        let groups = Cut::new(shape.groups, windows.most_groups, abreast);
        let weight_bytes = groups.longest() / abreast * weights.vectors * weights.vector_bytes;
        let budget = (weight_bytes / 2).clamp(REGION_BYTES.start, REGION_BYTES.end);
        let (mut most_lines, mut most_columns) =
            ((MOST_REGION_PIXELS / width).clamp(1, lines), width.min(MOST_REGION_PIXELS));
        while windows.bytes(most_lines, most_columns, groups.longest()) > budget && most_lines * most_columns > MAX_ROWS
        {
            let length = if most_lines > 1 { &mut most_lines } else { &mut most_columns };
            *length = *length * 3 / 4;
        }
        let mut plan = Self {
            lines: Cut::new(lines, most_lines, 1),
            columns: Cut::new(width, most_columns, MAX_ROWS),
            groups,
            vectors: Cut::new(weights.vectors, weights.vectors, weights.panel_vectors),
        };
        let pixel_bytes = groups.longest() * shape.output_channels * route.input.dtype.size();
        // Each share of the pixels reads all the weights. Each share of the weights reads all the input, and leaves
        // outputs that the next layer must fetch from another core.
        while !plan.tasks().is_multiple_of(workers) && plan.tasks() < 8 * workers {
            let input_bytes = windows.bytes(plan.lines.longest(), plan.columns.longest(), plan.groups.longest());
            let output_bytes = plan.lines.longest() * plan.columns.longest() * pixel_bytes;
            let channels = if plan.groups.can_be_finer() { &mut plan.groups } else { &mut plan.vectors };
            let pixels = if plan.lines.can_be_finer() { &mut plan.lines } else { &mut plan.columns };
            let weights_first = weight_bytes > 2 * (input_bytes + output_bytes) * channels.parts;
            match (channels.can_be_finer(), pixels.can_be_finer()) {
                (true, pixels_too) if weights_first || !pixels_too => channels.parts += 1,
                (_, true) => pixels.parts += 1,
                _ => break,
            }
        }
        plan
    }

    #[inline]
    fn tasks(&self) -> usize {
        self.lines.parts * self.columns.parts * self.groups.parts * self.vectors.parts
    }

    #[inline]
    fn task(&self, index: usize) -> (Region, Range<usize>) {
        let (index, vectors) = (index / self.vectors.parts, self.vectors.part(index % self.vectors.parts));
        let (index, groups) = (index / self.groups.parts, self.groups.part(index % self.groups.parts));
        let (lines, columns) =
            (self.lines.part(index / self.columns.parts), self.columns.part(index % self.columns.parts));
        (Region { lines, columns, groups }, vectors)
    }
}
