//! The kernels of prepared layers: their one epilogue, and the loops over tensors whose channels come last.

mod abreast;
mod across;
mod average;
mod dense;
mod depthwise;
mod narrow;
mod pool;
mod recode;
mod residual;
mod rounding;
mod saturation;
mod sink;
mod sliding;
mod stage;
mod table;

pub use abreast::VECTORS_ABREAST;
pub use across::{AcrossRows, TilesAcross};
pub use average::{MOST_SUMMED_FLOATS, average_bytes, average_floats};
pub use dense::{Block, DenseTiles, Pixel, Segment};
pub use depthwise::DepthwiseTiles;
pub use narrow::Rescaled;
pub use pool::largest_of_pixels;
pub use recode::{Dequantize, Quantize, Requantize, convert_in_order};
pub use residual::Residual;
pub use rounding::Rounding;
pub use saturation::{Peaks, Stops};
pub use sink::{AlongColumns, AlongRows, Channels, Place, Sink, Stages, Terms};
pub use sliding::{SlidingRows, SlidingTiles};
pub use stage::{PADDING, Piece, STAGE_OVERRUN, Stager};
pub use table::LayerKernel;
