//! When Winograd's method pays, and how its work is cut into blocks and tasks.

use std::ops::Range;

use crate::dtype::DType;
use crate::gemm::Convolution;
use crate::gemm::choice::kernels;
use crate::gemm::plan::Cut;
use crate::isa::level;
use crate::kernel::product::{Format, Kernel, Summation};
use crate::kernel::winograd::{Domain, Floats, Integers, PANEL_FILTERS, POSITIONS, ROW_BYTES, TILE};
use crate::shape::Axis;

/// The most filters in a block.
const BLOCK_FILTERS: usize = 64;
/// The most steps in a block. Its transformed filters then take 576 KiB.
const BLOCK_STEPS: usize = 64;
/// Each task transforms the filters again, and holds 13 KiB of sums for each of its tiles.
pub const MOST_TILES: usize = 100;
const MOST_FUSED_TILES: usize = 32;
/// A bound on a task's transformed inputs.
const INPUT_BYTES: usize = 3 << 19;

/// Whether it can run this convolution of `dtype`, and would beat `direct`.
pub fn winograd_is_faster(shape: &Convolution, dtype: DType, direct: impl FnOnce() -> &'static Kernel) -> bool {
    Plan::new(shape, dtype).is_some_and(|plan| plan.nanos() < shape.size().nanos(direct()))
}

/// About how long one thread takes, if it can run this convolution.
pub fn winograd_nanos(shape: &Convolution, dtype: DType) -> Option<u64> {
    Plan::new(shape, dtype).map(|plan| plan.nanos())
}

/// A task is a rectangle of tiles, whose rows are counted through the whole batch, and some blocks of filters.
pub struct Plan {
    pub kernel: &'static Kernel,
    /// Rows of tiles in an image.
    pub image_rows: usize,
    pub rows: Cut,
    pub columns: Cut,
    pub filters: Cut,
    pub channels: Cut,
    /// The filters that are transformed at a time. CPUs with narrower vectors mostly have smaller caches too.
    pub block_filters: usize,
    /// How many blocks of channels are summed before their outputs are transformed.
    pub parts_summed: usize,
    /// Whether filters are transformed in registers.
    pub fuses: bool,
}

impl Plan {
    #[inline]
    pub fn new(shape: &Convolution, dtype: DType) -> Option<Self> {
        let suits = |axis: Axis| (axis.kernel, axis.stride, axis.dilation, axis.insert) == (3, 1, 1, 0);
        if !(suits(shape.y) && suits(shape.x) && shape.groups == 1 && shape.input_channels >= 8) {
            return None;
        }
        let (summation, format, most_channels) = match dtype {
            DType::F32 => (Summation::Fused, Format::F32, Floats::MOST_CHANNELS),
            _ => (Summation::Integer, Format::I16, Integers::MOST_CHANNELS),
        };
        let kernel = kernels(level())
            .find(|kernel| (kernel.summation, kernel.left, kernel.right) == (summation, format, format))?;
        let steps = kernel.steps(shape.input_channels);
        let (image_rows, image_columns) = (shape.output_height.div_ceil(TILE), shape.output_width.div_ceil(TILE));
        // Stored filters pay only in long sums, if many tiles use them, and those tiles' inputs fit the cache beside them.
        let stores = (BLOCK_STEPS / 2 + 1..=2 * BLOCK_STEPS).contains(&steps)
            && shape.images * image_rows * image_columns > MOST_FUSED_TILES;
        let fuses = dtype == DType::F32 && kernel.tiles.lanes == PANEL_FILTERS && !stores;
        let most_tiles = (INPUT_BYTES / (4 * POSITIONS) / steps).min(if fuses { MOST_FUSED_TILES } else { MOST_TILES });
        if shape.input_channels < kernel.tiles.lanes * format.group()
            || most_tiles == 0
            || shape.y.input == 0
            || shape.x.input == 0
        {
            return None;
        }
        let columns = Cut::new(image_columns, most_tiles, 1);
        let channels = Cut::new(shape.input_channels, BLOCK_STEPS * format.group(), 4);
        Some(Self {
            kernel,
            image_rows,
            rows: Cut::new(shape.images * image_rows, most_tiles / columns.longest(), 1),
            columns,
            filters: Cut::new(shape.output_channels, usize::MAX, BLOCK_FILTERS / 2),
            block_filters: if kernel.tiles.lanes == PANEL_FILTERS { BLOCK_FILTERS } else { BLOCK_FILTERS / 2 },
            channels,
            fuses,
            parts_summed: most_channels / channels.longest(),
        })
    }

    /// About how long one thread takes.
    pub fn nanos(&self) -> u64 {
        let lanes = self.kernel.tiles.lanes;
        let tiles = self.rows.length() as f32 * self.columns.length() as f32;
        let steps = self.kernel.steps(self.channels.length()) as f32;
        let vectors = self.filters.length().div_ceil(lanes) as f32;
        let step_nanos = (lanes * self.kernel.left.group()) as f32 / self.kernel.speed as f32;
        let products = tiles * steps * vectors * POSITIONS as f32 * step_nanos;
        let filters = match self.fuses {
            true => products / 4.0,
            false => (self.rows.parts * self.columns.parts) as f32 * steps * vectors * FILTER_NANOS,
        };
        let inputs = tiles * steps / lanes as f32 * INPUT_NANOS;
        let outputs = tiles * vectors * self.channels.parts.div_ceil(self.parts_summed) as f32 * OUTPUT_NANOS;
        (products + filters + inputs + outputs) as u64
    }

    /// Cuts finer until every worker has as many tasks, or so many that one more hardly matters.
    pub fn share_among(&mut self, workers: usize) {
        while !self.tasks().is_multiple_of(workers) && self.tasks() < 8 * workers {
            // More blocks of tiles repeat the filters' transform, and more blocks of filters repeat that of the inputs.
            let filter_nanos = if self.fuses { FILTER_NANOS / 4.0 } else { FILTER_NANOS };
            let tiles_first = self.most_tiles() as f32 * INPUT_NANOS >= self.filters.longest() as f32 * filter_nanos;
            let order = match tiles_first || !self.filters.can_be_finer() {
                true => [&mut self.rows, &mut self.columns, &mut self.filters],
                false => [&mut self.filters, &mut self.rows, &mut self.columns],
            };
            let Some(cut) = order.into_iter().find(|cut| cut.can_be_finer()) else { break };
            cut.parts += 1;
        }
    }

    /// What a block of channels takes, in whole cache lines.
    pub fn channel_bytes(&self, element_bytes: usize) -> usize {
        (self.channels.longest() * element_bytes).next_multiple_of(64)
    }

    /// From one tile's transformed inputs to the next one's.
    pub fn input_row_bytes(&self) -> usize {
        if self.fuses { ROW_BYTES } else { self.channel_bytes(self.kernel.left.size()) }
    }

    pub fn tasks(&self) -> usize {
        self.rows.parts * self.columns.parts * self.filters.parts
    }

    pub fn most_tiles(&self) -> usize {
        self.rows.longest() * self.columns.longest()
    }

    /// The rows and the columns of a task's tiles, and its filters.
    pub fn task(&self, index: usize) -> [Range<usize>; 3] {
        let (block, filters) = (index / self.filters.parts, self.filters.part(index % self.filters.parts));
        [self.rows.part(block / self.columns.parts), self.columns.part(block % self.columns.parts), filters]
    }
}

/// What each transform takes for one vector of its 36 positions, measured on Zen 5.
const FILTER_NANOS: f32 = 25.0;
const INPUT_NANOS: f32 = 45.0;
const OUTPUT_NANOS: f32 = 55.0;
