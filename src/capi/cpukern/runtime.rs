//! Statuses, and the state of the library as a whole.

use std::ffi::{c_char, c_int};

use crate::capi::arguments::size;
use crate::capi::boundary::{last_error, status};

/// The call succeeded. After any other status, `cpukern_last_error` says why it did not.
pub const CPUKERN_SUCCESS: c_int = 0;
/// A fault inside the library. Outputs may be partly written.
pub const CPUKERN_ERR_FAILURE: c_int = 2;
/// An argument is wrong. Nothing was written.
pub const CPUKERN_ERR_INVALID_ARGUMENT: c_int = 5;
/// Memory ran out. Nothing was written.
pub const CPUKERN_ERR_NOMEM: c_int = 6;
/// The operation does not exist for this element type. Nothing was written.
pub const CPUKERN_ERR_UNSUPPORTED: c_int = 100;
/// No kernel meets the caller's constraints. Nothing was written.
pub const CPUKERN_ERR_NO_KERNEL: c_int = 101;

/// Why the calling thread's last failed call failed: the function, the argument and its value. It is empty if none has,
/// and never null. A call that succeeds leaves it alone. The text lasts until the thread's next failure or its exit.
#[unsafe(no_mangle)]
pub extern "C" fn cpukern_last_error() -> *const c_char {
    last_error()
}

/// The library's version, as "major.minor.patch". The string is static.
#[unsafe(no_mangle)]
pub extern "C" fn cpukern_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// The instruction set in use, such as "avx2": the best that the CPU has, capped by the environment variable
/// `CPUKERN_MAX_ISA`. The names are portable, avx2, avxvnni, avx512, avx512vnni and avx512bf16; on Arm they are portable,
/// neon, dotprod and i8mm. The string is static.
#[unsafe(no_mangle)]
pub extern "C" fn cpukern_isa() -> *const c_char {
    crate::level().name().as_ptr()
}

/// Sets the most threads that a call on the library's pool uses, the calling thread included, for the whole process.
/// `count` is 1 to 1024, or 0 for the default: the environment variable `CPUKERN_NUM_THREADS`, or else as many as the
/// CPU affinity and the cgroup quota allow. Results do not depend on it. Returns a status.
#[unsafe(no_mangle)]
pub extern "C" fn cpukern_set_num_threads(count: c_int) -> c_int {
    status("cpukern_set_num_threads", || crate::set_num_threads(size("count", count)?))
}

/// The most threads that a call on the library's pool uses, the calling thread included.
#[unsafe(no_mangle)]
pub extern "C" fn cpukern_num_threads() -> c_int {
    crate::num_threads() as c_int
}
