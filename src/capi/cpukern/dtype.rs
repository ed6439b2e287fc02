//! The C form of [`DType`](crate::DType).

/// The type of a buffer's elements.
#[repr(C)]
#[allow(dead_code, reason = "it is for the header: exports take the number")]
pub enum cpukern_dtype {
    /// One byte; any but zero is true.
    CPUKERN_BOOL = 0,
    CPUKERN_I8 = 1,
    CPUKERN_I16 = 2,
    CPUKERN_I32 = 3,
    CPUKERN_I64 = 4,
    CPUKERN_U8 = 5,
    CPUKERN_U16 = 6,
    CPUKERN_U32 = 7,
    CPUKERN_U64 = 8,
    /// IEEE 754 half precision.
    CPUKERN_F16 = 9,
    /// The upper half of a `float`.
    CPUKERN_BF16 = 10,
    CPUKERN_F32 = 11,
    CPUKERN_F64 = 12,
    /// Two floats: the real part, then the imaginary part.
    CPUKERN_COMPLEX64 = 13,
}
