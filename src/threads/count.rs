//! How many threads the library's pool may use.

use std::ffi::CStr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::environment;
use crate::error::{Result, ensure};
use crate::scratch::Buffer;

/// The most threads that one call can use.
pub const MAX_THREADS: usize = 1024;

/// Zero until it is first needed. There is no lock here, which a `fork` could leave held.
static COUNT: AtomicUsize = AtomicUsize::new(0);

/// The most threads that a call on the library's pool uses, the calling thread included.
#[inline]
pub fn num_threads() -> usize {
    match COUNT.load(Relaxed) {
        0 => adopt_default(),
        count => count,
    }
}

/// Sets [`num_threads`] for the whole process. Zero restores the default: `CPUKERN_NUM_THREADS`, or else as many as the
/// CPU affinity and the cgroup quota allow.
pub fn set_num_threads(count: usize) -> Result {
    ensure!(count <= MAX_THREADS, "count is {count}; it must be at most {MAX_THREADS}");
    COUNT.store(count, Relaxed);
    Ok(())
}

#[cold]
fn adopt_default() -> usize {
    let Some(default) = from_environment().or_else(from_system) else { return 1 };
    COUNT.compare_exchange(0, default, Relaxed, Relaxed).err().unwrap_or(default)
}

/// Nothing while memory is short: the standard library allocates as it reads the cgroup files, and would abort.
fn from_system() -> Option<usize> {
    drop(std::hint::black_box(Buffer::zeroed(64 << 10).ok()?));
    Some(std::thread::available_parallelism().map_or(1, |count| count.get().min(MAX_THREADS)))
}

fn from_environment() -> Option<usize> {
    const VARIABLE: &CStr = c"CPUKERN_NUM_THREADS";
    static WARNED: AtomicBool = AtomicBool::new(false);
    let setting = environment::setting(VARIABLE)?;
    let count = setting.to_str().ok().and_then(|text| text.trim().parse().ok());
    let count = count.filter(|count| (1..=MAX_THREADS).contains(count));
    if count.is_none() && !WARNED.swap(true, Relaxed) {
        environment::warn_ignored(VARIABLE, setting, format_args!("1 to {MAX_THREADS}"));
    }
    count
}
