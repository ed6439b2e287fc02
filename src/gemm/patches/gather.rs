//! Copies input rows into staged planes, taking out the stride and putting in padding and insertion.

use std::ops::Range;

use crate::isa::{Lane, Simd, Vector, with_simd};
use crate::shape::Axis;

/// In place of a row's offset: a row of padding.
pub const NO_ROW: usize = usize::MAX;

/// Fills planes laid out as [channel][kernel column][row][output].
pub struct Gather<'a> {
    pub input: &'a [u8],
    /// 1 or 4.
    pub element_bytes: usize,
    pub padding: u8,
    /// Where the first channel starts in the input, and the bytes from one to the next.
    pub first_channel: usize,
    pub input_channel_bytes: usize,
    pub channels: usize,
    /// Where each row starts within a channel.
    pub sources: &'a [usize],
    pub axis: &'a Axis,
    pub outputs: Range<usize>,
    pub kernel_columns: Range<usize>,
    /// Bytes from one channel's planes to the next one's, which leave a vector between them.
    pub channel_bytes: usize,
}

/// The same few outputs of every row and channel. The work of finding them is done once for all.
struct Move<S: Simd> {
    /// Bytes into an input row; it wraps below zero in the padding.
    source: usize,
    /// Bytes into a channel's planes, for the first row.
    target: usize,
    /// A mask of the lanes that hold input or, for `SHUFFLED`, the place of each byte.
    control: Vector<S, u8>,
    /// The bytes to store, for `SHUFFLED`.
    bytes: usize,
}

const DENSE: u8 = 0;
const EVERY_OTHER: u8 = 1;
const SHUFFLED: u8 = 2;
const BLOCK: usize = 16;

