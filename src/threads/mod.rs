//! Fork-join: which threads a call runs on, and how many of them a job deserves.

mod count;
mod job;
mod pool;
mod worker;

use std::marker::PhantomData;
use std::{fmt, slice};

pub use count::{MAX_THREADS, num_threads, set_num_threads};

use crate::error::Result;
use crate::scratch::Scratch;

/// The least work that repays handing a share to a worker that is awake, moving its data between caches included.
const NANOS_PER_WORKER: u64 = 4_000;
/// The same for a host's threads, whose cost is unknown. A guess.
const NANOS_PER_HOST_WORKER: u64 = 10_000;

/// A host's own thread pool.
pub trait ParallelFor: Sync {
    /// How many tasks it can run at once.
    fn threads(&self) -> usize;

    /// Calls `task` with each index below `count`, in any order and on any threads, and returns when all have returned.
    /// Tasks never wait for each other.
    fn run(&self, count: usize, task: &(dyn Fn(usize) + Sync));
}

/// The threads that a call may use. Results do not depend on the choice.
#[derive(Clone, Copy, Default)]
pub enum Threads<'a> {
    /// The calling thread and the library's pool, [`num_threads`] in all.
    #[default]
    Pool,
    /// The calling thread alone.
    Caller,
    /// The host's threads.
    Host(&'a dyn ParallelFor),
}

impl Threads<'_> {
    /// The most threads that a call runs on.
    #[inline]
    pub fn count(self) -> usize {
        match self {
            Self::Pool => num_threads(),
            Self::Caller => 1,
            Self::Host(host) => host.threads().clamp(1, MAX_THREADS),
        }
    }

    /// How many workers to use on a job that would take one thread about this long. Ask once for each job: the answer
    /// depends on whether the pool is awake.
    #[inline]
    pub fn workers_for(self, estimated_nanos: u64) -> usize {
        if estimated_nanos < 2 * NANOS_PER_WORKER { 1 } else { self.workers_for_long_job(estimated_nanos) }
    }

    /// What [`Self::workers_for`] gives on a pool of so many threads that are awake.
    pub(crate) fn most_workers(estimated_nanos: u64, threads: usize) -> usize {
        (estimated_nanos / NANOS_PER_WORKER).min(threads.min(MAX_THREADS) as u64).max(1) as usize
    }

    fn workers_for_long_job(self, nanos: u64) -> usize {
        let share = if matches!(self, Self::Host(_)) { NANOS_PER_HOST_WORKER } else { NANOS_PER_WORKER };
        let workers = (nanos / share).clamp(1, self.count() as u64) as usize;
        if workers > 1 && matches!(self, Self::Pool) { pool::worth_using(workers, nanos) } else { workers }
    }

    /// Calls `task(index, scratch)` once for each index below `tasks`, on at most `workers` threads.
    ///
    /// Each worker has `scratch_bytes` of its own, aligned to 64, for all its tasks. It starts on its own run of
    /// consecutive indices, in order, and then takes what is left of the others' from the far end. Tasks must not wait
    /// for each other. If memory runs out, no task has run. A panic in a task resumes in the caller.
    #[inline]
    pub fn for_each(
        self,
        workers: usize,
        tasks: usize,
        scratch_bytes: usize,
        task: impl Fn(usize, &mut [u8]) + Sync,
    ) -> Result {
        let workers = workers.min(tasks);
        if workers > 1 && !matches!(self, Self::Caller) {
            return job::run(self, workers.min(MAX_THREADS), tasks, scratch_bytes, &task);
        }
        let mut scratch = Scratch::take(scratch_bytes)?;
        for index in 0..tasks {
            task(index, &mut scratch);
        }
        Ok(())
    }

    /// As [`Self::for_each`], with `task(index, chunk, scratch)` for each of `output.chunks_mut(chunk_len)`.
    #[inline]
    pub fn for_each_chunk<T: Send>(
        self,
        workers: usize,
        output: &mut [T],
        chunk_len: usize,
        scratch_bytes: usize,
        task: impl Fn(usize, &mut [T], &mut [u8]) + Sync,
    ) -> Result {
        let len = output.len();
        // A small call has one chunk, and need not pay for a division.
        let tasks = if len <= chunk_len { len.min(1) } else { len.div_ceil(chunk_len) };
        let output = Divided::new(output);
        self.for_each(workers, tasks, scratch_bytes, |index, scratch| {
            let start = index * chunk_len;
            // SAFETY: the chunks lie apart inside the output, and each index comes once.
            task(index, unsafe { output.part(start, chunk_len.min(len - start)) }, scratch);
        })
    }
}

impl fmt::Debug for Threads<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Pool => formatter.write_str("Pool"),
            Self::Caller => formatter.write_str("Caller"),
            Self::Host(host) => write!(formatter, "Host({} threads)", host.threads()),
        }
    }
}

/// A slice whose parts go to different threads.
struct Divided<'a, T> {
    start: *mut T,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: each part is used by one thread at a time.
unsafe impl<T: Send> Sync for Divided<'_, T> {}

impl<'a, T> Divided<'a, T> {
    fn new(whole: &'a mut [T]) -> Self {
        Self { start: whole.as_mut_ptr(), borrow: PhantomData }
    }

    /// # Safety
    /// The part lies inside the slice, and overlaps no other part in use.
    unsafe fn part(&self, start: usize, len: usize) -> &'a mut [T] {
        // SAFETY: the caller's promise.
        unsafe { slice::from_raw_parts_mut(self.start.add(start), len) }
    }
}
