//! Rolls a [`ByteSum`]. A shuffle gives each 32-bit lane a *group* of its window's row, which one instruction then
//! multiplies and adds. The bytes are made unsigned, and what their zero point contributes is taken off in advance.

use std::marker::PhantomData;

use super::spread::Bounds;
use super::strip::{Roll, roll_strips};
use super::{Job, Roller, Table};
use crate::isa::mac::{Groups, Mac, WordPairs};
use crate::isa::{Level, Simd, Vector, level, with_simd};
use crate::kernel::window::byte_sum::{ByteSum, ByteWeights, Narrow};
use crate::kernel::window::source::Centred;

/// Without a byte dot product, rows this long repay being widened once, as staging does.
const LONG_ROW: usize = 48;
const MOST_GROUPS: usize = 4;
/// The shuffle index that gives 0.
const NOTHING: u8 = 0x80;

pub fn byte_sum_roller<'a, E: Narrow, const K: usize, const STRIDE: usize>(
    weights: ByteWeights,
    width: usize,
) -> Option<Roller<ByteSum<'a, E>>> {
    #[cfg(target_arch = "x86_64")]
    use crate::isa::native::{Avx2, Avx512, vnni::RIGHT_UNSIGNED, vnni::Vnni};

    // Weights are read as signed bytes.
    if matches!(weights, ByteWeights::Shared(0x80..)) {
        return None;
    }
    Some(match level() {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: `level` gives only what the CPU has.
        Level::AvxVnni => |sum, job| unsafe { roll_bytes::<Vnni<Avx2, RIGHT_UNSIGNED>, E, K, STRIDE>(sum, job) },
        #[cfg(target_arch = "x86_64")]
        Level::Avx512Vnni | Level::Avx512Bf16 => {
            // SAFETY: as above.
            |sum, job| unsafe { roll_bytes::<Vnni<Avx512, RIGHT_UNSIGNED>, E, K, STRIDE>(sum, job) }
        }
        #[cfg(target_arch = "aarch64")]
        Level::DotProd | Level::I8mm => {
            // SAFETY: `level` gives only what the CPU has.
            |sum, job| unsafe { roll_bytes::<crate::isa::native::dot::RightLowered, E, K, STRIDE>(sum, job) }
        }
        _ if width >= LONG_ROW => return None,
        _ => |sum, job| with_simd!(|simd| roll_words::<_, E, K, STRIDE>(simd, sum, job)),
    })
}

/// # Safety
/// The CPU must have `M`, which multiplies four signed bytes by four unsigned ones. It may lower all of those alike,
/// since the zero point is then lowered too.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
unsafe fn roll_bytes<'a, M: Mac<Sum = i32>, E: Narrow, const K: usize, const STRIDE: usize>(
    sum: &ByteSum<'a, E>,
    job: &mut Job<ByteSum<'a, E>>,
) {
    // SAFETY: the caller's promise.
    unsafe {
        M::enable(
            #[inline(always)]
            || roll_groups::<M, E, 4, K, STRIDE>(M::Simd::assume(), sum, job),
        )
    }
}

#[inline(always)]
fn roll_words<'a, S: Simd, E: Narrow, const K: usize, const STRIDE: usize>(
    simd: S,
    sum: &ByteSum<'a, E>,
    job: &mut Job<ByteSum<'a, E>>,
) {
    // SAFETY: the token proves that the instructions are there.
    unsafe { roll_groups::<WordPairs<S>, E, 2, K, STRIDE>(simd, sum, job) }
}

