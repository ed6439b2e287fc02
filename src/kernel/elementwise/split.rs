//! The division of a large element-wise operation between threads.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::CACHE_LINE;
use crate::threads::Threads;

/// Below this, the buffers fit the caller's own caches, from which another core would have to fetch them.
pub const THREADED_BYTES: usize = 2 << 20;
/// Roughly what one core moves to and from the shared cache.
const BYTES_PER_NANO: u64 = 64;
/// Enough that a worker which starts late holds nobody up.
const TASKS_PER_WORKER: usize = 8;

/// Covers `0..count` with disjoint ranges, on several threads if `element_bytes` for each element make that pay.
pub fn split_range(count: usize, element_bytes: usize, task: impl Fn(Range<usize>) + Sync) {
    if count * element_bytes < THREADED_BYTES { task(0..count) } else { share(count, element_bytes, &task) }
}

/// As [`split_range`], for tasks whose results `merge` combines in any order.
#[inline(always)]
pub fn fold_parts<T: Copy + Send>(
    count: usize,
    element_bytes: usize,
    merge: impl Fn(T, T) -> T + Sync,
    task: impl Fn(Range<usize>) -> T + Sync,
) -> T {
    if count * element_bytes < THREADED_BYTES {
        return task(0..count);
    }
    let total = Mutex::new(None);
    let shared = &total;
    share(count, element_bytes, &move |range| {
        let result = task(range);
        let mut total = shared.lock().unwrap_or_else(PoisonError::into_inner);
        *total = Some(total.map_or(result, |total| merge(total, result)));
    });
    total.into_inner().unwrap_or_else(PoisonError::into_inner).expect("a large input has parts")
}

/// The threads that an operation on `bytes` deserves, and into how many tasks to cut it.
#[inline]
pub fn workers_and_tasks(bytes: usize) -> (usize, usize) {
    let workers = if bytes < THREADED_BYTES { 1 } else { Threads::Pool.workers_for(bytes as u64 / BYTES_PER_NANO) };
    (workers, if workers == 1 { 1 } else { workers * TASKS_PER_WORKER })
}

fn share(count: usize, element_bytes: usize, task: &(dyn Fn(Range<usize>) + Sync)) {
    let (workers, tasks) = workers_and_tasks(count * element_bytes);
    // Whole cache lines keep the parts equally aligned, and groups of lanes together.
    let length = count.div_ceil(tasks).next_multiple_of(CACHE_LINE);
    let part = |index: usize, _: &mut [u8]| task(index * length..count.min((index + 1) * length));
    // With no memory for the threads' bookkeeping no task has run, and this thread needs none.
    if Threads::Pool.for_each(workers, count.div_ceil(length), 0, part).is_err() {
        task(0..count);
    }
}
