//! Putting inserted cells between the elements of a row, a vector at a time.

use crate::isa::{Simd, Vector};
use crate::shape::Axis;

/// Bytes that one shuffle can reach.
const BLOCK: usize = 16;
/// The index with which a shuffle picks no byte.
const NO_BYTE: u8 = 0x80;
/// The most inserted cells between two elements for which there is a shuffle.
const MAX_SHUFFLED_INSERT: usize = 7;
/// Elements in a row, and in one shuffle, below which storing them one by one is as fast.
const MIN_SHUFFLED_ROW: usize = 8;
const MIN_SHUFFLED_STEP: usize = 4;
const WIDEST_VECTOR: usize = 64;

/// A [`Pattern`] laid out in registers.
pub struct Spreader<S: Simd> {
    words: Vector<S, u32>,
    bytes: Vector<S, u8>,
    /// The inserted cells, with zeros where elements go.
    between: Vector<S, u8>,
    /// Bytes that one vector takes from the input.
    taken: usize,
    /// Bytes that they become.
    given: usize,
}

impl<S: Simd> Spreader<S> {
    /// For rows of `T` with insertion. Gives none where shuffling would not pay.
    #[inline(always)]
    pub fn new<T>(width: &Axis, inserted: Vector<S, u8>) -> Option<Self> {
        if width.input < MIN_SHUFFLED_ROW {
            return None;
        }
        let pattern = const { &Pattern::for_each_insert(size_of::<T>()) }.get(width.insert - 1)?;
        let (simd, pitch) = (inserted.simd(), width.insert + 1);
        let (words, bytes) = (Vector::load(simd, &pattern.words), Vector::load(simd, &pattern.bytes));
        let elements = S::BYTES / size_of::<T>() / pitch;
        let (between, taken) = (bytes.equal(Vector::splat(simd, NO_BYTE)) & inserted, elements * size_of::<T>());
        (elements >= MIN_SHUFFLED_STEP).then_some(Self { words, bytes, between, taken, given: taken * pitch })
    }

    /// Fills `target` from the start of `source`.
    #[inline(always)]
    pub fn spread(&self, mut source: &[u8], mut target: &mut [u8]) {
        loop {
            let mut elements = Vector::load(self.bytes.simd(), source);
            if S::BYTES > BLOCK {
                elements = elements.permute(self.words);
            }
            (elements.shuffle_bytes(self.bytes) | self.between).store(target);
            if target.len() <= S::BYTES {
                return;
            }
            (source, target) = (&source[self.taken..], &mut target[self.given..]);
        }
    }
}

/// Brings each block the 32-bit words that hold its elements, and then places their bytes. Narrower vectors use the start.
#[derive(Clone, Copy)]
struct Pattern {
    words: [u32; WIDEST_VECTOR / 4],
    bytes: [u8; WIDEST_VECTOR],
}

impl Pattern {
    /// For each count of inserted cells from 1.
    const fn for_each_insert(element_bytes: usize) -> [Self; MAX_SHUFFLED_INSERT] {
        let mut patterns = [Self { words: [0; _], bytes: [NO_BYTE; _] }; MAX_SHUFFLED_INSERT];
        let mut entry = 0;
        while entry < MAX_SHUFFLED_INSERT * WIDEST_VECTOR {
            let (insert, to) = (entry / WIDEST_VECTOR + 1, entry % WIDEST_VECTOR);
            let (pattern, period) = (&mut patterns[insert - 1], (insert + 1) * element_bytes);
            let first_word = (to - to % BLOCK).div_ceil(period) * element_bytes / 4;
            pattern.words[to / 4] = (first_word + to % BLOCK / 4) as u32;
            if to % period < element_bytes {
                pattern.bytes[to] = (to / period * element_bytes + to % period - 4 * first_word) as u8;
            }
            entry += 1;
        }
        patterns
    }
}
