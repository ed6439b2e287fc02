//! The patches of an NCHW convolution, as a right operand that is never built whole.
//!
//! A column is an output pixel and a row is a tap: (channel, kernel row, kernel column), the order of OIHW weights, which
//! are therefore the left operand as they are. Rows are [staged](stage) a few at a time, and then packed like any others.

mod gather;
mod product;
mod stage;

use super::plan::{Appetite, Preferences, Size};
use super::right::{Block, BlockRequest, Right, packed_block_bytes};
use crate::dtype::DType;
use crate::kernel::product::{Kernel, Region, pack_panels};
use crate::kernel::window::Sweep;
use crate::shape::Axis;
use crate::view::{Batch, Layout};
use stage::{MOST_TAPS, OVERRUN, Outputs, STAGE_BYTES, Stage};

/// Rows this long are products of their own, so that staging whole rows stays cheap.
const WIDE_ROW: usize = 256;
/// Images with fewer pixels would leave lanes idle and use each weight too few times, so a batch shares its vectors.
const FEW_PIXELS: usize = 128;
/// With more filters than this for each input plane, a matrix product is faster than a sliding window.
const MOST_DEPTHWISE_MULTIPLIER: usize = 4;
const FEWEST_FILTERS_TO_PACK: usize = 16;

/// The checked shape of a convolution.
#[derive(Clone, Copy, Debug)]
pub struct Convolution {
    pub images: usize,
    pub groups: usize,
    /// In one group.
    pub input_channels: usize,
    /// In one group.
    pub output_channels: usize,
    pub y: Axis,
    pub x: Axis,
    pub output_height: usize,
    pub output_width: usize,
}

impl Convolution {
    pub fn pixels(&self) -> usize {
        self.output_height * self.output_width
    }

    pub fn taps(&self) -> usize {
        self.y.kernel * self.x.kernel
    }

    /// The convolution as a window over each plane, if it is depthwise and better done so.
    #[inline]
    pub fn as_sweep(&self) -> Option<Sweep> {
        let Self { y: height, x: width, output_height, output_width, output_channels: multiplier, .. } = *self;
        let sweep =
            Sweep { height, width, output_height, output_width, channels: self.groups * multiplier, multiplier };
        (self.input_channels == 1 && multiplier <= MOST_DEPTHWISE_MULTIPLIER).then_some(sweep)
    }

    /// Whether each product spans the batch, and so needs [`AcrossImages`](super::AcrossImages).
    pub fn spans_images(&self) -> bool {
        self.images > 1 && self.pixels() < FEW_PIXELS
    }

    /// The input itself as the right operand, if each pixel is its own patch.
    pub fn input_as_patches(&self) -> Option<Layout> {
        let plain = |axis: Axis| axis == Axis { dilation: axis.dilation, ..Axis::new(axis.input, 1) };
        let group = self.input_channels * self.pixels();
        let batch = Batch([(1, 0), (self.images, self.groups * group), (self.groups, group)]);
        (plain(self.y) && plain(self.x) && !self.spans_images())
            .then(|| Layout { batch, ..Layout::dense(self.input_channels, self.pixels()) })
    }

    /// How many products each image and group is cut into.
    fn strips(&self) -> usize {
        if self.output_width >= WIDE_ROW && self.input_as_patches().is_none() { self.output_height } else { 1 }
    }

    /// Products go through the images, then their strips, then the groups.
    pub fn size(&self) -> Size {
        let (count, columns) = match self.strips() {
            1 if self.spans_images() => (1, self.images * self.pixels()),
            1 => (self.images, self.pixels()),
            rows => (self.images * rows, self.output_width),
        };
        Size {
            count: count * self.groups,
            rows: self.output_channels,
            columns,
            depth: self.input_channels * self.taps(),
        }
    }

    pub fn weights(&self) -> Layout {
        let depth = self.input_channels * self.taps();
        let batch = Batch([(1, 0), (self.images * self.strips(), 0), (self.groups, self.output_channels * depth)]);
        Layout { batch, ..Layout::dense(self.output_channels, depth) }
    }

    /// The output, with each image and group as one product.
    pub fn planes(&self) -> Layout {
        let group = self.output_channels * self.pixels();
        let batch = Batch([(1, 0), (self.images, self.groups * group), (self.groups, group)]);
        Layout { batch, ..Layout::dense(self.output_channels, self.pixels()) }
    }

    pub fn output(&self) -> Layout {
        let (group, strips) = (self.output_channels * self.pixels(), self.strips());
        let batch = Batch([(self.images, self.groups * group), (strips, self.output_width), (self.groups, group)]);
        let columns = if strips == 1 { self.pixels() } else { self.output_width };
        Layout { batch, columns, ..Layout::dense(self.output_channels, self.pixels()) }
    }
}

