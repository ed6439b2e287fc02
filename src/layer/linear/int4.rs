//! int4 weights in groups, by inputs in the same groups: how the weights are packed, and the loops around the tiles.
//!
//! The quantised inputs stay in the second-level cache, and the weights stream past them once.

use bytemuck::cast_slice_mut;

use super::Quantized;
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::isa::{level, vector_bytes};
use crate::kernel::activations::{ByteForm, Quantizer, Sums, store_sums};
use crate::kernel::product::nibbles::{DEFAULT_ZERO_POINT, GroupedOperands, NibbleKernels, RUN, scale_with_zero_point};
use crate::scratch::Buffer;
use crate::threads::Threads;
use crate::view::MatrixMut;

/// The weights of a task, unless one panel is more. They are prefetched during the task before.
const TASK_BYTES: usize = 32 << 10;
/// Keeps a task's sums in the first-level cache.
const MOST_TASK_PANELS: usize = 8;
/// How far ahead weights are prefetched if only one tile reads them.
const STREAMING_DISTANCE: usize = 4096;
/// About how many bytes of weights one thread reads from memory in a nanosecond.
const BYTES_PER_NANO: u64 = 32;

/// Weights as ONNX Runtime's MatMulNBits takes them. Each array has the groups of one output after those of another.
#[derive(Clone, Copy, Debug)]
pub struct Int4Weights<'a> {
    /// 32, 64 or 128. The last group may reach past the inputs; its extra weights are ignored.
    pub group_size: usize,
    /// Unsigned, and two to a byte with the first in the low half.
    pub weights: &'a [u8],
    pub scales: &'a [f32],
    /// Packed as the weights are, with each output's starting a new byte. Without them, all are 8.
    pub zero_points: Option<&'a [u8]>,
}

pub struct Int4 {
    kernels: &'static NibbleKernels,
    panels: Buffer,
    panel_bytes: usize,
    depth: usize,
    group: usize,
    has_zero_points: bool,
}

impl Int4 {
    /// # Panics
    /// If an array is too short for these sizes.
    pub fn new(source: &Int4Weights, depth: usize, columns: usize) -> Result<Self> {
        let (kernels, group) = (NibbleKernels::best(level()), source.group_size);
        let (width, groups, lines) = (kernels.grouped.width, depth.div_ceil(group), group / 8);
        assert!(group.is_multiple_of(RUN) && 4 * width == 2 * vector_bytes());
        let panel_bytes = groups * (1 + lines) * 4 * width;
        let mut panels =
            Buffer::for_streaming(panel_bytes.checked_mul(columns.div_ceil(width)).ok_or(Error::OUT_OF_MEMORY)?)?;

        // Four bytes of a column are a lane as they are.
        let (words, lanes) = (source.weights.as_chunks().0, cast_slice_mut::<_, u32>(&mut panels));
        for (index, part) in lanes.chunks_exact_mut((1 + lines) * width).enumerate() {
            let (first, group) = (index / groups * width, index % groups);
            for (lane, column) in (first..columns.min(first + width)).enumerate() {
                let scale = source.scales[column * groups + group];
                part[lane] = source.zero_points.map_or(scale.to_bits(), |pairs| {
                    scale_with_zero_point(scale, pairs[column * groups.div_ceil(2) + group / 2] >> (group % 2 * 4))
                });
                for (line, word) in words[(column * groups + group) * lines..][..lines].iter().enumerate() {
                    part[(1 + line) * width + lane] = u32::from_le_bytes(*word);
                }
            }
        }
        Ok(Self { kernels, panels, panel_bytes, depth, group, has_zero_points: source.zero_points.is_some() })
    }

    pub(super) fn quantizer(&self, dtype: DType) -> Quantizer {
        let zero_point = if self.has_zero_points { 1 } else { DEFAULT_ZERO_POINT };
        Quantizer { dtype, depth: self.depth, group: self.group, form: ByteForm::ForNibbles { zero_point } }
    }

    pub(super) fn tile_rows(&self) -> usize {
        self.kernels.grouped.rows
    }

    /// The quantised inputs that share one pass over the weights.
    pub(super) fn block_bytes(&self) -> usize {
        self.kernels.exact.block_bytes
    }

    /// `left` comes from [`Self::quantizer`], and `bias` is padded to whole panels.
    pub(super) fn multiply(&self, left: &Quantized, bias: &[f32], output: MatrixMut, threads: Threads) -> Result {
        let (tiles, columns) = (&self.kernels.grouped, output.matrix().layout().columns);
        let (width, rows) = (tiles.width, left.tiles.length());
        let bytes = self.panels.len() as u64;
        let workers =
            threads.workers_for((2 * bytes * rows as u64 / self.kernels.exact.speed).max(bytes / BYTES_PER_NANO));
        let all_panels = columns.div_ceil(width);
        let panels = (TASK_BYTES / self.panel_bytes).min(all_panels / workers).clamp(1, MOST_TASK_PANELS);
        // With too few panels to go round, the rows are shared out as well.
        let (column_tasks, row_tiles) = (all_panels.div_ceil(panels), left.tiles.parts);
        let row_tasks = if workers > 1 && column_tasks < 4 * workers { row_tiles } else { 1 };
        let tiles_each = if row_tasks == 1 { row_tiles } else { 1 };
        let distance = if tiles_each == 1 { STREAMING_DISTANCE } else { panels * self.panel_bytes };

        threads.for_each(workers, column_tasks * row_tasks, 4 * panels * width * tiles.rows, |task, sums| {
            let (first_panel, first_tile) = (task / row_tasks * panels, task % row_tasks);
            let panels = panels.min(all_panels - first_panel);
            let right = self.panels[first_panel * self.panel_bytes..][..panels * self.panel_bytes].as_ptr();
            let (first, sums) = (first_panel * width, cast_slice_mut::<_, f32>(sums));
            let mut ahead = right.wrapping_add(distance);
            for tile in first_tile..first_tile + tiles_each {
                let rows = left.tiles.part(tile);
                let mut operands = GroupedOperands {
                    left: left.bytes[tile * left.tile_bytes..][..left.tile_bytes].as_ptr(),
                    right,
                    panels,
                    groups: self.depth.div_ceil(self.group),
                    runs_in_group: self.group / RUN,
                    has_zero_points: self.has_zero_points,
                    bias: bias[first..][..panels * width].as_ptr(),
                    sums: sums.as_mut_ptr(),
                    ahead,
                    ahead_step: (4 * width).div_ceil(tiles_each),
                };
                // SAFETY: the kernels are this CPU's, the operands were just sliced, and each output is in one task.
                unsafe {
                    tiles.run(rows.len(), &mut operands);
                    store_sums(&Sums::Floats(sums), &output, rows, first..columns.min(first + panels * width));
                }
                ahead = operands.ahead;
            }
        })
    }
}
