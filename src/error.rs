//! The library's one error type.

use std::fmt;

/// The class of a failure; the C layer turns it into a status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
        #[cold]
        #[inline(never)]
        fn render(message: fmt::Arguments) -> Box<str> {
            message.to_string().into()
        }
        Self { kind, message: Some(render(message)) }
    }

    /// The class of the failure.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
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
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::invalid!($($message)+));
        }
    };
}

pub(crate) use {ensure, invalid};
