//! Parallel loops and their scratch, on the library's pool and on a host's threads.

use std::collections::HashMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;

use cpukern::{ErrorKind, MAX_THREADS, ParallelFor, Threads, num_threads, set_num_threads};

const POOL_THREADS: usize = 4;

/// Hosts, from the well-behaved to the careless.
#[derive(Clone, Copy)]
enum Host {
    ThreadEach,
    Backwards,
    RunsNothing,
    RunsTwiceAndTooFar,
}

impl ParallelFor for Host {
    fn threads(&self) -> usize {
        5
    }

    fn run(&self, count: usize, task: &(dyn Fn(usize) + Sync)) {
        thread::scope(|scope| match self {
            Self::ThreadEach => (0..count).for_each(|index| drop(scope.spawn(move || task(index)))),
            Self::Backwards => (0..count).rev().for_each(task),
            Self::RunsNothing => {}
            Self::RunsTwiceAndTooFar => (0..2).for_each(|_| drop(scope.spawn(|| (0..=count).for_each(task)))),
        });
    }
}

const EVERY_KIND: [Threads; 6] = [
    Threads::Pool,
    Threads::Caller,
    Threads::Host(&Host::ThreadEach),
    Threads::Host(&Host::Backwards),
    Threads::Host(&Host::RunsNothing),
    Threads::Host(&Host::RunsTwiceAndTooFar),
];

/// Gives one test the whole pool, so that it can count on every worker turning up.
fn own_the_pool() -> MutexGuard<'static, ()> {
    static POOL: Mutex<()> = Mutex::new(());
    let guard = POOL.lock().unwrap_or_else(PoisonError::into_inner);
    set_num_threads(POOL_THREADS).unwrap();
    guard
}

/// Runs `task` once on each of the pool's threads, by holding each until all have arrived.
fn on_every_pool_thread(task: impl Fn(usize) + Sync) {
    let arrived = AtomicUsize::new(0);
    let meet = |index, _: &mut [u8]| {
        arrived.fetch_add(1, Relaxed);
        while arrived.load(Relaxed) < POOL_THREADS {
            thread::yield_now();
        }
        task(index);
    };
    Threads::Pool.for_each(POOL_THREADS, POOL_THREADS, 0, meet).unwrap();
}

fn check_each_task_runs_once(threads: Threads, workers: usize, tasks: usize) {
    let runs: Vec<_> = (0..tasks).map(|_| AtomicUsize::new(0)).collect();
    threads.for_each(workers, tasks, 0, |index, _| _ = runs[index].fetch_add(1, Relaxed)).unwrap();
    assert!(runs.iter().all(|runs| runs.load(Relaxed) == 1), "{threads:?}, {workers} workers, {tasks} tasks");
}

#[test]
fn each_task_runs_once() {
    let _pool = own_the_pool();
    for threads in EVERY_KIND {
        for workers in [0, 1, 2, 3, 9] {
            for tasks in [0, 1, 2, 5, 64, 1001] {
                check_each_task_runs_once(threads, workers, tasks);
            }
        }
    }
    check_each_task_runs_once(Threads::Pool, usize::MAX, 3000);
}

#[test]
fn chunks_cover_the_output() {
    let _pool = own_the_pool();
    for threads in EVERY_KIND {
        for (len, chunk_len) in [(0, 0), (0, 3), (1, 1), (5, usize::MAX), (64, 8), (1000, 7)] {
            let mut output = vec![0; len];
            let number = |index, chunk: &mut [usize], _: &mut [u8]| {
                chunk.iter_mut().enumerate().for_each(|(offset, value)| *value += index * chunk_len + offset + 1);
            };
            threads.for_each_chunk(3, &mut output, chunk_len, 0, number).unwrap();
            assert!(output.into_iter().eq(1..=len), "{threads:?}, {len} in chunks of {chunk_len}");
        }
    }
}

#[test]
fn each_worker_keeps_its_own_aligned_scratch() {
    let _pool = own_the_pool();
    for threads in EVERY_KIND {
        for bytes in [1, 64, 1000, 4097] {
            let last_marks = Mutex::new(HashMap::new());
            let mark = |index: usize, scratch: &mut [u8]| {
                let address = scratch.as_ptr().addr();
                assert_eq!((scratch.len(), address % 64), (bytes, 0));
                let last = last_marks.lock().unwrap().insert(address, index as u8);
                assert!(last.is_none_or(|last| scratch.iter().all(|&byte| byte == last)));
                scratch.fill(index as u8);
                thread::yield_now();
            };
            threads.for_each(3, 40, bytes, mark).unwrap();
            assert!(last_marks.into_inner().unwrap().len() <= 3);
        }
    }
}

#[test]
fn scratch_nests_and_is_reused() {
    /// Marks a loan at each depth, and returns what each held before.
    fn nest(depth: u8) -> Vec<u8> {
        let found = Mutex::new(Vec::new());
        let task = |_, scratch: &mut [u8]| {
            let mut marks = if depth > 1 { nest(depth - 1) } else { Vec::new() };
            marks.push(scratch[0]);
            scratch.fill(depth);
            *found.lock().unwrap() = marks;
        };
        Threads::Caller.for_each(1, 1, 5000 * usize::from(depth), task).unwrap();
        found.into_inner().unwrap()
    }
    nest(4);
    assert_eq!(nest(4), [1, 2, 3, 4]);
    assert_eq!(nest(20).len(), 20);
}

