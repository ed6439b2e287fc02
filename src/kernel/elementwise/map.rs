//! The loop that computes an output from inputs, element by element.

use super::{Streams, UNROLL, fetch_ahead};
use crate::isa::{Lane, Simd, Vector, finish_streaming};

/// Steps from which it pays to begin with a partial one, so that no later store straddles cache lines.
const STEPS_TO_ALIGN: usize = 24;
/// Elements from which an output is written past the caches. Ending that costs as much as writing thousands.
const STREAMED_RUN: usize = 1 << 16;

/// The elements from which a kernel computes its output vectors. Those past the end of the buffers read as zeros.
#[derive(Clone, Copy)]
pub struct Step<'a, S, In> {
    simd: S,
    inputs: &'a [*const In],
    position: usize,
    /// Elements of a whole step: a constant, so that checks against it cost nothing.
    width: usize,
    /// Elements that exist, if fewer than `width`.
    partial: Option<usize>,
}

impl<S: Simd, In: Lane> Step<'_, S, In> {
    /// The index of the step's first element.
    #[inline(always)]
    pub fn position(self) -> usize {
        self.position
    }

    /// The step's `part`th vector of an input.
    #[inline(always)]
    pub fn load(self, input: usize, part: usize) -> Vector<S, In> {
        self.load_for::<In>(input, part)
    }

    /// The `part`th run of as many elements as a vector of `Wide` has, ready to be widened. Other lanes are arbitrary.
    #[inline(always)]
    pub fn load_for<Wide: Lane>(self, input: usize, part: usize) -> Vector<S, In> {
        let lanes = Vector::<S, Wide>::LANES;
        assert!(size_of::<Wide>() >= size_of::<In>() && part < self.width / lanes);
        let source = self.inputs[input].wrapping_add(self.position + part * lanes);
        // SAFETY: the run lies within the step, whose elements `map` has found in every input.
        unsafe {
            match self.partial {
                Some(count) => Vector::read_first(self.simd, source, count.saturating_sub(part * lanes)),
                None if size_of::<Wide>() == size_of::<In>() => Vector::read(self.simd, source),
                None => Vector::read_for::<Wide>(self.simd, source),
            }
        }
    }

    #[inline(always)]
    fn at(self, position: usize) -> Self {
        Self { position, ..self }
    }
}

impl<In: Lane, Out: Lane, const INPUTS: usize> Streams<'_, In, Out, INPUTS> {
    /// Fills the output, `VECTORS` vectors to a step. Steps may overlap and come in any order, so `kernel` must be pure.
    #[inline(always)]
    pub fn map<S: Simd, const VECTORS: usize>(
        self,
        simd: S,
        kernel: impl Fn(Step<S, In>) -> [Vector<S, Out>; VECTORS],
    ) {
        self.map_groups(simd, 1, kernel);
    }

    /// Keeps each `group` of elements within one vector. It is a power of two up to 16 bytes that divides the length.
    #[inline(always)]
    pub fn map_groups<S: Simd, const VECTORS: usize>(
        self,
        simd: S,
        group: usize,
        kernel: impl Fn(Step<S, In>) -> [Vector<S, Out>; VECTORS],
    ) {
        let (output, mut position, end) = (self.output, self.range.start, self.range.end);
        let (lanes, width) = (Vector::<S, Out>::LANES, VECTORS * Vector::<S, Out>::LANES);
        let inputs = self.inputs;
        let step = Step { simd, inputs: &inputs, position, width, partial: None };

        let count = end - position;
        if count < width || count >= STEPS_TO_ALIGN * width {
            let to_boundary = output.wrapping_add(position).addr().wrapping_neg() % S::BYTES / size_of::<Out>();
            let head = if count < width { count } else { to_boundary & group.wrapping_neg() };
            if head > 0 {
                let vectors = kernel(Step { partial: Some(head), ..step });
                for part in 0..VECTORS {
                    let target = output.wrapping_add(position + part * lanes);
                    // SAFETY: the head lies within the range.
                    unsafe { vectors[part].write_first(target, head.saturating_sub(part * lanes)) };
                }
                position += head;
            }
            if count < width {
                return;
            }
        }

        // The last step overlaps the one before it. It is computed first, since in place its inputs would be gone.
        let last_position = end - width;
        let last = kernel(step.at(last_position));
        // SAFETY: every step starts at or before the last, so it lies within the range. A streamed one is aligned.
        unsafe {
            if self.uncached {
                // In place the lines are in the cache already, and streaming would only evict them early.
                let aligned = output.add(position).addr().is_multiple_of(S::BYTES);
                let streamed = aligned && count >= STREAMED_RUN && !self.is_in_place();
                while position < last_position {
                    for input in 0..INPUTS {
                        fetch_ahead(inputs[input].add(position), width * size_of::<In>());
                    }
                    write(kernel(step.at(position)), output.add(position), streamed);
                    position += width;
                }
                if streamed {
                    finish_streaming();
                }
            }
            if const { unrolled_steps::<In, Out>(VECTORS) > 1 } {
                let steps = const { unrolled_steps::<In, Out>(VECTORS) };
                while position + (steps - 1) * width < last_position {
                    // Loading before storing keeps loads from waiting on stores that only seem to overlap them.
                    let mut results = [last; UNROLL];
                    for index in 0..steps {
                        results[index] = kernel(step.at(position + index * width));
                    }
                    for index in 0..steps {
                        write(results[index], output.add(position + index * width), false);
                    }
                    position += steps * width;
                }
            }
            while position < last_position {
                write(kernel(step.at(position)), output.add(position), false);
                position += width;
            }
            write(last, output.add(last_position), false);
        }
    }
}

/// Steps that make up [`UNROLL`] vectors of the wider element.
const fn unrolled_steps<In, Out>(vectors: usize) -> usize {
    UNROLL / (vectors * size_of::<In>().div_ceil(size_of::<Out>()))
}

/// # Safety
/// `target` must be writable for the vectors, and aligned to one if they are `streamed`.
#[inline(always)]
unsafe fn write<S: Simd, T: Lane, const VECTORS: usize>(
    vectors: [Vector<S, T>; VECTORS],
    target: *mut T,
    streamed: bool,
) {
    for part in 0..VECTORS {
        // SAFETY: the caller's promise.
        unsafe {
            let target = target.add(part * Vector::<S, T>::LANES);
            if streamed { vectors[part].stream(target) } else { vectors[part].write(target) }
        }
    }
}
