//! The operations of a [`Vector`] that move lanes or change their type.
//!
//! A *block* is 16 bytes. Moves within blocks are cheaper than moves across them, so both kinds are offered.

use super::lanewise::BLOCK;
use super::vector::pairwise;
use super::{Integer, Lane, Simd, Vector};

impl<S: Simd, T: Lane> Vector<S, T> {
    pairwise! {
        /// In each block, alternates the lanes of the two lower halves.
        zip_low;
        /// In each block, alternates the lanes of the two upper halves.
        zip_high;
        /// In each block, the even lanes of `self` and then those of `other`.
        unzip_even;
        /// In each block, the odd lanes of `self` and then those of `other`.
        unzip_odd;
    }

    /// Alternates whole blocks of the two.
    #[inline(always)]
    pub fn zip_blocks(self, other: Self) -> [Self; 2] {
        let [low, high] = self.simd.zip_blocks(self.register, other.register);
        [self.with(low), self.with(high)]
    }

    /// Alternates the lanes of the two.
    #[inline(always)]
    pub fn interleave(self, other: Self) -> [Self; 2] {
        self.zip_low(other).zip_blocks(self.zip_high(other))
    }

    /// The even lanes, and the odd lanes, of the two laid end to end.
    #[inline(always)]
    pub fn deinterleave(self, other: Self) -> [Self; 2] {
        [self.unzip_even(other).in_order::<2>(), self.unzip_odd(other).in_order::<2>()]
    }

    /// Moves the upper half down; what is then above it is arbitrary.
    #[inline(always)]
    pub fn upper_half(self) -> Self {
        self.with(self.simd.upper_half(self.register))
    }

    /// The lower half of `self`, and then that of `other`.
    #[inline(always)]
    pub fn join_lower_halves(self, other: Self) -> Self {
        self.with(self.simd.join_lower_halves(self.register, other.register))
    }

    /// The first 16 bytes of `source` in every block.
    #[inline(always)]
    pub fn splat_block(simd: S, source: &[T]) -> Self {
        Self::new(simd, simd.splat_block(bytemuck::pod_read_unaligned(&bytemuck::cast_slice(source)[..BLOCK])))
    }

    /// Reads each block from `stride` lanes beyond the one before.
    ///
    /// # Safety
    /// Those blocks must be readable.
    #[inline(always)]
    pub unsafe fn read_blocks(simd: S, source: *const T, stride: usize) -> Self {
        // SAFETY: the caller's promise.
        Self::new(simd, unsafe { simd.load_blocks(source.cast(), stride * size_of::<T>()) })
    }

    /// Picks 32-bit lanes from anywhere in the vector.
    #[inline(always)]
    pub fn permute(self, indices: Vector<S, u32>) -> Self {
        self.with(self.simd.permute(self.register, indices.register))
    }

    /// Sorts the result of packing or unzipping 2 or 4 vectors, where each block has a part of every one.
    #[inline(always)]
    pub fn in_order<const PARTS: usize>(self) -> Self {
        self.permute_across_blocks(const { &part_order(S::BYTES / BLOCK, PARTS, false) })
    }

    /// The inverse of [`in_order`](Self::in_order): what makes zips into `PARTS` vectors come out in order.
    #[inline(always)]
    pub fn dealt<const PARTS: usize>(self) -> Self {
        self.permute_across_blocks(const { &part_order(S::BYTES / BLOCK, PARTS, true) })
    }

    #[inline(always)]
    fn permute_across_blocks(self, indices: &[u32; 16]) -> Self {
        if const { S::BYTES == BLOCK } { self } else { self.permute(Vector::load(self.simd, indices)) }
    }
}

const fn part_order(blocks: usize, parts: usize, inverse: bool) -> [u32; 16] {
    let (mut indices, words) = ([0; 16], 4 / parts);
    let mut scattered = 0;
    while scattered < 4 * blocks {
        let sorted = (scattered % 4 / words * blocks + scattered / 4) * words + scattered % words;
        let (to, from) = if inverse { (scattered, sorted) } else { (sorted, scattered) };
        indices[to] = from as u32;
        scattered += 1;
    }
    indices
}

impl<S: Simd, T: Integer> Vector<S, T> {
    /// Extends the first lanes, by the sign if `T` has one.
    #[inline(always)]
    pub fn widen<Wide: Integer>(self) -> Vector<S, Wide> {
        self.with(self.simd.widen::<T, Wide>(self.register))
    }

    /// Reads and extends `count` narrower elements, or a vector's worth if that is less. The other lanes are zero.
    ///
    /// # Safety
    /// `source` must be readable for the elements that are read.
    #[inline(always)]
    pub unsafe fn read_widened<Narrow: Integer>(simd: S, source: *const Narrow, count: usize) -> Self {
        // SAFETY: the caller's promise.
        let narrow = unsafe {
            if count >= Self::LANES {
                Vector::read_for::<T>(simd, source)
            } else {
                Vector::read_first(simd, source, count)
            }
        };
        narrow.widen()
    }

    /// Saturates to lanes of half the size: in each block, those of `self` and then those of `other`. `T` is signed.
    #[inline(always)]
    pub fn pack<Narrow: Integer>(self, other: Self) -> Vector<S, Narrow> {
        self.with(self.simd.pack::<T, Narrow>(self.register, other.register))
    }
}

impl<S: Simd> Vector<S, u8> {
    /// Picks bytes within each block. An index is below 16, or 0x80 for zero.
    #[inline(always)]
    pub fn shuffle_bytes(self, indices: Self) -> Self {
        self.with(self.simd.shuffle_bytes(self.register, indices.register))
    }
}

macro_rules! conversions {
    ($($(#[$doc:meta])* $name:ident: $from:ty => $to:ty = $operation:ident;)*) => {$(
        impl<S: Simd> Vector<S, $from> {
            $(#[$doc])*
            #[inline(always)]
            pub fn $name(self) -> Vector<S, $to> {
                self.with(self.simd.$operation(self.register))
            }
        }
    )*};
}

conversions! {
    /// Rounds to nearest.
    to_f32: i32 => f32 = i32_to_f32;
    /// Rounds to nearest, ties to even. Instruction sets differ on NaN and on what does not fit.
    round_to_i32: f32 => i32 = round_to_i32;
    /// Rounds toward zero. Instruction sets differ on NaN and on what does not fit.
    truncate_to_i32: f32 => i32 = truncate_to_i32;
    /// Widens the first lanes, which are the bits of f16 values.
    f16_to_f32: u16 => f32 = f16_to_f32;
    /// Rounds to f16, ties to even; the bits are the first lanes of the result.
    to_f16: f32 => u16 = f32_to_f16;
}
