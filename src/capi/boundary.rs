//! How a call ends: errors and panics become a status and the thread's last message.

use std::any::Any;
use std::cell::Cell;
use std::ffi::{c_char, c_int};
use std::fmt::Display;
use std::io::Write;
use std::panic::{self, AssertUnwindSafe};

use super::cpukern::runtime::*;
use crate::environment::write_to_stderr;
use crate::error::{Error, ErrorKind, Result};

const MESSAGE_BYTES: usize = 512;

thread_local! {
    /// A C string. A fixed array needs neither memory, which may have run out, nor a destructor.
    static LAST_ERROR: Cell<[u8; MESSAGE_BYTES]> = const { Cell::new([0; MESSAGE_BYTES]) };
}

/// Runs the body of an export that returns a status.
#[inline(always)]
pub fn status(function: &str, body: impl FnOnce() -> Result) -> c_int {
    guard(function, body).err().unwrap_or(CPUKERN_SUCCESS)
}

/// Runs the body of a drop-in export that has no status to return. A failure is also printed, as nobody will ask for it.
#[inline(always)]
pub fn or_print<T>(function: &str, body: impl FnOnce() -> Result<T>) -> Option<T> {
    guard(function, body).map_err(|_| print_last_error()).ok()
}

/// Runs the body of an export. A failure is recorded, and gives its status.
#[inline(always)]
pub fn guard<T>(function: &str, body: impl FnOnce() -> Result<T>) -> std::result::Result<T, c_int> {
    match panic::catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(error)) => Err(record_error(function, error)),
        Err(panic) => Err(record_panic(function, panic)),
    }
}

pub fn last_error() -> *const c_char {
    LAST_ERROR.with(|message| message.as_ptr().cast_const().cast())
}

#[cold]
fn record_error(function: &str, error: Error) -> c_int {
    record(function, &error);
    match error.kind() {
        ErrorKind::InvalidArgument => CPUKERN_ERR_INVALID_ARGUMENT,
        ErrorKind::OutOfMemory => CPUKERN_ERR_NOMEM,
        ErrorKind::Unsupported => CPUKERN_ERR_UNSUPPORTED,
        ErrorKind::NoKernel => CPUKERN_ERR_NO_KERNEL,
    }
}

#[cold]
fn record_panic(function: &str, panic: Box<dyn Any + Send>) -> c_int {
    let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
    record(function, &format_args!("internal fault: {}", text.unwrap_or("unknown")));
    CPUKERN_ERR_FAILURE
}

fn record(function: &str, reason: &dyn Display) {
    let mut message = [0; MESSAGE_BYTES];
    // A message that does not fit is cut short.
    let _ = write!(&mut message[..MESSAGE_BYTES - 1], "{function}: {reason}");
    LAST_ERROR.set(message);
}

#[cold]
fn print_last_error() {
    let mut line = LAST_ERROR.get();
    let end = line.iter().position(|&byte| byte == 0).unwrap_or(MESSAGE_BYTES - 1);
    line[end] = b'\n';
    write_to_stderr(&line[..=end]);
}
