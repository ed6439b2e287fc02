//! The loops that do the arithmetic, each written once for all instruction sets.

pub mod activations;
pub mod arithmetic;
pub mod cast;
pub mod convert;
pub mod elementwise;
pub mod layer;
pub mod magnitude;
pub mod pad;
pub mod product;
pub mod quantize;
pub mod reduce;
pub mod resize;
pub mod saturator;
pub mod search;
pub mod spreader;
pub mod transpose;
mod unrolling;
pub mod window;
pub mod winograd;
