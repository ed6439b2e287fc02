//! The lines that `CPUKERN_VERBOSE=1` prints.

use std::fmt;
use std::io::Write;

use once_cell::race::OnceBool;

use crate::environment;

#[inline]
pub fn is_on() -> bool {
    // Racing to store one answer takes no lock, which a `fork` could leave held.
    static ON: OnceBool = OnceBool::new();
    ON.get_or_init(|| environment::setting(c"CPUKERN_VERBOSE").is_some_and(|value| value != c"0"))
}

/// Prints a line to stderr, with no allocation.
pub fn print(text: fmt::Arguments) {
    const LONGEST: usize = 512;
    let mut line = [b'\n'; LONGEST + 1];
    let mut rest = &mut line[..LONGEST];
    // A line that does not fit is cut short.
    let _ = write!(rest, "cpukern: {text}");
    let length = LONGEST - rest.len() + 1;
    environment::write_to_stderr(&line[..length]);
}
