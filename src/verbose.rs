//! The lines that `CPUKERN_VERBOSE=1` prints.

use std::fmt;
use std::io::Write;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use crate::environment;

#[inline]
pub fn is_on() -> bool {
    const UNKNOWN: u8 = 2;
    // Racing to store one answer takes no lock, which a `fork` could leave held.
    static ON: AtomicU8 = AtomicU8::new(UNKNOWN);
    if ON.load(Relaxed) == UNKNOWN {
        ON.store(environment::setting(c"CPUKERN_VERBOSE").is_some_and(|value| value != c"0").into(), Relaxed);
    }
    ON.load(Relaxed) != 0
}

/// Prints to stderr in one write, which keeps the line whole and takes neither memory nor a lock.
pub fn print(text: fmt::Arguments) {
    const LONGEST: usize = 512;
    let mut line = [b'\n'; LONGEST + 1];
    let mut rest = &mut line[..LONGEST];
    // A line that does not fit is cut short.
    let _ = write!(rest, "cpukern: {text}");
    let length = LONGEST - rest.len() + 1;
    // SAFETY: the bytes are inside `line`.
    unsafe { libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), length) };
}