/// # Safety
/// The CPU must have `M`.
#[inline(always)]
unsafe fn roll_groups<'a, M: Mac<Sum = i32>, E: Narrow, const TAPS: usize, const K: usize, const STRIDE: usize>(
    simd: M::Simd,
    sum: &ByteSum<'a, E>,
    job: &mut Job<ByteSum<'a, E>>,
) {
    let repeated;
    let weights = match sum.weights {
        ByteWeights::PerChannel { weights, .. } => Table { values: bytemuck::cast_slice(weights), step: K * K },
        ByteWeights::Shared(weight) => {
            repeated = [[weight; K]; K];
            Table { values: repeated.as_flattened(), step: 0 }
        }
    };
    let grouped = Grouped::<M, E, TAPS> { source: sum.source, weights, narrow: sum.narrow, mac: PhantomData };
    roll_strips::<_, _, _, K, STRIDE>(simd, grouped, job)
}

/// A group has `TAPS` taps: four bytes, or two 16-bit values. This exists only if the CPU has `M`.
struct Grouped<'a, M, E, const TAPS: usize> {
    source: Centred,
    weights: Table<'a, u8>,
    narrow: E,
    mac: PhantomData<M>,
}

struct Strip<S: Simd> {
    /// For each group, where its bytes are; and the bits to flip in them, which also turn a 0 into the padding.
    indices: [Vector<S, u8>; MOST_GROUPS],
    flips: [Vector<S, u8>; MOST_GROUPS],
}

struct Plane<S: Simd, E: Narrow, const K: usize> {
    weights: [[Groups<S>; MOST_GROUPS]; K],
    /// What a row of padding adds, for each kernel row.
    padding_sums: [Vector<S, i32>; K],
    narrow: E::Channel<S>,
}

impl<S: Simd, M: Mac<Simd = S, Sum = i32>, E: Narrow, const TAPS: usize> Grouped<'_, M, E, TAPS> {
    #[inline(always)]
    fn add_row<const K: usize>(
        mut sums: Vector<S, i32>,
        weights: &[Groups<S>; MOST_GROUPS],
        cells: &[Groups<S>; MOST_GROUPS],
    ) -> Vector<S, i32> {
        for group in 0..K.div_ceil(TAPS) {
            // SAFETY: the promise of whoever called `roll_groups`.
            sums = unsafe { M::accumulate(sums, weights[group], cells[group]) };
        }
        sums
    }
}

/// For each group, the place in a block of each byte of the block's four windows.
const fn group_indices(kernel: usize, stride: usize, taps: usize) -> [[u8; 16]; MOST_GROUPS] {
    let (mut indices, size) = ([[NOTHING; 16]; MOST_GROUPS], 4 / taps);
    let mut cell = 0;
    while cell < 4 * kernel {
        let (window, tap) = (cell / kernel, cell % kernel);
        indices[tap / taps][4 * window + tap % taps * size] = (window * stride + tap) as u8;
        cell += 1;
    }
    indices
}

/// Begins each block with the first byte of its four windows.
#[inline(always)]
fn dealt<S: Simd, const STRIDE: usize>(row: Vector<S, u8>) -> Vector<S, u8> {
    const WORDS: [[u32; 16]; 2] =
        [[0, 1, 2, 3, 1, 2, 3, 4, 2, 3, 4, 5, 3, 4, 5, 6], [0, 1, 2, 3, 2, 3, 4, 5, 4, 5, 6, 7, 6, 7, 8, 9]];
    if const { S::BYTES == 16 } { row } else { row.permute(Vector::load(row.simd(), &WORDS[STRIDE - 1])) }
}