#[derive(Clone, Copy)]
pub struct Patches<'a> {
    pub shape: &'a Convolution,
    /// The whole NCHW tensor.
    pub input: &'a [u8],
    pub dtype: DType,
    /// Each byte of the padding and of inserted cells.
    pub padding: u8,
}

impl Patches<'_> {
    /// The group and the outputs of a block.
    fn place_of(&self, request: &BlockRequest) -> (usize, Outputs) {
        let shape = self.shape;
        let (strip, group) = (request.product / shape.groups, request.product % shape.groups);
        let first_row = if shape.strips() == 1 { strip * shape.output_height } else { strip };
        (group, Outputs::new(shape, first_row, &request.columns))
    }

    /// A block of floats as rows of the staged planes, if those fit at once. That saves packing it.
    fn listed(&self, request: &BlockRequest, group: usize, outputs: &Outputs, scratch: &mut [u8]) -> Option<Block> {
        let (BlockRequest { depth, columns, .. }, length) = (request, 4 * request.columns.len());
        let (ends, staging) = scratch.split_at_mut(size_of::<*const u8>() * MOST_TAPS);
        // SAFETY: any bits are an address.
        let ends = unsafe { ends.align_to_mut::<*const u8>() }.1.get_mut(..depth.len())?;
        let mut stage = Stage::new(self, group, outputs.clone(), staging);
        if stage.taps_at_once(depth, 1) < depth.len() {
            return None;
        }
        let (planes, offsets) = stage.fill(depth.clone());
        for (end, &offset) in ends.iter_mut().zip(offsets) {
            *end = planes[offset as usize..][..length + OVERRUN].as_ptr().wrapping_add(length);
        }
        Some(Block::listed(ends, columns.len()))
    }
}

// SAFETY: every block is packed into the scratch, or lists rows that were checked to have a vector to spare.
unsafe impl Right for Patches<'_> {
    fn dtype(&self) -> DType {
        self.dtype
    }

    fn preferences(&self, _: &Kernel, _: usize) -> Preferences {
        Preferences { appetite: Appetite::Deep, column_unit: 1, depth_unit: whole_channels(self.shape.taps(), 4) }
    }

    fn scratch_bytes(&self, kernel: &Kernel, depth: usize, columns: usize) -> usize {
        packed_block_bytes(kernel, depth, columns) + STAGE_BYTES
    }

    fn source(&self, request: &BlockRequest) -> Region {
        let (shape, size) = (self.shape, self.dtype.size());
        let (group, outputs) = self.place_of(request);
        let Some((image, rows)) = outputs.input_rows(shape) else { return Region::EMPTY };
        let channels = request.depth.start / shape.taps()..request.depth.end.div_ceil(shape.taps());
        let (row_bytes, plane) = (shape.x.input * size, (image * shape.groups + group) * shape.input_channels);
        let start = ((plane + channels.start) * shape.y.input + rows.start) * row_bytes;
        let (length, stride) = (rows.len() * row_bytes, shape.y.input * row_bytes);
        Region { start: self.input.as_ptr().wrapping_add(start), length, lines: channels.len(), stride }
    }

    fn block(&self, request: &BlockRequest, scratch: &mut [u8]) -> Block {
        let (kernel, depth, columns) = (request.kernel, &request.depth, request.columns.len());
        let (group, outputs) = self.place_of(request);
        // Narrow tiles use too little of each cache line of a plane, so with them packing soon pays.
        let lists = kernel.listed.is_some() && (kernel.tiles.lanes >= 16 || request.left_rows < FEWEST_FILTERS_TO_PACK);
        if lists && let Some(block) = self.listed(request, group, &outputs, scratch) {
            return block;
        }
        let (staging, packed) = scratch.split_at_mut(STAGE_BYTES);
        let (mut stage, panels) = (Stage::new(self, group, outputs, staging), request.panels(columns, packed));
        let most = stage.taps_at_once(depth, kernel.right.group());
        for first in depth.clone().step_by(most) {
            let taps = first..depth.end.min(first + most);
            let (bytes, offsets) = stage.fill(taps.clone());
            let row = |index: usize| bytes[offsets[index] as usize..][..panels.columns * self.dtype.size()].as_ptr();
            let target = panels.after_steps(kernel.steps(first - depth.start));
            // SAFETY: the rows are sliced above, and these are some of the steps of the panels.
            unsafe { pack_panels(self.dtype, kernel.right, taps.len(), row, panels.columns, target) };
        }
        Block::packed(panels)
    }
}

/// The least depth that is both whole channels and whole steps of `group` taps.
fn whole_channels(taps: usize, group: usize) -> usize {
    taps.saturating_mul(group >> taps.trailing_zeros().min(group.trailing_zeros()))
}
