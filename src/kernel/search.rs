//! Where arrays first differ, and where one first holds a value that an operation must refuse.

use super::elementwise::{find, fold_parts};
use crate::isa::{Simd, Vector, with_simd};

/// The first index at which `$test` of the inputs' vectors has a lane that is not zero.
macro_rules! first_where {
    ([$first:ident $(, $others:ident)*], |$vectors:pat_param| $test:expr) => {{
        let element_bytes = [$first $(, $others)*].len() * size_of_val(&$first.first().copied().unwrap_or_default());
        fold_parts($first.len(), element_bytes, earlier, #[inline(always)] move |range| {
            let inputs = [&$first[range.clone()] $(, &$others[range.clone()])*];
            let found = with_simd!(|simd| find(simd, inputs, #[inline(always)] |$vectors| $test));
            found.map(|index| range.start + index)
        })
    }};
}

fn earlier(a: Option<usize>, b: Option<usize>) -> Option<usize> {
    a.into_iter().chain(b).min()
}

#[inline(always)]
pub fn first_zero(bytes: &[i8]) -> Option<usize> {
    first_where!([bytes], |[bytes]| bytes.equal(Vector::zero(bytes.simd())))
}

pub fn first_beyond_i32(values: &[u64]) -> Option<usize> {
    first_where!([values], |[values]| (values + Vector::splat(values.simd(), 1 << 31)) >> 32)
}

#[inline(always)]
pub fn first_different_byte(a: &[u8], b: &[u8]) -> Option<usize> {
    first_where!([a, b], |[a, b]| a ^ b)
}

/// The first pair that is neither equal nor both NaN.
#[inline(always)]
pub fn first_different_float(a: &[f32], b: &[f32]) -> Option<usize> {
    first_where!([a, b], |[a, b]| different(a, b))
}

/// The first different pair that is not finite or not within the tolerance, which is relative above magnitude 1.
#[inline(always)]
pub fn first_distant_float(a: &[f32], b: &[f32], tolerance: f32) -> Option<usize> {
    first_where!([a, b], |[a, b]| different(a, b) & distant(a, b, tolerance))
}

#[inline(always)]
fn different<S: Simd>(a: Vector<S, f32>, b: Vector<S, f32>) -> Vector<S, f32> {
    // Equal pairs are among those with a number.
    (a.equal(a) | b.equal(b)) ^ a.equal(b)
}

#[inline(always)]
fn distant<S: Simd>(a: Vector<S, f32>, b: Vector<S, f32>, tolerance: f32) -> Vector<S, f32> {
    let simd = a.simd();
    let (size_a, size_b, one) = (magnitude(a), magnitude(b), Vector::splat(simd, 1.0));
    let allowed = size_a.max(size_b).greater(one).select(size_a.min(size_b), one) * Vector::splat(simd, tolerance);
    // As integers, magnitudes order NaN above infinity, so that no finite allowance covers either.
    let allowed = allowed.min(Vector::splat(simd, f32::MAX));
    magnitude(a - b).cast::<i32>().greater(allowed.cast()).cast()
}

#[inline(always)]
fn magnitude<S: Simd>(values: Vector<S, f32>) -> Vector<S, f32> {
    values & Vector::splat(values.simd(), i32::MAX).cast()
}
