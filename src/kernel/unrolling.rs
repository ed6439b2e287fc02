//! What keeps a tile in registers: the compiler leaves a loop with a long body rolled, and the tile then lives in memory.

use crate::isa::{Simd, Vector};

/// Runs `$body` for each `$index` below a constant of at most 16.
macro_rules! unrolled {
    ($index:ident < $count:expr => $body:expr) => {
        unrolled!(@ $index, $count, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    (@ $index:ident, $count:expr, $body:expr, $($number:literal)*) => {{
        const { assert!($count <= 16) };
        $(if const { $count > $number } {
            // Hidden from the lint for constant indices, which also looks at the turns that are never taken.
            let $index: usize = std::convert::identity($number);
            $body;
        })*
    }};
}

/// Evaluates `$body` with a count that is either the constant `$whole` or known to be less: one branch for a whole tile.
macro_rules! for_whole_or_part {
    ($value:expr, $whole:expr, |$count:ident| $body:expr) => {
        if $value >= $whole {
            let $count = $whole;
            $body
        } else {
            let $count = $value;
            $body
        }
    };
}

pub(super) use {for_whole_or_part, unrolled};

/// The condition, with a hint to keep what it guards out of the way.
#[inline(always)]
pub(super) fn rarely(condition: bool) -> bool {
    #[cold]
    #[inline(always)]
    fn cold() {}
    if condition {
        cold();
    }
    condition
}

/// `count` bytes, which are no more than `whole`, a power of two. A plain move of part of a vector beats a masked one.
///
/// # Safety
/// They must be readable.
#[inline(always)]
pub(super) unsafe fn read_bytes<S: Simd>(simd: S, source: *const u8, count: usize, whole: usize) -> Vector<S, u8> {
    // SAFETY: the caller's promise.
    unsafe {
        match S::BYTES / whole {
            2 if count == whole => Vector::read_for::<u16>(simd, source),
            4 if count == whole => Vector::read_for::<u32>(simd, source),
            _ => Vector::read_first(simd, source, count),
        }
    }
}

/// The reverse of [`read_bytes`].
///
/// # Safety
/// They must be writable.
#[inline(always)]
pub(super) unsafe fn write_bytes<S: Simd>(bytes: Vector<S, u8>, target: *mut u8, count: usize, whole: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        match count == whole {
            true => target.copy_from_nonoverlapping(bytes.lanes().as_ptr(), whole),
            false => bytes.write_first(target, count),
        }
    }
}
