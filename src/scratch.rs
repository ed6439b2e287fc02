//! Aligned, fallible memory: owned, or on loan from the thread's store.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::{fmt, mem, slice};

use crate::error::{Error, Result};

/// A cache line, and the widest vector.
const ALIGNMENT: usize = 64;
/// A loan above this is freed when it ends. The work on so much memory hides the cost of getting it again.
const MOST_BYTES_KEPT: usize = 16 << 20;
/// Loans that nest deeper than this are not reused.
const MOST_BUFFERS_KEPT: usize = 8;

/// Owned bytes, aligned to 64.
pub struct Buffer {
    allocation: NonNull<u8>,
    bytes: usize,
}

// SAFETY: it owns its bytes, as a `Box<[u8]>` does.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

impl Buffer {
    const EMPTY: Self = Self { allocation: NonNull::dangling(), bytes: 0 };

    pub fn zeroed(bytes: usize) -> Result<Self> {
        if bytes == 0 {
            return Ok(Self::EMPTY);
        }
        // SAFETY: the layout is not empty.
        let allocation = Self::layout(bytes).and_then(|layout| NonNull::new(unsafe { alloc::alloc_zeroed(layout) }));
        Ok(Self { allocation: allocation.ok_or(Error::OUT_OF_MEMORY)?, bytes })
    }

    /// As [`Self::zeroed`], in huge pages if it is large and the system has them: a long read then misses the TLB less.
    pub fn for_streaming(bytes: usize) -> Result<Self> {
        let buffer = Self::zeroed(bytes)?;
        #[cfg(target_os = "linux")]
        {
            const HUGE_PAGE: usize = 2 << 20;
            let skipped = buffer.start().addr().wrapping_neg() % HUGE_PAGE;
            let whole = bytes.saturating_sub(skipped) & !(HUGE_PAGE - 1);
            if whole > 0 {
                // SAFETY: the range is inside the buffer, and the advice, which may be refused, changes no byte.
                unsafe { libc::madvise(buffer.start().add(skipped).cast(), whole, libc::MADV_HUGEPAGE) };
            }
        }
        Ok(buffer)
    }

    /// Aligning by hand lets the allocator use `calloc`, which leaves fresh pages untouched until they are needed.
    fn layout(bytes: usize) -> Option<Layout> {
        Layout::array::<u8>(bytes.checked_add(ALIGNMENT - 1)?).ok()
    }

    #[inline]
    fn start(&self) -> *mut u8 {
        self.allocation.as_ptr().map_addr(|address| (address + ALIGNMENT - 1) & !(ALIGNMENT - 1))
    }
}

impl Default for Buffer {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl Drop for Buffer {
    #[inline]
    fn drop(&mut self) {
        if self.bytes != 0
            && let Some(layout) = Self::layout(self.bytes)
        {
            // SAFETY: `zeroed` allocated it with this layout.
            unsafe { alloc::dealloc(self.allocation.as_ptr(), layout) };
        }
    }
}

impl Deref for Buffer {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        // SAFETY: the allocation holds `bytes` initialised bytes from its first aligned address.
        unsafe { slice::from_raw_parts(self.start(), self.bytes) }
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `deref`, and the borrow is exclusive.
        unsafe { slice::from_raw_parts_mut(self.start(), self.bytes) }
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Buffer of {} bytes", self.bytes)
    }
}

/// A thread's idle buffers. It is a stack, so that nested loans meet the same buffers in every call.
struct Store {
    buffers: [Cell<Buffer>; MOST_BUFFERS_KEPT],
    count: Cell<usize>,
    /// Whether the thread's exit will empty it.
    watched: Cell<bool>,
}

thread_local! {
    /// It has no destructor, because glibc aborts if it lacks the memory to register one.
    static STORE: ManuallyDrop<Store> = const {
        let buffers = [const { Cell::new(Buffer::EMPTY) }; MOST_BUFFERS_KEPT];
        ManuallyDrop::new(Store { buffers, count: Cell::new(0), watched: Cell::new(false) })
    };
}

impl Store {
    #[inline]
    fn pop(&self) -> Buffer {
        let Some(top) = self.count.get().checked_sub(1) else { return Buffer::EMPTY };
        self.count.set(top);
        self.buffers[top].take()
    }

    #[inline]
    fn push(&self, buffer: Buffer) {
        if let Some(place) = self.buffers.get(self.count.get())
            && (self.watched.get() || self.watch())
        {
            place.set(buffer);
            self.count.set(self.count.get() + 1);
        }
    }

    /// Arranges that the thread's exit empties the store. False if that failed.
    #[cold]
    fn watch(&self) -> bool {
        const NO_KEY: libc::pthread_key_t = libc::pthread_key_t::MAX;
        static KEY: AtomicU32 = AtomicU32::new(NO_KEY);
        extern "C" fn empty(_: *mut c_void) {
            STORE.with(|store| {
                store.buffers.iter().for_each(|buffer| drop(buffer.take()));
                store.count.set(0);
                store.watched.set(false);
            });
        }
        // SAFETY: only a key that was created is used or deleted, and its value is never read.
        unsafe {
            let mut key = NO_KEY;
            if KEY.load(Acquire) == NO_KEY
                && libc::pthread_key_create(&mut key, Some(empty)) == 0
                && KEY.compare_exchange(NO_KEY, key, Release, Acquire).is_err()
            {
                libc::pthread_key_delete(key);
            }
            let key = KEY.load(Acquire);
            self.watched.set(key != NO_KEY && libc::pthread_setspecific(key, std::ptr::dangling()) == 0);
        }
        self.watched.get()
    }
}

/// Bytes on loan from the calling thread's store, aligned to 64. They hold whatever their last user left.
pub struct Scratch {
    buffer: Buffer,
    bytes: usize,
    keep: bool,
}

impl Scratch {
    #[inline]
    pub fn take(bytes: usize) -> Result<Self> {
        Self::take_for_each(1, bytes)
    }

    /// One loan with `bytes_each` for each of several workers.
    #[inline]
    pub fn take_for_each(workers: usize, bytes_each: usize) -> Result<Self> {
        let bytes = workers.checked_mul(bytes_each).ok_or(Error::OUT_OF_MEMORY)?;
        let keep = (1..=MOST_BYTES_KEPT).contains(&bytes_each);
        let mut buffer = if keep { STORE.with(|store| store.pop()) } else { Buffer::EMPTY };
        if buffer.bytes < bytes {
            buffer = Self::replace(buffer, bytes)?;
        }
        Ok(Self { buffer, bytes, keep })
    }

    #[cold]
    fn replace(outgrown: Buffer, bytes: usize) -> Result<Buffer> {
        drop(outgrown);
        Buffer::zeroed(bytes.checked_next_multiple_of(4096).ok_or(Error::OUT_OF_MEMORY)?)
    }
}

impl Drop for Scratch {
    #[inline]
    fn drop(&mut self) {
        if self.keep {
            STORE.with(|store| store.push(mem::take(&mut self.buffer)));
        }
    }
}

impl Deref for Scratch {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.buffer[..self.bytes]
    }
}

impl DerefMut for Scratch {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.buffer[..self.bytes]
    }
}
