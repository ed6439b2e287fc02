//! The library's own threads: one set for the process, which any number of callers share.
//!
//! A caller offers its job to whichever workers are free, and does the rest itself. Nothing here takes a lock, so `fork`
//! can come at any moment.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Instant;

use super::worker::{self, Join, Worker};
use super::{MAX_THREADS, num_threads};

/// The least work that repays waking a worker, which costs the caller a system call and starts late.
const NANOS_PER_SLEEPER: u64 = 100_000;

static WORKERS: [Worker; MAX_THREADS - 1] = [const { Worker::new() }; MAX_THREADS - 1];
/// No worker from this one on has ever been used.
static USED: AtomicUsize = AtomicUsize::new(0);

/// Calls `join(0)`, and meanwhile `join(seat)` for other seats below `seats` on workers that are free in time.
/// `join` must not unwind.
pub fn run(seats: usize, join: Join) {
    let mut asked = 0;
    if prepare_for_fork() {
        let mut seat = 1;
        for worker in &WORKERS[..num_threads() - 1] {
            if seat == seats {
                break;
            }
            asked += 1;
            if USED.load(Relaxed) < asked {
                USED.fetch_max(asked, Relaxed);
            }
            // SAFETY: the offer is withdrawn below, and nothing unwinds before that.
            seat += usize::from(unsafe { worker.offer(&join, seat) });
        }
    }
    join(0);
    for worker in &WORKERS[..asked] {
        worker.withdraw(&join);
    }
}

/// How many of the `wanted` workers, the caller included, to use on a job of this length, given that some may be asleep.
pub fn worth_using(wanted: usize, nanos: u64) -> usize {
    thread_local! {
        /// When this thread last did without sleeping workers, that job's length, and the sum over the run of such jobs.
        static FORGONE: Cell<Option<(Instant, u64, u64)>> = const { Cell::new(None) };
    }
    let worth_waking = |nanos: u64| (nanos / NANOS_PER_SLEEPER).min(wanted as u64) as usize;
    if worth_waking(nanos) == wanted {
        return wanted;
    }
    let awake = 1 + WORKERS[..wanted - 1].iter().take_while(|worker| worker.is_awake()).count();
    if awake == wanted {
        return wanted;
    }
    // Short jobs in close succession count as one long one, since a worker stays awake from each to the next.
    let now = Instant::now();
    let earlier = FORGONE
        .get()
        .filter(|&(then, length, _)| (now - then).as_nanos() < u128::from(2 * length) + worker::spin_time().as_nanos());
    let total = nanos + earlier.map_or(0, |(_, _, total)| total);
    let workers = awake.max(worth_waking(total));
    FORGONE.set((workers < wanted).then_some((now, nanos, total)));
    workers
}

/// Arranges that the child of a `fork`, which inherits no threads, starts its own. False if that failed.
fn prepare_for_fork() -> bool {
    static PREPARED: AtomicBool = AtomicBool::new(false);
    extern "C" fn forget_workers() {
        WORKERS[..USED.swap(0, Relaxed)].iter().for_each(Worker::forget);
    }
    // Callers that race each register the handler, which does no harm.
    // SAFETY: the handler only stores to atomics.
    if !PREPARED.load(Acquire) && unsafe { libc::pthread_atfork(None, None, Some(forget_workers)) } == 0 {
        PREPARED.store(true, Release);
    }
    PREPARED.load(Acquire)
}
