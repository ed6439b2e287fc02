//! The library's one error type.

use std::fmt;

/// The class of a failure; the C layer turns it into a status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
// It is also the tag of a `Result`. As a byte, it would stall the whole-word load that copies one.
#[repr(usize)]
pub enum ErrorKind {
    /// An argument is wrong.
    InvalidArgument,
    /// An allocation failed.
    OutOfMemory,
    /// The operation does not exist for this element type.
    Unsupported,
    /// No kernel meets the caller's constraints.
    NoKernel,
}

/// Why a call was refused. A refused call has written nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    /// Absent when memory has run out.
    message: Option<Box<str>>,
}

/// The result of any operation in this library.
pub type Result<T = ()> = std::result::Result<T, Error>;

impl Error {
    /// Holds no heap memory, since there may be none left.
    pub(crate) const OUT_OF_MEMORY: Self = Self { kind: ErrorKind::OutOfMemory, message: None };

    /// A `Result` is told apart by `kind`. Setting that inline shows the compiler that a failed check never goes on.
    #[inline(always)]
    pub(crate) fn new(kind: ErrorKind, message: fmt::Arguments) -> Self {
        Self { kind, message: render(message) }
    }

    /// The class of the failure.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

/// Nothing if memory has run out, where `to_string` would abort the process.
///
/// The compiler ignores `cold` on a call that may unwind into a handler, and one with C's convention cannot.
#[cold]
#[inline(never)]
#[allow(improper_ctypes_definitions)]
extern "C" fn render(message: fmt::Arguments) -> Option<Box<str>> {
    struct Length(usize);
    impl fmt::Write for Length {
        fn write_str(&mut self, piece: &str) -> fmt::Result {
            self.0 += piece.len();
            Ok(())
        }
    }
    let (mut length, mut text) = (Length(0), String::new());
    fmt::write(&mut length, message).ok()?;
    text.try_reserve_exact(length.0).ok()?;
    fmt::write(&mut text, message).ok()?;
    Some(text.into())
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.message.as_deref().unwrap_or("out of memory"))
    }
}

impl std::error::Error for Error {}

/// An [`ErrorKind::InvalidArgument`] whose message should name the argument and its value.
macro_rules! invalid {
    ($($message:tt)+) => {
        $crate::error::Error::new($crate::error::ErrorKind::InvalidArgument, format_args!($($message)+))
    };
}

/// Refuses the call with [`invalid!`] unless the condition holds.
///
/// Formatting borrows its arguments, which keeps them in memory. Where nanoseconds count, pass a copy: `{ value }`.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::invalid!($($message)+));
        }
    };
}

pub(crate) use {ensure, invalid};
