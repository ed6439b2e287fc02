//! The C form of [`Threads`].

use std::ffi::c_void;
use std::ptr;

use crate::capi::arguments::growable;
use crate::error::{Result, ensure};
use crate::threads::{ParallelFor, Threads};

/// One piece of a parallel loop.
pub type cpukern_task = Option<unsafe extern "C" fn(argument: *mut c_void, index: usize)>;

/// A host's parallel loop. It calls `task(argument, index)` for each index below `count`, in any order and on any
/// threads, and returns when all have returned. Tasks never wait for each other, so it may run them one by one. It must
/// not throw or `longjmp`.
pub type cpukern_parallel_for =
    Option<unsafe extern "C" fn(context: *mut c_void, count: usize, task: cpukern_task, argument: *mut c_void)>;

/// The host's own threads, for a call to run on. Wherever a pointer to this is taken, null means the library's pool and
/// `cpukern_calling_thread()` means no other thread. Results do not depend on the choice.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cpukern_threads {
    /// `sizeof(cpukern_threads)`.
    pub struct_size: usize,
    /// How many tasks `parallel_for` can run at once. With 0 or 1, the calling thread does everything.
    pub count: usize,
    /// Called on the calling thread, and only for jobs large enough to share. It may be null if `count` is 0 or 1.
    pub parallel_for: cpukern_parallel_for,
    /// Passed to `parallel_for`.
    pub context: *mut c_void,
}

// SAFETY: the library only passes `context` back to the host.
unsafe impl Sync for cpukern_threads {}

/// The `threads` argument that keeps a call on the calling thread. The struct is static.
#[unsafe(no_mangle)]
pub extern "C" fn cpukern_calling_thread() -> *const cpukern_threads {
    static ALONE: cpukern_threads = cpukern_threads {
        struct_size: size_of::<cpukern_threads>(),
        count: 1,
        parallel_for: None,
        context: ptr::null_mut(),
    };
    &ALONE
}

/// A checked `threads` argument, which a [`Threads`] can borrow.
pub(crate) struct ThreadsArgument(Option<cpukern_threads>);

impl ThreadsArgument {
    /// # Safety
    /// `threads` is null, or points to a struct that is as its documentation says.
    #[inline]
    pub(crate) unsafe fn read(threads: *const cpukern_threads) -> Result<Self> {
        if threads.is_null() {
            return Ok(Self(None));
        }
        // SAFETY: the caller's promise.
        let host = unsafe { growable("threads", threads) }?;
        let count = host.count;
        ensure!(count <= 1 || host.parallel_for.is_some(), "threads->parallel_for is null, but its count is {count}");
        Ok(Self(Some(host)))
    }

    #[inline]
    pub(crate) fn get(&self) -> Threads<'_> {
        match &self.0 {
            None => Threads::Pool,
            Some(host) if host.count <= 1 => Threads::Caller,
            Some(host) => Threads::Host(host),
        }
    }
}

impl ParallelFor for cpukern_threads {
    fn threads(&self) -> usize {
        self.count
    }

    fn run(&self, count: usize, mut task: &(dyn Fn(usize) + Sync)) {
        unsafe extern "C" fn call(task: *mut c_void, index: usize) {
            // SAFETY: the host passes back the argument below, before `run` returns.
            unsafe { (*task.cast::<&(dyn Fn(usize) + Sync)>())(index) }
        }
        if let Some(parallel_for) = self.parallel_for {
            // SAFETY: the promise made to `ThreadsArgument::read`.
            unsafe { parallel_for(self.context, count, Some(call), (&raw mut task).cast()) };
        }
    }
}