#[test]
fn a_huge_loan_is_not_kept() {
    for _ in 0..2 {
        let task = |_, scratch: &mut [u8]| assert_eq!(std::mem::replace(&mut scratch[0], 1), 0);
        Threads::Caller.for_each(1, 1, 64 << 20, task).unwrap();
    }
}

#[test]
fn scratch_works_while_a_thread_exits() {
    struct Farewell(mpsc::Sender<usize>);
    impl Drop for Farewell {
        fn drop(&mut self) {
            Threads::Caller.for_each(1, 1, 100, |_, scratch| self.0.send(scratch.len()).unwrap()).unwrap();
        }
    }
    thread_local!(static FAREWELL: Mutex<Option<Farewell>> = const { Mutex::new(None) });
    let (sender, receiver) = mpsc::channel();
    thread::spawn(|| {
        // Registered before the library's store, so destroyed after it.
        FAREWELL.with(|farewell| *farewell.lock().unwrap() = Some(Farewell(sender)));
        Threads::Caller.for_each(1, 1, 100, |_, _| {}).unwrap();
    });
    assert_eq!(receiver.recv(), Ok(100));
}

#[test]
fn no_task_runs_without_its_scratch() {
    for threads in EVERY_KIND {
        for (workers, bytes) in [(1, usize::MAX), (1, 1 << 60), (4, usize::MAX), (4, usize::MAX / 3), (4, 1 << 58)] {
            let result = threads.for_each(workers, 8, bytes, |_, _| panic!("a task ran"));
            assert_eq!(result.unwrap_err().kind(), ErrorKind::OutOfMemory);
        }
    }
}

#[test]
fn a_panic_on_a_worker_reaches_the_caller_and_the_pool_goes_on() {
    let _pool = own_the_pool();
    let caller = thread::current().id();
    let fail_elsewhere = |_| {
        if thread::current().id() != caller {
            panic::resume_unwind(Box::new(42));
        }
    };
    let panic = panic::catch_unwind(AssertUnwindSafe(|| on_every_pool_thread(fail_elsewhere))).unwrap_err();
    assert_eq!(panic.downcast_ref(), Some(&42));
    on_every_pool_thread(|_| {});
}

#[test]
fn loops_nest() {
    let _pool = own_the_pool();
    Threads::Pool.for_each(2, 6, 64, |_, _| check_each_task_runs_once(Threads::Pool, 3, 50)).unwrap();
}

#[test]
fn callers_share_the_pool() {
    let _pool = own_the_pool();
    thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(|| (0..300).for_each(|round| check_each_task_runs_once(Threads::Pool, 2 + round % 4, 20)));
        }
    });
}

#[test]
fn the_child_of_a_fork_has_a_whole_pool() {
    let _pool = own_the_pool();
    let stop = AtomicBool::new(false);
    let statuses: Vec<_> = thread::scope(|scope| {
        scope.spawn(|| {
            while !stop.load(Relaxed) {
                check_each_task_runs_once(Threads::Pool, POOL_THREADS, 20);
            }
        });
        let fork = |_| {
            let mut status = -1;
            // SAFETY: the child runs one loop and exits, under an alarm in case it hangs.
            unsafe {
                let child = libc::fork();
                if child == 0 {
                    libc::alarm(60);
                    on_every_pool_thread(|_| {});
                    libc::_exit(0);
                }
                libc::waitpid(child, &mut status, 0);
            }
            status
        };
        let statuses = (0..5).map(fork).collect();
        stop.store(true, Relaxed);
        statuses
    });
    assert_eq!(statuses, [0; 5]);
}

#[test]
fn workers_take_the_callers_rounding_direction() {
    unsafe extern "C" {
        safe fn fesetround(direction: i32) -> i32;
        safe fn fegetround() -> i32;
    }
    const TO_NEAREST: i32 = 0;
    const TOWARD_ZERO: i32 = if cfg!(target_arch = "x86_64") { 0xc00 } else { 0xc0_0000 };
    let third = || (std::hint::black_box(1f32) / std::hint::black_box(3f32)).to_bits();
    let _pool = own_the_pool();
    for (direction, bits) in [(TO_NEAREST, 0x3eaa_aaab), (TOWARD_ZERO, 0x3eaa_aaaa), (TO_NEAREST, 0x3eaa_aaab)] {
        assert_eq!(fesetround(direction), 0);
        on_every_pool_thread(|_| assert_eq!(third(), bits));
        assert_eq!((fegetround(), third()), (direction, bits));
    }
}

#[test]
fn workers_grow_with_the_job() {
    let _pool = own_the_pool();
    for threads in EVERY_KIND {
        assert_eq!([0, 1000, u64::MAX].map(|nanos| threads.workers_for(nanos)), [1, 1, threads.count()]);
    }
    assert_eq!(set_num_threads(MAX_THREADS + 1).unwrap_err().kind(), ErrorKind::InvalidArgument);
    assert_eq!(num_threads(), POOL_THREADS);
}