impl<S: Simd, M: Mac<Simd = S, Sum = i32>, E: Narrow, const TAPS: usize, const K: usize, const STRIDE: usize>
    Roll<S, K, STRIDE> for Grouped<'_, M, E, TAPS>
{
    type Element = u8;
    type Output = u8;
    const LANES: usize = Vector::<S, i32>::LANES;
    const PADDING_COUNTS: bool = true;
    type Strip = Strip<S>;
    type Plane = Plane<S, E, K>;
    type Row = [Groups<S>; MOST_GROUPS];
    type Partial = Vector<S, i32>;

    #[inline(always)]
    fn padding(&self, simd: S) -> Vector<S, u8> {
        Vector::splat(simd, self.source.centre as u8 ^ self.source.flip)
    }

    #[inline(always)]
    fn strip(&self, simd: S, first: isize, width: usize) -> Strip<S> {
        let inside = dealt::<S, STRIDE>(Bounds::new(simd, first, width).mask(0));
        let (flip, centre) = (Vector::splat(simd, self.source.flip), Vector::splat(simd, self.source.centre as u8));
        let mut strip = Strip { indices: [flip; MOST_GROUPS], flips: [flip; MOST_GROUPS] };
        for group in 0..K.div_ceil(TAPS) {
            let indices = Vector::splat_block(simd, &const { group_indices(K, STRIDE, TAPS) }[group]);
            let inside = inside.shuffle_bytes(indices);
            strip.indices[group] = inside.select(indices, Vector::splat(simd, NOTHING));
            strip.flips[group] = inside.select(flip, centre.shuffle_bytes(indices));
        }
        strip
    }

    #[inline(always)]
    fn plane(&self, simd: S, channel: usize) -> (Self::Plane, Self::Partial) {
        let bytes = self.weights.of(channel, K * K);
        let mut padding = [Vector::zero(simd); MOST_GROUPS];
        for group in 0..K.div_ceil(TAPS) {
            let indices = Vector::splat_block(simd, &const { group_indices(K, STRIDE, TAPS) }[group]);
            padding[group] = Vector::splat(simd, self.source.centre as u8).shuffle_bytes(indices).cast();
        }
        let (start, narrow) = self.narrow.channel(simd, channel);
        let mut plane = Plane::<S, E, K> { weights: [padding; K], padding_sums: [Vector::zero(simd); K], narrow };
        let mut start = Vector::splat(simd, start);
        for row in 0..K {
            for group in 0..K.div_ceil(TAPS) {
                // Weights beyond the row meet zeros, but those beyond the channel must not be read.
                let tap = row * K + group * TAPS;
                let read = tap.min(K * K - 4);
                let four = Vector::<S, u32>::splat(simd, bytemuck::pod_read_unaligned(&bytes[read..read + 4]));
                let four = four >> (8 * (tap - read) as u32);
                plane.weights[row][group] = if TAPS == 4 {
                    four
                } else {
                    let high_halves = Vector::splat(simd, u32::from_le_bytes([NOTHING, 0, NOTHING, 1]));
                    (four.cast::<u8>().shuffle_bytes(high_halves.cast()).cast::<i16>() >> 8).cast()
                };
            }
            plane.padding_sums[row] = Self::add_row::<K>(Vector::zero(simd), &plane.weights[row], &padding);
            start = start - plane.padding_sums[row];
        }
        (plane, start)
    }

    #[inline(always)]
    unsafe fn read(&self, simd: S, strip: &Strip<S>, source: *const u8) -> Self::Row {
        // SAFETY: the caller's promise.
        let (row, mut cells) =
            (dealt::<S, STRIDE>(unsafe { Vector::read(simd, source) }), [Vector::zero(simd); MOST_GROUPS]);
        for group in 0..K.div_ceil(TAPS) {
            cells[group] = (row.shuffle_bytes(strip.indices[group]) ^ strip.flips[group]).cast();
        }
        cells
    }

    #[inline(always)]
    fn take(plane: &Self::Plane, kernel_row: usize, sums: Self::Partial, cells: Self::Row) -> Self::Partial {
        Self::add_row::<K>(sums, &plane.weights[kernel_row], &cells)
    }

    #[inline(always)]
    fn take_padding(plane: &Self::Plane, kernel_row: usize, sums: Self::Partial) -> Self::Partial {
        sums + plane.padding_sums[kernel_row]
    }

    #[inline(always)]
    fn finish(plane: &Self::Plane, sums: Self::Partial) -> Vector<S, u8> {
        E::packed_bytes(plane.narrow, [sums; 4]).in_order::<4>().cast()
    }
}
