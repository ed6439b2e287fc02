//! The buffers of an element-wise operation.

use std::marker::PhantomData;
use std::ops::Range;

use super::{UNCACHED_BYTES, split_range};
use crate::isa::Lane;
use crate::operand::Operand;

/// Inputs of `In` and an output of `Out` with equally many elements, or a part of them.
///
/// `Inputs` is an array of [`Operand`], or a slice when their number is not known in advance.
pub struct Streams<'a, In, Out, Inputs> {
    pub(super) inputs: Inputs,
    pub(super) output: *mut Out,
    pub(super) range: Range<usize>,
    /// Whether the output is written past the caches.
    pub(super) streamed: bool,
    /// Every step starts at a multiple of this many elements.
    pub(super) group: usize,
    borrows: PhantomData<(&'a [In], &'a mut [Out])>,
}

impl<'a, In: Lane, Out: Lane, Inputs: AsRef<[Operand<'a, In>]> + Copy + Sync> Streams<'a, In, Out, Inputs> {
    /// # Panics
    /// If an input's length is not the output's, or [`Operand::Output`] is read as another size of element.
    #[inline(always)]
    pub fn new(inputs: Inputs, output: &'a mut [Out]) -> Self {
        assert!(inputs.as_ref().iter().all(|input| match input {
            Operand::Slice(slice) => slice.len() == output.len(),
            Operand::Output => size_of::<In>() == size_of::<Out>(),
        }));
        Self::from_checked(inputs, output.as_mut_ptr(), output.len())
    }

    #[inline(always)]
    fn from_checked(inputs: Inputs, output: *mut Out, count: usize) -> Self {
        let streams = Self { inputs, output, range: 0..count, streamed: false, group: 1, borrows: PhantomData };
        let bytes = count * streams.element_bytes();
        streams.within(bytes)
    }

    /// Says that these are a piece, such as a row, of an operation that touches `bytes` in all.
    #[inline(always)]
    pub fn within(self, bytes: usize) -> Self {
        // In place the lines are in the cache already, and streaming would only evict them early.
        Self { streamed: bytes >= UNCACHED_BYTES && !self.is_in_place(), ..self }
    }

    /// Keeps each `group` of elements within one vector. It is a power of two up to 16 bytes that divides the length.
    #[inline(always)]
    pub fn in_groups(self, group: usize) -> Self {
        Self { group, ..self }
    }

    /// Hands disjoint parts to `task`: on several threads if that pays, and otherwise the whole on this one.
    #[inline(always)]
    pub fn split(self, task: impl Fn(Self) + Sync) {
        // Narrowing in place overwrites what earlier parts have yet to read.
        if size_of::<In>() != size_of::<Out>() && self.is_in_place() {
            return task(self);
        }
        let (first, count, element_bytes) = (self.range.start, self.range.len(), self.element_bytes());
        split_range(
            count,
            element_bytes,
            #[inline(always)]
            move |part| task(self.part(first + part.start..first + part.end)),
        );
    }

    #[inline(always)]
    fn part(&self, range: Range<usize>) -> Self {
        Self { range, ..*self }
    }

    #[inline(always)]
    fn is_in_place(&self) -> bool {
        self.inputs.as_ref().iter().any(|input| matches!(input, Operand::Output))
    }

    /// Bytes that one element takes in all the buffers.
    #[inline(always)]
    fn element_bytes(&self) -> usize {
        let separate = self.inputs.as_ref().iter().filter(|input| matches!(input, Operand::Slice(_)));
        separate.count() * size_of::<In>() + size_of::<Out>()
    }
}

impl<'a, In: Lane, Out: Lane> Streams<'a, In, Out, [Operand<'a, In>; 1]> {
    /// One input, which the output replaces from the start of its memory.
    ///
    /// # Panics
    /// If `Out` is wider than `In`.
    #[inline(always)]
    pub fn in_place(elements: &'a mut [In]) -> Self {
        assert!(size_of::<Out>() <= size_of::<In>());
        Self::from_checked([Operand::Output], elements.as_mut_ptr().cast(), elements.len())
    }
}

// SAFETY: the output is reached only by value, through `map`, so a shared reference gives no access to it.
unsafe impl<In: Lane, Out: Lane, Inputs: Sync> Sync for Streams<'_, In, Out, Inputs> {}
