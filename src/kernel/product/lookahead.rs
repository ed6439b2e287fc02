//! Prefetching that is spread evenly over the steps of tiles.

use std::ptr;

use crate::isa::prefetch;

/// `lines` runs of `length` bytes, `stride` apart.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    pub start: *const u8,
    pub length: usize,
    pub lines: usize,
    pub stride: usize,
}

impl Region {
    pub const EMPTY: Self = Self::run(ptr::null(), 0);

    #[inline]
    pub const fn run(start: *const u8, length: usize) -> Self {
        Self { start, length, lines: 1, stride: 0 }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.length == 0 || self.lines == 0
    }

    /// Asks for all of it at once.
    #[inline]
    pub fn prefetch(&self) {
        for line in 0..self.lines {
            for offset in (0..self.length).step_by(64) {
                prefetch(self.start.wrapping_add(line * self.stride + offset));
            }
        }
    }
}

/// Where a prefetch that goes through a [`Region`] turns to the next line.
#[derive(Clone, Copy, Debug)]
pub struct Turn {
    pub(super) end: usize,
    pub(super) length: usize,
    pub(super) stride: usize,
}

impl Turn {
    pub const NEVER: Self = Self { end: usize::MAX, length: 0, stride: 0 };
}

/// A walk through a [`Region`], in the order that memory delivers fastest.
#[derive(Clone, Copy, Debug)]
pub struct Lookahead {
    pub next: *const u8,
    /// Bytes to move on at each step of a tile.
    pub step: usize,
    pub turn: Turn,
}

impl Lookahead {
    /// Asks again and again for a line that stays in the cache.
    #[inline]
    pub fn idle() -> Self {
        #[repr(align(64))]
        struct Lines([u8; 256]);
        static IDLE: Lines = Lines([0; _]);
        Self { next: IDLE.0.as_ptr(), step: 0, turn: Turn::NEVER }
    }

    /// Covers as much of a region as it can in `steps` steps of at most `most` bytes.
    #[inline]
    pub fn through(region: Region, steps: usize, most: usize) -> Self {
        let Region { start, length, lines, stride } = region;
        if region.is_empty() || steps == 0 {
            Self::idle()
        } else if lines == 1 || stride <= length + 64 {
            Self { next: start, step: ((lines - 1) * stride + length).div_ceil(steps).min(most), turn: Turn::NEVER }
        } else {
            // A line that starts inside a cache line may end in one more.
            let length = if (start.addr() | stride) & 63 == 0 { length } else { length + 63 };
            let step = length.div_ceil((steps / lines).max(1)).min(most);
            Self { next: start, step, turn: Turn { end: start.addr().wrapping_add(length), length, stride } }
        }
    }

    /// As [`Self::through`], for one run of bytes, whose quarters take turns: some memory is that much faster with more streams.
    #[inline]
    pub fn in_streams(start: *const u8, length: usize, steps: usize, most: usize) -> Self {
        let (quarter, stride) = (length / 4, length.div_ceil(steps.max(1)).min(most));
        // The walk is past this end after its fourth step, and only then.
        let length = 3 * quarter + 1;
        Self { next: start, step: quarter, turn: Turn { end: start.addr().wrapping_add(length), length, stride } }
    }

    /// Asks for so many cache lines, and takes one step.
    #[inline(always)]
    pub fn fetch(&mut self, cache_lines: usize) {
        for line in 0..cache_lines {
            prefetch(self.next.wrapping_add(64 * line));
        }
        self.next = self.next.wrapping_add(self.step);
    }

    /// Goes to the next line of the region, if this one is done. Call it before a step's loads: between them and the
    /// multiplications, its branch would keep every operand in a register at once.
    #[inline(always)]
    pub fn turn_if_due(&mut self) {
        if self.next.addr() >= self.turn.end {
            seldom();
            self.turn.end = self.turn.end.wrapping_add(self.turn.stride);
            self.next = self.next.with_addr(self.turn.end.wrapping_sub(self.turn.length));
        }
    }
}

/// Keeps a branch from becoming conditional moves. It must be called inside that very branch.
#[cold]
#[inline(always)]
fn seldom() {}
