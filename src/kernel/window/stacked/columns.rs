//! Reads rows side by side, one in each lane.

use bytemuck::cast_slice_mut;

use crate::isa::{Lane, Simd, Vector};
use crate::kernel::transpose::{block_lanes, transpose_blocks, transpose_square};
use crate::kernel::unrolling::unrolled;

/// The fewest bytes that are read of a row.
pub const BLOCK: usize = 16;

/// A row of `count` elements from each plane, the first of which starts `all`. There may be fewer planes than lanes.
pub struct Planes<'a, E> {
    pub all: &'a [E],
    pub pitch: usize,
    pub count: usize,
}

impl<E: Lane> Planes<'_, E> {
    /// As [`for_each_column`]. Near the end of the array, the rows are first copied to `spare`.
    #[inline(always)]
    pub fn for_each_column<S: Simd, A: Lane>(self, simd: S, spare: &mut [u8], visit: impl FnMut(usize, Vector<S, A>)) {
        let (lanes, reach) = (Vector::<S, A>::LANES, self.count.max(block_lanes::<E>()));
        let (source, pitch) = if (lanes - 1) * self.pitch + reach <= self.all.len() {
            (self.all.as_ptr(), self.pitch)
        } else {
            (self.copy(&mut cast_slice_mut(spare)[..lanes * reach], reach), reach)
        };
        // SAFETY: either way, each lane has a row of `reach` elements.
        unsafe { for_each_column(simd, source, pitch, self.count, visit) }
    }

    #[inline(never)]
    fn copy(&self, rows: &mut [E], reach: usize) -> *const E {
        let mut filled = 0;
        for (row, plane) in rows.chunks_exact_mut(reach).zip(self.all.chunks(self.pitch)) {
            let count = self.count.min(plane.len());
            row[..count].copy_from_slice(&plane[..count]);
            filled += reach;
        }
        // Stale bytes could be subnormal floats, on which some CPUs are slow.
        rows[filled..].fill(E::default());
        rows.as_ptr()
    }
}

/// Visits each of `count` columns, some perhaps twice, and at least a block of them unless there are none. A byte in a
/// wider lane is the lowest, below arbitrary ones. `visit` must be `#[inline(always)]`.
///
/// # Safety
/// Each lane has a row of that many elements, `pitch` after the one before.
#[inline(always)]
pub unsafe fn for_each_column<S: Simd, A: Lane, E: Lane>(
    simd: S,
    source: *const E,
    pitch: usize,
    count: usize,
    mut visit: impl FnMut(usize, Vector<S, A>),
) {
    let (lanes, mut done) = (Vector::<S, A>::LANES, 0);
    // Reading whole vectors spares rows that lie a power of two apart from evicting each other. Bytes have too many rows.
    if const { size_of::<E>() == 4 } {
        while done + lanes <= count {
            transpose_square(
                simd,
                #[inline(always)]
                // SAFETY: the caller's promise.
                |row| unsafe { Vector::read(simd, source.add(row * pitch + done).cast()) },
                #[inline(always)]
                |column, vector| visit(done + column, vector),
            );
            done += lanes;
        }
    }
    while done < count {
        let first = done.min(count.saturating_sub(block_lanes::<E>()));
        let columns = transpose_blocks(
            simd,
            #[inline(always)]
            |row| {
                // SAFETY: the caller's promise.
                unsafe { Vector::read_blocks(simd, source.add(row * pitch + first), block_lanes::<A>() * pitch) }
                    .cast::<A>()
            },
        );
        let packed = size_of::<A>() / size_of::<E>();
        unrolled!(column < block_lanes::<E>() => {
            visit(first + column, (columns[column / packed].cast::<u32>() >> (column % packed * 8) as u32).cast());
        });
        done += block_lanes::<E>();
    }
}
