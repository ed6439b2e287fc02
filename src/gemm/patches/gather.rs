//! Copies input rows into staged planes, taking out the stride and putting in padding and insertion.

use std::mem::MaybeUninit;
use std::ops::Range;

use crate::gemm::plan::MOST_DEEP_COLUMNS;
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

/// The bytes that a shuffle can reach.
const BLOCK: usize = 16;
/// How many outputs a row may have beyond those of a block.
pub const MOST_EXCESS: usize = 64;
const LONGEST_ROW_BYTES: usize = 4 * (MOST_DEEP_COLUMNS + MOST_EXCESS);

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
                    (0, 1, _) => with_simd!(|simd| self.masked::<_, u8, 1>(simd, first_cell, planes)),
                    (0, 2, 1) => with_simd!(|simd| self.masked::<_, u8, 2>(simd, first_cell, planes)),
                    (0, 2, _) => with_simd!(|simd| self.masked::<_, u32, 2>(simd, first_cell, planes)),
                    _ => with_simd!(|simd| self.shuffled(simd, first_cell, planes)),
                }
            }
        }
    }

    #[inline(always)]
    fn pitch(&self) -> usize {
        self.outputs.len() * self.element_bytes
    }

    /// Strides 1 and 2, in whole vectors. The last vector of a row runs into the next row.
    #[inline(always)]
    unsafe fn masked<S: Simd, T: Lane, const STRIDE: usize>(&self, simd: S, first_cell: usize, planes: *mut u8) {
        let Self { input, axis, element_bytes: size, sources, .. } = *self;
        let (pitch, padding) = (self.pitch(), Vector::splat(simd, self.padding));
        let bytes_before =
            |cell: usize| cell.saturating_sub(first_cell).div_ceil(STRIDE).min(self.outputs.len()) * size;
        let valid = bytes_before(axis.pad_before)..bytes_before(axis.pad_before + axis.input);
        let length = pitch.next_multiple_of(S::BYTES);
        let mut masks = MaybeUninit::<[u8; LONGEST_ROW_BYTES]>::uninit();
        let masks = masks.as_mut_ptr().cast::<u8>();
        assert!(0 < length && length <= LONGEST_ROW_BYTES);
        for offset in (0..length).step_by(S::BYTES) {
            let before = |end: usize| Vector::<S, u8>::first_lanes(simd, end.saturating_sub(offset));
            // SAFETY: the length was just checked.
            unsafe { (before(valid.end) ^ before(valid.start)).write(masks.add(offset)) };
        }
        let safe_starts = (input.len() + 1).saturating_sub(STRIDE * length);
        let first = self.first_channel.wrapping_add(first_cell.wrapping_sub(axis.pad_before).wrapping_mul(size));
        // With a constant `$bytes` below a vector, fewer loads and stores straddle two cache lines.
        macro_rules! each_row {
            ($length:expr, $bytes:expr) => {
                for channel in 0..self.channels {
                    let first = first.wrapping_add(channel * self.input_channel_bytes);
                    let mut target = planes.wrapping_add(channel * self.channel_bytes);
                    for &source in sources {
                        let start = first.wrapping_add(source);
                        if source == NO_ROW {
                            each_vector!($length, $bytes, target, start, |_at| padding);
                        } else if start < safe_starts {
                            each_vector!($length, $bytes, target, start, |at| match STRIDE * $bytes < S::BYTES {
                                true => Vector::read_for::<u16>(simd, input.as_ptr().add(at)),
                                false => Vector::read(simd, input.as_ptr().add(at)),
                            });
                        } else {
                            each_vector!($length, $bytes, target, start, |at| read_near_edge(simd, input, at));
                        }
                        target = target.wrapping_add(pitch);
                    }
                }
            };
        }
        macro_rules! each_vector {
            ($length:expr, $bytes:expr, $target:ident, $start:ident, |$at:ident| $read:expr) => {
                let mut offset = 0;
                while offset < $length {
                    // SAFETY: a row from a safe start is inside the input, and the planes have a vector to spare.
                    unsafe {
                        let mut $at = $start.wrapping_add(STRIDE * offset);
                        let mut values: Vector<S, u8> = $read;
                        if STRIDE == 2 {
                            $at = $at.wrapping_add(S::BYTES);
                            let more = if $bytes < S::BYTES { values } else { $read };
                            values = values.cast::<T>().unzip_even(more.cast()).in_order::<2>().cast();
                        }
                        values = padding ^ ((values ^ padding) & Vector::read(simd, masks.add(offset)));
                        $target.add(offset).copy_from_nonoverlapping(values.lanes().as_ptr(), $bytes);
                    }
                    offset += S::BYTES;
                }
            };
        }
        match pitch {
            _ if pitch <= S::BYTES / 2 => each_row!(S::BYTES, S::BYTES / 2),
            _ if pitch <= S::BYTES => each_row!(S::BYTES, S::BYTES),
            _ => each_row!(length, S::BYTES),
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
            let places = Vector::splat_block(simd, &places);
            // SAFETY: the caller's promise.
            unsafe { self.shuffle_every_row(places, source.unwrap_or(0), target..output * size, planes) };
        }
    }

    /// Fills the bytes `run` of each row of each channel, from those `places` after `source` in its input row.
    #[inline(always)]
    unsafe fn shuffle_every_row<S: Simd>(
        &self,
        places: Vector<S, u8>,
        source: usize,
        run: Range<usize>,
        planes: *mut u8,
    ) {
        let Self { input, channels, input_channel_bytes, channel_bytes, .. } = *self;
        let (simd, pitch, start) = (places.simd(), self.pitch(), self.first_channel + source);
        let safe_starts = (input.len() + 1).saturating_sub((channels - 1) * input_channel_bytes + S::BYTES);
        // A whole vector may be stored if it stays in the row, since the outputs after these come later.
        let count = if run.start + S::BYTES > pitch { run.len() } else { S::BYTES };
        let padding = Vector::splat(simd, self.padding);
        let gaps = padding & places.equal(Vector::splat(simd, 0x80));
        for (row, &source) in self.sources.iter().enumerate() {
            let target = planes.wrapping_add(run.start + row * pitch);
            macro_rules! each_channel {
                (|$at:ident| $read:expr) => {
                    for channel in 0..channels {
                        let $at = start.wrapping_add(source).wrapping_add(channel * input_channel_bytes);
                        // SAFETY: from a safe start, the vectors of all channels are inside the input. The place is in
                        // the channel's planes.
                        unsafe {
                            ($read.shuffle_bytes(places) | gaps).write_first(target.add(channel * channel_bytes), count)
                        };
                    }
                };
            }
            if source == NO_ROW {
                each_channel!(|_at| padding);
            } else if start + source < safe_starts {
                each_channel!(|at| Vector::<S, u8>::read(simd, input.as_ptr().add(at)));
            } else {
                each_channel!(|at| read_near_edge(simd, input, at));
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
