//! Sums along the rows of the left operand, which correct for an offset on the right one.

use super::Format;
use crate::isa::mac::Groups;
use crate::isa::{Simd, Vector, with_simd};

/// Adds `factor` times the sum of the first `groups` groups of each row to its term.
///
/// # Safety
/// Each row must be readable for that many groups, `group_stride` bytes apart. Unless that is 4, the rows' groups must
/// lie side by side.
pub unsafe fn add_row_sums(
    format: Format,
    rows: &[*const u8],
    groups: usize,
    group_stride: usize,
    factor: i32,
    terms: &mut [i32],
) {
    with_simd!(|simd| {
        let lanes = Groups::zero(simd).lanes().len();
        if group_stride == 4 {
            for (&row, term) in rows.iter().zip(terms) {
                let (row, whole) = (row.cast::<u32>(), groups / lanes);
                // SAFETY: the whole vectors and the rest make up the row.
                let sums = unsafe {
                    sum_lanes(simd, format, row.cast(), whole, 4 * lanes, lanes)
                        + sum_groups(format, Vector::read_first(simd, row.add(whole * lanes), groups % lanes))
                };
                *term = term.wrapping_add(sums.sum().wrapping_mul(factor));
            }
        } else {
            for (rows, terms) in rows.chunks(lanes).zip(terms.chunks_mut(lanes)) {
                // SAFETY: the groups of these rows lie side by side.
                let sums = unsafe { sum_lanes(simd, format, rows[0], groups, group_stride, rows.len()) };
                (Vector::load(simd, terms) + sums * Vector::splat(simd, factor)).store(terms);
            }
        }
    })
}

/// Sums the first `lanes` groups of `count` vectors, `stride` bytes apart, lane by lane.
#[inline(always)]
unsafe fn sum_lanes<S: Simd>(
    simd: S,
    format: Format,
    start: *const u8,
    count: usize,
    stride: usize,
    lanes: usize,
) -> Vector<S, i32> {
    let mut sums = Vector::zero(simd);
    for index in 0..count {
        // SAFETY: the caller vouches for each vector.
        sums = sums + sum_groups(format, unsafe { Vector::read_first(simd, start.add(index * stride).cast(), lanes) });
    }
    sums
}

#[inline(always)]
fn sum_groups<S: Simd>(format: Format, groups: Groups<S>) -> Vector<S, i32> {
    let ones = Vector::<S, u8>::splat(groups.simd(), 1);
    let pairs = match format {
        Format::I8 => ones.dot_byte_pairs(groups.cast()),
        Format::U8 => groups.cast::<u8>().dot_byte_pairs(ones.cast()),
        _ => groups.cast(),
    };
    pairs.dot_pairs(Vector::splat(groups.simd(), 1))
}
