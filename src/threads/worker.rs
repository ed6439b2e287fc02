//! One thread of the pool, and the word through which a caller hands it a job.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::time::{Duration, Instant};
use std::{hint, ptr, thread};

use super::num_threads;

/// A job, as its workers see it: a function of the seat.
pub type Join<'a> = &'a (dyn Fn(usize) + Sync);

/// There is no thread yet.
const ABSENT: usize = 0;
const FREE: usize = 1;
/// A caller is writing its offer.
const CLAIMED: usize = 2;
/// Added to the address of an offered job when the worker takes it up.
const ACCEPTED: usize = 1;

const STACK_BYTES: usize = 2 << 20;

#[repr(align(128))]
pub struct Worker {
    /// One of the constants above, or the address of a [`Join`] on its caller's stack.
    state: AtomicUsize,
    seat: AtomicUsize,
    asleep: AtomicU32,
}

/// How long an idle worker watches for the next job before it sleeps. The whole pool spends at most 4 ms on it.
pub fn spin_time() -> Duration {
    Duration::from_micros((4000 / num_threads() as u64).min(500))
}

impl Worker {
    pub const fn new() -> Self {
        Self { state: AtomicUsize::new(ABSENT), seat: AtomicUsize::new(0), asleep: AtomicU32::new(0) }
    }

    /// Records that the thread no longer exists.
    pub fn forget(&self) {
        self.state.store(ABSENT, Relaxed);
        self.asleep.store(0, Relaxed);
    }

    pub fn is_awake(&self) -> bool {
        self.state.load(Relaxed) != ABSENT && self.asleep.load(Relaxed) == 0
    }

    /// Offers a seat in a job, starting or waking the thread as needed. False if it is busy or cannot be started.
    ///
    /// # Safety
    /// `job` stays in place until [`Self::withdraw`] has returned for it.
    pub unsafe fn offer(&'static self, job: &Join, seat: usize) -> bool {
        let claim = |from| self.state.compare_exchange(from, CLAIMED, Acquire, Relaxed);
        match claim(FREE) {
            Ok(_) => {}
            Err(ABSENT) if claim(ABSENT).is_ok() => {
                if !self.start() {
                    self.state.store(ABSENT, Release);
                    return false;
                }
            }
            Err(_) => return false,
        }
        self.seat.store(seat, Relaxed);
        // Sequentially consistent, with `sleep`: either it sees the offer or this sees it asleep.
        self.state.store(ptr::from_ref(job).expose_provenance(), SeqCst);
        if self.asleep.load(SeqCst) != 0 {
            self.asleep.store(0, SeqCst);
            atomic_wait::wake_one(&self.asleep);
        }
        true
    }

    /// Returns once the worker has no hold on the job: at once, unless it has taken the job up.
    pub fn withdraw(&self, job: &Join) {
        let offered = ptr::from_ref(job).addr();
        if self.state.load(Relaxed) == offered && self.state.compare_exchange(offered, FREE, Release, Relaxed).is_ok() {
            return;
        }
        let finished = || self.state.load(Acquire) != offered + ACCEPTED;
        if !spin_until(|| Duration::from_millis(2), finished) {
            while !finished() {
                thread::sleep(Duration::from_micros(50));
            }
        }
    }

    /// The standard library's `spawn` aborts when memory is short, and takes locks that a `fork` could leave held.
    #[cold]
    fn start(&'static self) -> bool {
        extern "C" fn main(worker: *mut c_void) -> *mut c_void {
            // SAFETY: `start` passes a static worker.
            unsafe { &*worker.cast::<Worker>() }.serve()
        }
        let mut attributes = MaybeUninit::uninit();
        let (mut blocked, mut own) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        let mut thread = MaybeUninit::uninit();
        // SAFETY: each object is initialised by the first call that takes it.
        unsafe {
            if libc::pthread_attr_init(attributes.as_mut_ptr()) != 0 {
                return false;
            }
            libc::pthread_attr_setdetachstate(attributes.as_mut_ptr(), libc::PTHREAD_CREATE_DETACHED);
            libc::pthread_attr_setstacksize(attributes.as_mut_ptr(), STACK_BYTES);
            // The thread inherits this mask, so the host's signals go to the host's threads. Faults cannot be put off.
            libc::sigfillset(blocked.as_mut_ptr());
            for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP, libc::SIGSYS] {
                libc::sigdelset(blocked.as_mut_ptr(), fault);
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, blocked.as_ptr(), own.as_mut_ptr());
            let worker = ptr::from_ref(self).cast_mut().cast();
            let status = libc::pthread_create(thread.as_mut_ptr(), attributes.as_ptr(), main, worker);
            libc::pthread_sigmask(libc::SIG_SETMASK, own.as_ptr(), ptr::null_mut());
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
            status == 0
        }
    }

    fn serve(&self) -> ! {
        #[cfg(target_os = "linux")]
        // SAFETY: the name is a C string of under 16 bytes.
        unsafe {
            libc::pthread_setname_np(libc::pthread_self(), c"cpukern".as_ptr());
        }
        loop {
            if !spin_until(spin_time, || self.state.load(Relaxed) > CLAIMED) {
                self.sleep();
            }
            let job = self.state.load(Relaxed);
            if job > CLAIMED && self.state.compare_exchange(job, job + ACCEPTED, Acquire, Relaxed).is_ok() {
                // SAFETY: the caller keeps an accepted job in place until the store below.
                let join = unsafe { *ptr::with_exposed_provenance::<Join>(job) };
                join(self.seat.load(Relaxed));
                self.state.store(FREE, Release);
            }
        }
    }

    fn sleep(&self) {
        self.asleep.store(1, SeqCst);
        if self.state.load(SeqCst) <= CLAIMED {
            atomic_wait::wait(&self.asleep, 1);
        }
        self.asleep.store(0, Relaxed);
    }
}

/// Watches for `ready`, and gives up after `limit`.
fn spin_until(limit: impl FnOnce() -> Duration, ready: impl Fn() -> bool) -> bool {
    let spin = || {
        (0..512).any(|_| {
            let ready = ready();
            if !ready {
                hint::spin_loop();
            }
            ready
        })
    };
    if spin() {
        return true;
    }
    let deadline = Instant::now() + limit();
    while Instant::now() < deadline {
        // The thread that we wait for may need this very core.
        thread::yield_now();
        if spin() {
            return true;
        }
    }
    false
}
