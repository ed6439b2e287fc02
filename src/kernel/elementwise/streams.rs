//! The buffers of an element-wise operation.

use std::marker::PhantomData;
use std::ops::Range;

use super::split::THREADED_BYTES;
use super::{UNCACHED_BYTES, split_range};
use crate::isa::Lane;
use crate::operand::Operand;

/// Inputs of `In` and an output of `Out` with equally many elements, or a part of them.
pub struct Streams<'a, In, Out, const INPUTS: usize> {
    pub(super) inputs: [*const In; INPUTS],
    pub(super) output: *mut Out,
    pub(super) range: Range<usize>,
    /// Whether the buffers are taken to be in memory.
    pub(super) uncached: bool,
    borrows: PhantomData<(&'a [In], &'a mut [Out])>,
}

impl<'a, In: Lane, Out: Lane, const INPUTS: usize> Streams<'a, In, Out, INPUTS> {
    /// # Panics
    /// If an input's length is not the output's, or [`Operand::Output`] is read as another size of element.
    #[inline(always)]
    pub fn new(operands: [Operand<'a, In>; INPUTS], output: &'a mut [Out]) -> Self {
        let (count, output) = (output.len(), output.as_mut_ptr());
        let mut inputs = [output.cast_const().cast(); INPUTS];
        for index in 0..INPUTS {
            if let Operand::Slice(slice) = operands[index] {
                assert!(slice.len() == count);
                inputs[index] = slice.as_ptr();
            } else {
                assert!(size_of::<In>() == size_of::<Out>());
            }
        }
        Self { inputs, output, range: 0..count, uncached: false, borrows: PhantomData }
    }

    /// Says that these are a piece, such as a row, of an operation that touches `bytes` in all.
    #[inline(always)]
    pub fn within(self, bytes: usize) -> Self {
        Self { uncached: bytes >= UNCACHED_BYTES, ..self }
    }

    /// The same streams, for a kernel that takes them by reference.
    #[inline(always)]
    pub fn reborrow(&mut self) -> Streams<'_, In, Out, INPUTS> {
        self.part(self.range.clone())
    }

    /// Hands disjoint parts to `task`: on several threads if that pays, and otherwise the whole on this one.
    #[inline(always)]
    pub fn split(self, task: impl Fn(Self) + Sync) {
        if self.range.end < THREADED_BYTES / (INPUTS * size_of::<In>() + size_of::<Out>()) {
            task(self);
        } else {
            self.part(self.range.clone()).split_large(&move |part| task(part));
        }
    }

    /// Marked cold, because only a small call would notice where its code lies.
    #[cold]
    #[inline(never)]
    fn split_large(self, task: &(dyn Fn(Self) + Sync)) {
        let apart = self.inputs.iter().filter(|input| input.addr() != self.output.addr()).count();
        let (first, count) = (self.range.start, self.range.end - self.range.start);
        let element_bytes = apart * size_of::<In>() + size_of::<Out>();
        let whole = self.within(count * element_bytes);
        // Narrowing in place overwrites what earlier parts have yet to read.
        if size_of::<In>() != size_of::<Out>() && whole.is_in_place() {
            return task(whole);
        }
        split_range(count, element_bytes, |part| task(whole.part(first + part.start..first + part.end)));
    }

    #[inline(always)]
    fn part(&self, range: Range<usize>) -> Self {
        Self { range, ..*self }
    }

    #[inline(always)]
    pub(super) fn is_in_place(&self) -> bool {
        self.inputs.iter().any(|input| input.addr() == self.output.addr())
    }
}

impl<'a, In: Lane, Out: Lane> Streams<'a, In, Out, 1> {
    /// One input, which the output replaces from the start of its memory.
    ///
    /// # Panics
    /// If `Out` is wider than `In`.
    #[inline(always)]
    pub fn in_place(elements: &'a mut [In]) -> Self {
        assert!(size_of::<Out>() <= size_of::<In>());
        let (range, start) = (0..elements.len(), elements.as_mut_ptr());
        Self { inputs: [start], output: start.cast(), range, uncached: false, borrows: PhantomData }
    }
}

// SAFETY: the buffers are reached only by value, through `map`, so a shared reference gives no access to them.
unsafe impl<In: Lane, Out: Lane, const INPUTS: usize> Sync for Streams<'_, In, Out, INPUTS> {}