impl Gather<'_> {
    pub fn run(&self, planes: &mut [u8]) {
        let plane_bytes = self.sources.len() * self.pitch();
        assert!(self.kernel_columns.len() * plane_bytes + 64 <= self.channel_bytes);
        let planes = planes[..self.channels * self.channel_bytes].as_mut_ptr();
        for (plane, column) in self.kernel_columns.clone().enumerate() {
            let first_cell = self.outputs.start * self.axis.stride + column * self.axis.dilation;
            let planes = planes.wrapping_add(plane * plane_bytes);
            // SAFETY: the planes were checked above. What runs past one is overwritten by the next.
            unsafe {
                match (self.axis.insert, self.axis.stride, self.element_bytes) {
                    (0, 1, _) => with_simd!(|simd| self.masked::<_, u8, DENSE>(simd, first_cell, planes)),
                    (0, 2, 1) => with_simd!(|simd| self.masked::<_, u8, EVERY_OTHER>(simd, first_cell, planes)),
                    (0, 2, _) => with_simd!(|simd| self.masked::<_, u32, EVERY_OTHER>(simd, first_cell, planes)),
                    _ => with_simd!(|simd| self.shuffled(simd, first_cell, planes)),
                }
            }
        }
    }

    #[inline(always)]
    fn pitch(&self) -> usize {
        self.outputs.len() * self.element_bytes
    }

    /// Strides 1 and 2, in whole vectors.
    #[inline(always)]
    unsafe fn masked<S: Simd, T: Lane, const KIND: u8>(&self, simd: S, first_cell: usize, planes: *mut u8) {
        let (axis, size, stride) = (self.axis, self.element_bytes, if KIND == DENSE { 1 } else { 2 });
        let bytes_before =
            |cell: usize| cell.saturating_sub(first_cell).div_ceil(stride).min(self.outputs.len()) * size;
        let valid = bytes_before(axis.pad_before)..bytes_before(axis.pad_before + axis.input);
        let row_start = first_cell.wrapping_sub(axis.pad_before).wrapping_mul(size);
        let vectors = self.pitch().div_ceil(S::BYTES);
        for turn in 0..vectors {
            // The last vector of a row runs into the next row, so it goes first.
            let target = if turn == 0 { vectors - 1 } else { turn - 1 } * S::BYTES;
            let control = Vector::first_lanes(simd, valid.end.saturating_sub(target))
                ^ Vector::first_lanes(simd, valid.start.saturating_sub(target));
            let step = Move { source: row_start.wrapping_add(target * stride), target, control, bytes: S::BYTES };
            // SAFETY: the caller's promise.
            unsafe { self.repeat::<S, T, KIND>(&step, planes) };
        }
    }

    /// Any stride and insertion, in runs of outputs whose inputs lie within one block.
    #[inline(always)]
    unsafe fn shuffled<S: Simd>(&self, simd: S, first_cell: usize, planes: *mut u8) {
        let size = self.element_bytes;
        let mut output = 0;
        while output < self.outputs.len() {
            let (target, mut source, mut places) = (output * size, None, [0x80; BLOCK]);
            for lane in places.chunks_exact_mut(size).take(self.outputs.len() - output) {
                if let Some(element) = self.axis.element_at(first_cell + output * self.axis.stride) {
                    let place = element * size - *source.get_or_insert(element * size);
                    if place >= BLOCK {
                        break;
                    }
                    lane.iter_mut().zip(place..).for_each(|(byte, place)| *byte = place as u8);
                }
                output += 1;
            }
            let control = Vector::splat_block(simd, &places);
            let step = Move { source: source.unwrap_or(0), target, control, bytes: output * size - target };
            // SAFETY: the caller's promise.
            unsafe { self.repeat::<S, u8, SHUFFLED>(&step, planes) };
        }
    }

    #[inline(always)]
    unsafe fn repeat<S: Simd, T: Lane, const KIND: u8>(&self, step: &Move<S>, planes: *mut u8) {
        let Self { input, channels, input_channel_bytes, channel_bytes, .. } = *self;
        let (simd, control, bytes, pitch) = (step.control.simd(), step.control, step.bytes, self.pitch());
        let reach = (channels - 1) * input_channel_bytes + if KIND == EVERY_OTHER { 2 } else { 1 } * S::BYTES;
        let (start, safe_starts) =
            (self.first_channel.wrapping_add(step.source), (input.len() + 1).saturating_sub(reach));
        // A whole block may be stored if it stays in the row, since the outputs after these come later.
        let exact = KIND == SHUFFLED && step.target + S::BYTES > pitch;
        let padding = Vector::splat(simd, self.padding);
        let gaps = padding & control.equal(Vector::splat(simd, if KIND == SHUFFLED { 0x80 } else { 0 }));
        for (row, &source) in self.sources.iter().enumerate() {
            let target = planes.wrapping_add(step.target + row * pitch);
            macro_rules! each_channel {
                (|$offset:ident| $read:expr) => {
                    for channel in 0..channels {
                        let mut $offset = start.wrapping_add(source).wrapping_add(channel * input_channel_bytes);
                        let mut values = $read;
                        if KIND == EVERY_OTHER {
                            $offset = $offset.wrapping_add(S::BYTES);
                            values = values.cast::<T>().unzip_even($read.cast()).in_order::<2>().cast();
                        }
                        values = if KIND == SHUFFLED { values.shuffle_bytes(control) } else { values & control } | gaps;
                        let count = if exact { bytes } else { S::BYTES };
                        // SAFETY: the place is in the channel's planes, with a vector to spare.
                        unsafe { values.write_first(target.add(channel * channel_bytes), count) };
                    }
                };
            }
            if source == NO_ROW {
                each_channel!(|_offset| padding);
            } else if start.wrapping_add(source) < safe_starts {
                // SAFETY: the vectors of the first and of the last channel are inside the input.
                each_channel!(|offset| unsafe { Vector::read(simd, input.as_ptr().add(offset)) });
            } else {
                each_channel!(|offset| read_near_edge(simd, input, offset));
            }
        }
    }
}

/// A vector from `offset`, which may have wrapped below zero, with zeros for what is outside `input`.
#[inline(always)]
fn read_near_edge<S: Simd>(simd: S, input: &[u8], offset: usize) -> Vector<S, u8> {
    if let Some(rest) = input.get(offset..) {
        return Vector::load(simd, rest);
    }
    let mut window = [0; 128];
    Vector::load(simd, input).store(&mut window[64..]);
    let start = offset.wrapping_add(64);
    Vector::load(simd, &window[if start < 64 { start } else { 0 }..])
}
