//! A small square depthwise kernel for few registers: a few pixels at a time go across all their channels.
//!
//! Sixteen registers cannot hold a sliding kernel's weights, so here each tile loads its own. In return it carries nothing
//! to the next, and reads the input in the order of memory.

use std::hint::black_box;
use std::marker::PhantomData;
use std::ops::Range;

use super::sink::AlongColumns;
use super::{Place, Sink};
use crate::isa::mac::{Groups, Mac};
use crate::isa::{Integer, Simd, Vector, opaque};
use crate::kernel::unrolling::{rarely, unrolled};
use crate::shape::Axis;

const PIXELS: usize = 4;
/// Input columns under the windows of a tile, at the largest kernel and stride.
const MOST_COLUMNS: usize = 2 * (PIXELS - 1) + 5;
/// The most bytes that one load takes.
const LOAD_BYTES: usize = 32;

/// Where each input pixel in a row under a tile starts. Those in the padding all lead to one pixel of it.
type Sources = [*const u8; MOST_COLUMNS];
type Sums<M, const WIDTH: usize> = [[Vector<<M as Mac>::Simd, <M as Mac>::Sum>; WIDTH]; PIXELS];

/// Some output rows of one image.
pub struct AcrossRows<'a> {
    /// From the start of the image to the end of the batch.
    pub input: &'a [u8],
    /// Both have the kernel's size. Only a stride of 1 may have a dilation along `x`.
    pub y: Axis,
    pub x: Axis,
    pub rows: Range<usize>,
    pub output_width: usize,
    pub channels: usize,
    /// For each vector of channels, the lanes of each tap. A lane has a float, or 16-bit weights of two kernel rows.
    pub weights: *const u8,
    /// A pixel of padding, in whole vectors of channels.
    pub padding: *const u8,
    pub sink: &'a Sink<'a>,
    /// The image's first output.
    pub offset: usize,
}

/// The tiles for one kernel and stride: for floats or unsigned bytes, and for signed ones.
#[derive(Clone, Copy)]
pub struct TilesAcross([unsafe fn(&AcrossRows); 2]);

impl TilesAcross {
    pub const PIXELS: usize = PIXELS;

    /// `GROUP` is 1 for floats, and 2 for bytes that are widened.
    pub(super) const fn of<M: Mac, const GROUP: usize, const KERNEL: usize, const STRIDE: usize>() -> Self {
        assert!(M::Simd::BYTES <= LOAD_BYTES && GROUP <= 2);
        match GROUP {
            1 => Self([run::<M, u32, KERNEL, STRIDE>; 2]),
            _ => Self([run::<M, u8, KERNEL, STRIDE>, run::<M, i8, KERNEL, STRIDE>]),
        }
    }

    /// # Safety
    /// All must be as [`AcrossRows`] says, for this window and input, and the outputs must suit the sink.
    #[inline]
    pub unsafe fn run(&self, signed: bool, rows: &AcrossRows) {
        // SAFETY: tiles come from a kernel that the CPU has, and the caller vouches for the rest.
        unsafe { self.0[usize::from(signed)](rows) }
    }
}

/// `T` has the size of the input's elements, and the sign of its bytes.
///
/// # Safety
/// The CPU must have the instruction, all must be as [`AcrossRows`] says, and the outputs must suit the sink.
unsafe fn run<M: Mac, T: Integer, const KERNEL: usize, const STRIDE: usize>(job: &AcrossRows) {
    // SAFETY: the caller's promise.
    unsafe {
        M::enable(
            #[inline(always)]
            move || {
                let (mut ending, bytes) = ([0; 2 * LOAD_BYTES], job.input.len().min(LOAD_BYTES));
                ending[LOAD_BYTES - bytes..LOAD_BYTES].copy_from_slice(&job.input[job.input.len() - bytes..]);
                let tiles = Tiles::<M, T, KERNEL, STRIDE> {
                    simd: M::Simd::assume(),
                    job,
                    ending: &ending,
                    element: PhantomData,
                };
                // Outputs that are a dilation apart share their rows, and their columns.
                for first_row in job.rows.clone().take(job.y.dilation) {
                    for row in (first_row..job.rows.end).step_by(job.y.dilation) {
                        for first_column in 0..job.x.dilation.min(job.output_width) {
                            tiles.row(row, first_column);
                        }
                    }
                }
            },
        )
    }
}

struct Tiles<'a, M: Mac, T, const KERNEL: usize, const STRIDE: usize> {
    simd: M::Simd,
    job: &'a AcrossRows<'a>,
    /// A copy of the input's last bytes, and as many after them.
    ending: &'a [u8; 2 * LOAD_BYTES],
    element: PhantomData<T>,
}

