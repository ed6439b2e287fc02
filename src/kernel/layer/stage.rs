//! Copies rows of a channels-last input into the form that tiles read, with their padding.

use crate::dtype::DType;
use crate::isa::mac::Groups;
use crate::isa::{Simd, Vector, with_simd};
use crate::kernel::product::conversion::{Conversion, with_conversion};
use crate::kernel::product::{Format, interleave_rows};

/// Consecutive elements of an input row: the first, or [`PADDING`], and their number.
pub type Piece = [usize; 2];
pub const PADDING: usize = usize::MAX;
/// Stores are whole vectors, and may run this many bytes past a staged row. So stage rows in the order of their places.
pub const STAGE_OVERRUN: usize = 4 * 64;

#[derive(Clone, Copy)]
pub struct Stager {
    from: DType,
    to: Format,
    /// A lane of padding.
    padding: u32,
}

impl Stager {
    /// The padding takes the zero point, which is 0 for floats.
    pub fn new(from: DType, to: Format, zero_point: i32) -> Self {
        let value = (zero_point + Self::added(from, to)) as u32;
        let padding = if to.size() == 1 { (value & 0xFF) * 0x0101_0101 } else { (value & 0xFFFF) * 0x1_0001 };
        Self { from, to, padding }
    }

    /// What a copy adds to each element. Words in even and odd order stand in for unsigned bytes.
    #[inline]
    pub fn added(from: DType, to: Format) -> i32 {
        if to == Format::I16EvenOdd { Format::U8 } else { to }.added_to(from)
    }

    /// Lays the pieces of a row end to end. A null row is all padding.
    ///
    /// # Safety
    /// The pieces must be readable, and `target` writable for them all and the overrun.
    pub unsafe fn copy(self, row: *const u8, pieces: &[Piece], target: *mut u8) {
        // SAFETY: the caller's promise.
        unsafe { self.stage::<false>([row; 4], pieces, target) }
    }

    /// As [`Self::copy`], but each element becomes a lane that holds it from as many of the rows as fit.
    ///
    /// # Safety
    /// As for `copy`.
    pub unsafe fn interleave(self, rows: [*const u8; 4], pieces: &[Piece], target: *mut u8) {
        // SAFETY: the caller's promise.
        unsafe { self.stage::<true>(rows, pieces, target) }
    }

    #[inline(always)]
    unsafe fn stage<const INTERLEAVED: bool>(self, rows: [*const u8; 4], pieces: &[Piece], target: *mut u8) {
        // SAFETY: the caller's promise.
        unsafe {
            if !INTERLEAVED && self.to == Format::I16EvenOdd {
                let conversion = EvenOddWords { flip: Self::added(self.from, self.to) as i16 };
                return with_simd!(|simd| {
                    stage::<_, _, false>(conversion, Vector::splat(simd, self.padding), rows, pieces, target)
                });
            }
            with_conversion!(self.from, self.to, |conversion| with_simd!(|simd| {
                stage::<_, _, INTERLEAVED>(conversion, Vector::splat(simd, self.padding), rows, pieces, target)
            }))
        }
    }
}

/// For pieces that are multiples of four bytes.
#[derive(Clone, Copy)]
struct EvenOddWords {
    flip: i16,
}

impl Conversion for EvenOddWords {
    type From = u8;
    type To = i16;

    #[inline(always)]
    unsafe fn read<S: Simd>(self, simd: S, source: *const u8, count: usize) -> Groups<S> {
        let order = Vector::splat_block(simd, &[0, 1, 4, 5, 2, 3, 6, 7, 8, 9, 12, 13, 10, 11, 14, 15]);
        let flip = Vector::splat(simd, self.flip) & Vector::first_lanes(simd, count);
        // SAFETY: the caller's promise.
        (unsafe { Vector::read_widened(simd, source, count) } ^ flip).cast::<u8>().shuffle_bytes(order).cast()
    }
}

#[inline(always)]
unsafe fn stage<S: Simd, C: Conversion, const INTERLEAVED: bool>(
    conversion: C,
    padding: Groups<S>,
    rows: [*const u8; 4],
    pieces: &[Piece],
    mut target: *mut u8,
) {
    let (simd, lanes) = (padding.simd(), Vector::<S, C::To>::LANES);
    let group = if INTERLEAVED { 4 / size_of::<C::To>() } else { 1 };
    let element_bytes = group * size_of::<C::To>();
    for &[first, count] in pieces {
        macro_rules! copy {
            ($position:expr, $count:expr) => {
                let mut vectors = [padding; 4];
                // SAFETY: the elements are the piece's, and the vectors end within the overrun.
                unsafe {
                    for index in 0..group {
                        if !rows[index].is_null() {
                            let source = rows[index].cast::<C::From>().add(first + $position);
                            vectors[index] = conversion.read(simd, source, $count);
                        }
                    }
                    let vectors = interleave_rows(vectors, group);
                    for index in 0..group {
                        vectors[index].write(target.add($position * element_bytes + index * S::BYTES).cast());
                    }
                }
            };
        }
        let mut position = 0;
        if first == PADDING {
            while position < count * element_bytes {
                // SAFETY: the vector ends within the overrun.
                unsafe { padding.write(target.add(position).cast()) };
                position += S::BYTES;
            }
        } else {
            while position + lanes <= count {
                copy!(position, lanes);
                position += lanes;
            }
            if position < count {
                copy!(position, (count - position).min(lanes - 1));
            }
        }
        target = target.wrapping_add(count * element_bytes);
    }
}
