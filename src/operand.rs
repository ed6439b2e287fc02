//! The input of an element-wise operation that may work in place.

/// Where an element-wise operation reads one of its inputs.
#[derive(Clone, Copy, Debug)]
pub enum Operand<'a, T> {
    /// A buffer of its own, with as many elements as the output.
    Slice(&'a [T]),
    /// What the output holds before the call.
    Output,
}
