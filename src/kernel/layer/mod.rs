//! The kernels of prepared layers: their one epilogue, and the loops over tensors whose channels come last.

mod dense;
mod depthwise;
mod narrow;
mod pool;
mod recode;
mod residual;
mod rounding;
mod sink;
mod stage;
mod table;

pub use dense::DenseTiles;
pub use depthwise::DepthwiseTiles;
pub use narrow::Rescaled;
pub use pool::{average_bytes, average_floats, largest_of_pixels};
pub use recode::{Dequantize, Quantize, Requantize, convert_in_order};
pub use residual::Residual;
pub use rounding::Rounding;
pub use sink::{AlongColumns, AlongRows, Channels, Place, Sink, Stages, Terms};
pub use stage::{PADDING, Piece, STAGE_OVERRUN, Stager};
pub use table::LayerKernel;
