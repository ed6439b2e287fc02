//! The loop nest of an NHWC depthwise convolution.
//!
//! A *pass* stages a few input rows of a strip, interleaved into *planes* of 32-bit lanes, while they fit the first-level
//! cache. If a lane has more rows than the kernel, it serves several output rows, each with weights shifted along the lane.

use std::ops::Range;
use std::ptr;

use bytemuck::cast_slice_mut;

use super::assert_fits;
use super::staging::{StagedAxis, room_for, take};
use crate::error::{Error, Result};
use crate::gemm::{Convolution, Cut};
use crate::isa::level;
use crate::kernel::layer::{DepthwiseTiles, LayerKernel, Piece, Place, STAGE_OVERRUN, Sink, Stager};
use crate::scratch::Buffer;
use crate::tensor::Encoding;
use crate::threads::Threads;

/// What a pass should stage at most.
const STAGE_BYTES: usize = 26 << 10;
/// Channels are cut into blocks before strips become narrower than this.
const NARROW_STRIP: usize = 14;
/// Channels in the widest tile.
const CHANNEL_UNIT: usize = 64;
/// Output rows in a pass over floats, which share the input rows between them.
const FLOAT_ROWS: usize = 4;
const TASKS_PER_WORKER: usize = 4;

pub struct Depthwise {
    kernel: &'static LayerKernel,
    input: Encoding,
    y: StagedAxis,
    x: StagedAxis,
    /// The planes that one output row reads.
    window_planes: usize,
    /// Output rows in a pass, and its planes.
    rows: usize,
    planes: usize,
    channels: Cut,
    /// Output columns in a strip.
    strip: usize,
    /// Lanes, indexed by shift, plane, kernel column and channel.
    weights: Buffer,
    /// Bytes from one tap's lanes to the next one's.
    weights_stride: usize,
}

impl Depthwise {
    pub fn new(shape: &Convolution, input: Encoding, weights: &[u8]) -> Result<Self> {
        let kernel = LayerKernel::choose(level(), input.dtype, true);
        let (y, group) = (StagedAxis::with_adjacent_taps(shape.y), kernel.input.group());
        let x = StagedAxis::shortest(shape.x, shape.output_width.min(NARROW_STRIP));
        let window_planes = shape.y.kernel.div_ceil(group);
        let rows = match group {
            1 if y.advance() < shape.y.kernel => FLOAT_ROWS,
            _ => 1 + (window_planes * group - shape.y.kernel) / y.advance(),
        };
        let planes = y.cells(rows).div_ceil(group);

        let lanes = STAGE_BYTES / 4 / planes;
        let channels = Cut::new(shape.groups, lanes / x.cells(shape.output_width.min(NARROW_STRIP)), CHANNEL_UNIT);
        let most_columns = (lanes / channels.longest()).saturating_sub(x.cells(1)) / x.advance() + 1;
        let strip = Cut::new(shape.output_width, most_columns.max(NARROW_STRIP).next_multiple_of(4), 4).longest();

        let (shifts, weights_stride) = (group.min((rows - 1) * y.advance() + 1), room_for::<u32>(shape.groups));
        let bytes =
            (shifts * window_planes * shape.x.kernel).checked_mul(weights_stride).ok_or(Error::OUT_OF_MEMORY)?;
        let lanes = Buffer::zeroed(bytes)?;
        let mut route =
            Self { kernel, input, y, x, window_planes, rows, planes, channels, strip, weights: lanes, weights_stride };
        route.fill_weights(shape, shifts, weights);
        Ok(route)
    }

    fn fill_weights(&mut self, shape: &Convolution, shifts: usize, weights: &[u8]) {
        let (format, size, stride) = (self.kernel.input, self.input.dtype.size(), self.weights_stride / 4);
        let lanes: &mut [u32] = cast_slice_mut(&mut self.weights);
        for (index, weight) in weights.chunks_exact(size).enumerate() {
            let (channel, tap) = (index / shape.taps(), index % shape.taps());
            let bits = match *weight {
                [byte] => byte as i8 as u32 & u32::MAX >> (32 - 8 * format.size()),
                _ => bytemuck::pod_read_unaligned(weight),
            };
            for shift in 0..shifts {
                let row = tap / shape.x.kernel + shift;
                let tap = (shift * self.window_planes + row / format.group()) * shape.x.kernel + tap % shape.x.kernel;
                lanes[tap * stride + channel] |= bits << (row % format.group() * 8 * format.size());
            }
        }
    }

    pub fn zero(&self) -> i32 {
        self.input.zero_point + self.kernel.input.added_to(self.input.dtype)
    }

