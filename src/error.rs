//! The library's one error type.

use std::borrow::Cow;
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
    message: Cow<'static, str>,
}

/// The result of any operation in this library.
pub type Result<T = ()> = std::result::Result<T, Error>;

impl Error {
    /// Holds no heap memory, since there may be none left.
    pub(crate) const OUT_OF_MEMORY: Self =
        Self { kind: ErrorKind::OutOfMemory, message: Cow::Borrowed("out of memory") };

    #[cold]
    #[inline(never)]
    pub(crate) fn new(kind: ErrorKind, message: fmt::Arguments) -> Self {
        Self { kind, message: Cow::Owned(message.to_string()) }
    }

    /// The class of the failure.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.message)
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