impl<M: Mac, T: Integer, const KERNEL: usize, const STRIDE: usize> Tiles<'_, M, T, KERNEL, STRIDE> {
    /// Rows in a lane.
    const GROUP: usize = if size_of::<T>() == 1 { 2 } else { 1 };
    const LANES: usize = Groups::<M::Simd>::LANES;
    const COLUMNS: usize = STRIDE * (PIXELS - 1) + KERNEL;
    /// Bytes of the weights that go with a vector of channels.
    const VECTOR_BYTES: usize = KERNEL.div_ceil(Self::GROUP) * KERNEL * M::Simd::BYTES;

    /// The outputs of a row that are whole dilations from `first`.
    #[inline(always)]
    unsafe fn row(&self, row: usize, mut first: usize) {
        let AcrossRows { y, x, output_width, channels, input, padding, .. } = *self.job;
        let (pixel_bytes, apart) = (channels * size_of::<T>(), x.dilation.min(output_width));
        let mut sources = [[padding; MOST_COLUMNS]; KERNEL];
        // The next tile can use the sources of one that has no padding, `shift` bytes on.
        let (mut shift, mut reusable, mut remaining) = (0, false, (output_width - first).div_ceil(apart));
        while remaining > 0 {
            let element = |column: usize| (first * STRIDE + column * x.dilation).wrapping_sub(x.pad_before);
            if reusable && element(Self::COLUMNS - 1) < x.input {
                shift += PIXELS * STRIDE * apart * pixel_bytes;
            } else {
                (shift, reusable) = (0, element(0) < x.input);
                for tap in 0..KERNEL {
                    let input_row = (row * y.stride + tap * y.dilation).wrapping_sub(y.pad_before);
                    let start = input.as_ptr().wrapping_add(input_row.wrapping_mul(x.input * pixel_bytes));
                    let width = opaque(if input_row < y.input { x.input } else { 0 });
                    reusable &= width > 0;
                    for column in 0..Self::COLUMNS {
                        let source = start.wrapping_add(element(column).wrapping_mul(pixel_bytes));
                        sources[tap][column] = if element(column) < width { source } else { padding };
                    }
                }
            }
            // In registers, each would be a pointer to advance.
            black_box(&mut sources);
            let offset = self.job.offset + (row * output_width + first) * channels;
            let place = Place { offset, stride: apart * channels, rows: remaining.min(PIXELS), columns: 0 };
            let mut channel = 0;
            // SAFETY: the caller's promise. Lanes beyond the last channel read the next pixels, or the copy.
            unsafe {
                while channel + 2 * Self::LANES <= channels {
                    self.tile::<2>(&sources, shift, channel, Place { columns: 2 * Self::LANES, ..place });
                    channel += 2 * Self::LANES;
                }
                while channel < channels {
                    let columns = Self::LANES.min(channels - channel);
                    if columns < Self::LANES {
                        reusable &= !self.divert_from_end(&mut sources, shift + channel * size_of::<T>());
                    }
                    self.tile::<1>(&sources, shift, channel, Place { columns, ..place });
                    channel += Self::LANES;
                }
            }
            (first, remaining) = (first + PIXELS * apart, remaining - place.rows);
        }
    }

    /// Leads to the copy wherever a load `start` bytes into a pixel could run off the input. Gives whether any did.
    #[inline(always)]
    fn divert_from_end(&self, sources: &mut [Sources; KERNEL], start: usize) -> bool {
        let (input, mut diverted) = (self.job.input, false);
        let (last, copy) = (input.as_ptr_range().end.addr() - 1, self.ending.as_ptr().wrapping_add(LOAD_BYTES - 1));
        for row in sources {
            for source in &mut row[..Self::COLUMNS] {
                let before_last = last.wrapping_sub(start).wrapping_sub(source.addr());
                if rarely(before_last < LOAD_BYTES.min(input.len())) {
                    (*source, diverted) = (copy.wrapping_sub(before_last + start), true);
                }
            }
        }
        diverted
    }

    #[inline(always)]
    unsafe fn tile<const WIDTH: usize>(&self, sources: &[Sources; KERNEL], shift: usize, channel: usize, place: Place) {
        let (&Self { simd, job, .. }, channel) = (self, opaque(channel));
        let (mut weights, mut start) =
            (job.weights.wrapping_add(channel / Self::LANES * Self::VECTOR_BYTES), shift + channel * size_of::<T>());
        // SAFETY: the caller's promise.
        unsafe {
            let mut sums = [job.sink.starts(simd, AlongColumns(channel)); PIXELS];
            for plane in 0..KERNEL / Self::GROUP {
                start = opaque(start);
                self.add_rows::<WIDTH>(&mut sums, &sources[plane * Self::GROUP..][..Self::GROUP], start, weights);
                weights = weights.wrapping_add(KERNEL * M::Simd::BYTES);
            }
            if Self::GROUP == 2 {
                self.add_rows(&mut sums, &sources[KERNEL - 1..], start, weights);
            }
            job.sink.finish(sums, AlongColumns(channel), Place { offset: place.offset + channel, ..place });
        }
    }

    /// Adds the rows that share a lane, from `start` bytes into each pixel.
    #[inline(always)]
    unsafe fn add_rows<const WIDTH: usize>(
        &self,
        sums: &mut Sums<M, WIDTH>,
        rows: &[Sources],
        start: usize,
        weights: *const u8,
    ) {
        unrolled!(vector < WIDTH => {
            let start = start + vector * Self::LANES * size_of::<T>();
            // The compiler reads each column and each weight once.
            unrolled!(pixel < PIXELS => {
                for tap in 0..KERNEL {
                    // SAFETY: the caller's promise.
                    unsafe {
                        let weights = weights.add(vector * Self::VECTOR_BYTES + tap * M::Simd::BYTES);
                        let lanes = self.read(rows, pixel * STRIDE + tap, start);
                        sums[pixel][vector] = M::accumulate(sums[pixel][vector], lanes, Vector::read(self.simd, weights.cast()));
                    }
                }
            });
        });
    }

    #[inline(always)]
    unsafe fn read(&self, rows: &[Sources], column: usize, start: usize) -> Groups<M::Simd> {
        // SAFETY: the caller's promise.
        unsafe {
            let upper = Vector::read_for::<u32>(self.simd, rows[0][column].wrapping_add(start).cast::<T>());
            match rows {
                _ if Self::GROUP == 1 => upper.cast(),
                [_, lower] => {
                    let lower = Vector::read_for::<u32>(self.simd, lower[column].wrapping_add(start).cast());
                    upper.zip_low(lower).widen::<i16>().cast()
                }
                _ => upper.widen(),
            }
        }
    }
}
