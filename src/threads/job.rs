//! One parallel loop: how its tasks and scratch are shared among the threads that join it.
//!
//! A job has a seat for each worker, with a run of tasks and some scratch. Whoever sits down goes on until no seat has a
//! task left. So the job is done however few threads turn up, and nobody waits for a thread that has not started.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use super::{Divided, Threads, pool};
use crate::error::{Error, Result};
use crate::isa::FloatMode;
use crate::scratch::Scratch;

type Task<'a> = &'a (dyn Fn(usize, &mut [u8]) + Sync);

/// Cache lines travel in pairs, so what different threads write is kept this far apart.
const SEPARATION: usize = 128;

/// The head of a worker's share of the loan. Its scratch follows. It is all words, since padding would leave the loan's
/// bytes uninitialised.
struct Seat {
    sitters: AtomicUsize,
    first: usize,
    tasks: usize,
    /// Counting this up reserves one task: the sitter's next from the front, or anyone else's from the back.
    reserved: AtomicUsize,
    stolen: AtomicUsize,
}

const _: () = assert!(size_of::<Seat>() <= SEPARATION);

impl Seat {
    fn reserve(&self) -> bool {
        self.reserved.load(Relaxed) < self.tasks && self.reserved.fetch_add(1, Relaxed) < self.tasks
    }
}

struct Job<'a> {
    task: Task<'a>,
    memory: Divided<'a, u8>,
    workers: usize,
    stride: usize,
    scratch_bytes: usize,
    float_mode: FloatMode,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

pub fn run(threads: Threads, workers: usize, tasks: usize, scratch_bytes: usize, task: Task) -> Result {
    let stride = scratch_bytes.checked_add(2 * SEPARATION).ok_or(Error::OUT_OF_MEMORY)?;
    let stride = stride.checked_next_multiple_of(SEPARATION).ok_or(Error::OUT_OF_MEMORY)?;
    let mut memory = Scratch::take_for_each(workers, stride)?;
    let (each, extra) = (tasks / workers, tasks % workers);
    for (index, share) in memory.chunks_exact_mut(stride).enumerate() {
        let (first, tasks) = (index * each + index.min(extra), each + usize::from(index < extra));
        let seat = Seat { sitters: 0.into(), first, tasks, reserved: 0.into(), stolen: 0.into() };
        // SAFETY: a share is aligned to 64 and longer than a seat.
        unsafe { share.as_mut_ptr().cast::<Seat>().write(seat) };
    }
    let (float_mode, panic) = (FloatMode::current(), Mutex::new(None));
    let job = Job { task, memory: Divided::new(&mut memory), workers, stride, scratch_bytes, float_mode, panic };
    match threads {
        Threads::Host(host) => {
            host.run(workers, &|seat| job.join(seat));
            // Outputs are complete even if the host ran nothing.
            job.join(0);
        }
        _ => pool::run(workers, &|seat| job.join(seat)),
    }
    job.panic.into_inner().unwrap_or_else(PoisonError::into_inner).map_or(Ok(()), |panic| panic::resume_unwind(panic))
}

impl Job<'_> {
    fn seat(&self, index: usize) -> &Seat {
        // SAFETY: `run` wrote a seat at the head of each share, and nobody borrows it mutably.
        unsafe { &*self.memory.start.add(index * self.stride).cast() }
    }

    /// Works from the seat, unless it is taken. It never unwinds.
    fn join(&self, seat: usize) {
        if seat >= self.workers || self.seat(seat).sitters.fetch_add(1, Relaxed) != 0 {
            return;
        }
        // SAFETY: it lies in this seat's share, and a seat is taken once.
        let scratch = unsafe { self.memory.part(seat * self.stride + SEPARATION, self.scratch_bytes) };
        // Otherwise results would depend on which thread ran a task.
        self.float_mode.apply_to(|| {
            if let Err(panic) = panic::catch_unwind(AssertUnwindSafe(|| self.work(seat, scratch))) {
                *self.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(panic);
            }
        });
    }

    fn work(&self, seat: usize, scratch: &mut [u8]) {
        let own = self.seat(seat);
        let mut next = own.first;
        while own.reserve() {
            (self.task)(next, scratch);
            next += 1;
        }
        for other in (seat + 1..self.workers).chain(0..seat).map(|index| self.seat(index)) {
            while other.reserve() {
                (self.task)(other.first + other.tasks - 1 - other.stolen.fetch_add(1, Relaxed), scratch);
            }
        }
    }
}
