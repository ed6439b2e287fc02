//! The loops that only read: folding and searching.

use super::{UNROLL, fetch_ahead};
use crate::isa::{Lane, Simd, Vector};

/// An input this long is taken to be in memory.
const DISTANT_BYTES: usize = 2 << 20;

/// Accumulates inputs of one length in no fixed order, with `add` for the vectors at one position and `merge` for
/// two accumulators. Vectors are filled up with zeros, which, like `start`, must not change the result.
#[inline(always)]
pub fn fold<S: Simd, T: Lane, Accumulator: Copy, const INPUTS: usize>(
    simd: S,
    inputs: [&[T]; INPUTS],
    start: Accumulator,
    add: impl Fn(Accumulator, [Vector<S, T>; INPUTS]) -> Accumulator,
    merge: impl Fn(Accumulator, Accumulator) -> Accumulator,
) -> Accumulator {
    let (count, lanes) = (common_length(inputs), Vector::<S, T>::LANES);
    if count < lanes {
        return add(start, load_short(simd, inputs));
    }
    let (mut position, last_position) = (0, count - lanes);
    let mut totals = [start; UNROLL];
    // SAFETY: every vector starts at or before the last.
    let (total, mut last) = unsafe {
        while position + (UNROLL - 1) * lanes < last_position {
            fetch_if_distant::<S, T, INPUTS>(inputs, position);
            for index in 0..UNROLL {
                totals[index] = add(totals[index], read(simd, inputs, position + index * lanes));
            }
            position += UNROLL * lanes;
        }
        let mut total = totals[0];
        for index in 1..UNROLL {
            total = merge(total, totals[index]);
        }
        while position < last_position {
            total = add(total, read(simd, inputs, position));
            position += lanes;
        }
        (total, read(simd, inputs, last_position))
    };
    let seen = Vector::first_lanes(simd, position - last_position);
    for input in 0..INPUTS {
        last[input] = last[input] ^ (last[input] & seen);
    }
    add(total, last)
}

/// The first index in inputs of one length where `test` gives a lane that is not all zero bits.
#[inline(always)]
pub fn find<S: Simd, T: Lane, const INPUTS: usize>(
    simd: S,
    inputs: [&[T]; INPUTS],
    test: impl Fn([Vector<S, T>; INPUTS]) -> Vector<S, T>,
) -> Option<usize> {
    let (count, lanes) = (common_length(inputs), Vector::<S, T>::LANES);
    if count < lanes {
        return first_set(test(load_short(simd, inputs))).filter(|&index| index < count);
    }
    let (mut position, last_position) = (0, count - lanes);
    // SAFETY: every vector starts at or before the last.
    unsafe {
        while position + (UNROLL - 1) * lanes <= last_position {
            fetch_if_distant::<S, T, INPUTS>(inputs, position);
            let mut hits = test(read(simd, inputs, position));
            for index in 1..UNROLL {
                hits = hits | test(read(simd, inputs, position + index * lanes));
            }
            if hits.any() {
                break;
            }
            position += UNROLL * lanes;
        }
        while position < count {
            position = position.min(last_position);
            if let Some(lane) = first_set(test(read(simd, inputs, position))) {
                return Some(position + lane);
            }
            position += lanes;
        }
    }
    None
}

#[inline(always)]
fn fetch_if_distant<S: Simd, T, const INPUTS: usize>(inputs: [&[T]; INPUTS], position: usize) {
    if size_of_val(inputs[0]) >= DISTANT_BYTES {
        for input in 0..INPUTS {
            fetch_ahead(inputs[input].as_ptr().wrapping_add(position), UNROLL * S::BYTES);
        }
    }
}

#[inline(always)]
fn first_set<S: Simd, T: Lane>(hits: Vector<S, T>) -> Option<usize> {
    if !hits.any() {
        return None;
    }
    hits.cast::<u8>().lanes().iter().position(|&byte| byte != 0).map(|byte| byte / size_of::<T>())
}

#[inline(always)]
fn common_length<T, const INPUTS: usize>(inputs: [&[T]; INPUTS]) -> usize {
    assert!(inputs.iter().all(|input| input.len() == inputs[0].len()));
    inputs[0].len()
}

#[inline(always)]
fn load_short<S: Simd, T: Lane, const INPUTS: usize>(simd: S, inputs: [&[T]; INPUTS]) -> [Vector<S, T>; INPUTS] {
    let mut vectors = [Vector::zero(simd); INPUTS];
    for input in 0..INPUTS {
        vectors[input] = Vector::load(simd, inputs[input]);
    }
    vectors
}

/// # Safety
/// Every input must have a whole vector at `position`.
#[inline(always)]
unsafe fn read<S: Simd, T: Lane, const INPUTS: usize>(
    simd: S,
    inputs: [&[T]; INPUTS],
    position: usize,
) -> [Vector<S, T>; INPUTS] {
    let mut vectors = [Vector::zero(simd); INPUTS];
    for input in 0..INPUTS {
        // SAFETY: the caller's promise.
        vectors[input] = unsafe { Vector::read(simd, inputs[input].as_ptr().add(position)) };
    }
    vectors
}
