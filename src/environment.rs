//! Environment variables and standard error, with no allocation and no lock.

use std::ffi::CStr;
use std::fmt::Display;
use std::io::{Cursor, Write};

/// A variable's text, unless it is unset or empty; to be used at once, not kept. `std::env` would copy it, and abort if
/// there were no memory for that.
pub fn setting(name: &CStr) -> Option<&CStr> {
    // SAFETY: the name is a C string.
    let value = unsafe { libc::getenv(name.as_ptr()) };
    // SAFETY: it is null or a C string, and a host must not change the environment while another thread may read it.
    let value = (!value.is_null()).then(|| unsafe { CStr::from_ptr(value) });
    value.filter(|value| !value.is_empty())
}

/// Says that a variable's value is ignored, and what it may be.
pub fn warn_ignored(name: &CStr, value: &CStr, allowed: impl Display) {
    let mut line = Cursor::new([0; 512]);
    let (name, value) = (name.to_bytes().escape_ascii(), value.to_bytes());
    // Cut so that the line fits even if every byte is escaped.
    let value = value[..value.len().min(64)].escape_ascii();
    let _ = writeln!(line, "cpukern: ignoring {name}=\"{value}\"; it may be {allowed}");
    write_to_stderr(&line.get_ref()[..line.position() as usize]);
}

/// One write keeps a line whole, and skips the lock on Rust's stderr, which a `fork` could leave held.
pub fn write_to_stderr(line: &[u8]) {
    // SAFETY: the bytes are those of `line`.
    unsafe { libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len()) };
}