    pub fn run(&self, shape: &Convolution, input: &[u8], sink: &Sink, threads: Threads) -> Result {
        assert_fits(shape, self.input.dtype, input, sink);
        let (bands, strips) = (shape.output_height.div_ceil(self.rows), shape.output_width.div_ceil(self.strip));
        let (passes, taps) = (shape.images * bands * strips, self.window_planes * shape.x.kernel);
        let vectors = (shape.images * shape.pixels()) as u64 * shape.groups.div_ceil(self.kernel.lanes) as u64;
        let workers = threads.workers_for(vectors.saturating_mul(taps as u64 + 4) / 8);
        let most_passes = if workers == 1 { passes } else { passes.div_ceil(workers * TASKS_PER_WORKER) };
        let (shares, blocks) = (Cut::new(passes, most_passes, 1), self.channels.parts);

        let cells = self.x.cells(self.strip);
        let staged_cells = self.planes * cells + DepthwiseTiles::OVERRUN * self.x.advance();
        let staged_bytes = 4 * staged_cells * self.channels.longest() + STAGE_OVERRUN;
        let scratch_bytes = room_for::<usize>(taps) + room_for::<Piece>(cells) + staged_bytes;
        threads.for_each(workers, shares.parts * blocks, scratch_bytes, |task, mut scratch| {
            let (channels, share) = (self.channels.part(task % blocks), shares.part(task / blocks));
            let (taps, pieces) = (take::<usize>(&mut scratch, taps), take(&mut scratch, cells));
            let plane_bytes = 4 * cells * channels.len();
            for (plane, taps) in taps.chunks_exact_mut(shape.x.kernel).enumerate() {
                for (column, tap) in taps.iter_mut().enumerate() {
                    *tap = plane * plane_bytes + 4 * self.x.tap(column) * channels.len();
                }
            }
            let staged = scratch[..staged_bytes].as_mut_ptr();
            let mut task = Task { route: self, shape, input, sink, channels, taps, pieces, staged, plane_bytes };
            let (mut image, mut band, mut strip) =
                (share.start / strips / bands, share.start / strips % bands, share.start % strips);
            for _ in share {
                let rows = band * self.rows..shape.output_height.min((band + 1) * self.rows);
                let columns = strip * self.strip..shape.output_width.min((strip + 1) * self.strip);
                task.stage(image, &rows, &columns);
                task.sum(image, rows, columns);
                (image, band, strip) = match (band + 1 < bands, strip + 1 < strips) {
                    (_, true) => (image, band, strip + 1),
                    (true, false) => (image, band + 1, 0),
                    (false, false) => (image + 1, 0, 0),
                };
            }
        })
    }
}

/// Some passes over one block of channels.
struct Task<'a> {
    route: &'a Depthwise,
    shape: &'a Convolution,
    input: &'a [u8],
    sink: &'a Sink<'a>,
    channels: Range<usize>,
    taps: &'a [usize],
    pieces: &'a mut [Piece],
    /// Room for the planes of a pass, and for what stores and tiles overrun.
    staged: *mut u8,
    plane_bytes: usize,
}

impl Task<'_> {
    #[inline]
    fn stage(&mut self, image: usize, rows: &Range<usize>, columns: &Range<usize>) {
        let (Depthwise { kernel, input, y, x, .. }, shape) = (self.route, self.shape);
        let stager = Stager::new(input.dtype, kernel.input, input.zero_point);
        let pieces = x.pieces(columns.clone(), self.channels.clone(), shape.groups, self.pieces);
        let (row_bytes, group) = (shape.x.input * shape.groups * input.dtype.size(), kernel.input.group());
        let (cells, mut cell, mut target) = (y.cells(rows.len()), 0, self.staged);
        while cell < cells {
            let mut sources = [ptr::null(); 4];
            for (source, cell) in sources.iter_mut().zip(cell..cells.min(cell + group)) {
                if let Some(row) = y.element(rows.start, cell) {
                    *source = self.input[(image * shape.y.input + row) * row_bytes..][..row_bytes].as_ptr();
                }
            }
            // SAFETY: the pieces are within a row, and make up no more than a plane.
            unsafe { stager.interleave(sources, pieces, target) };
            (cell, target) = (cell + group, target.wrapping_add(self.plane_bytes));
        }
    }

    #[inline]
    fn sum(&self, image: usize, rows: Range<usize>, columns: Range<usize>) {
        let (&Self { route, shape, sink, taps, .. }, channel) = (self, self.channels.start);
        for (index, row) in rows.enumerate() {
            let (cell, group) = (index * route.y.advance(), route.kernel.input.group());
            let (plane, shift) = (cell >> group.trailing_zeros(), cell & (group - 1));
            let pixel = (image * shape.output_height + row) * shape.output_width + columns.start;
            let (offset, stride) = (pixel * shape.groups + channel, shape.groups);
            let tiles = DepthwiseTiles {
                input: self.staged.wrapping_add(plane * self.plane_bytes),
                advance: 4 * route.x.advance() * self.channels.len(),
                taps,
                weights: route.weights[shift * taps.len() * route.weights_stride + 4 * channel..].as_ptr(),
                weights_stride: route.weights_stride,
                channel,
                sink,
                place: Place { offset, stride, rows: columns.len(), columns: self.channels.len() },
            };
            // SAFETY: the pass was just staged, the weights of a tap fill whole vectors, `run` checked the sink, and each
            // output belongs to one task.
            unsafe { route.kernel.depthwise(tiles) };
        }
    }
}
