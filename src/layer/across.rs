//! The loop nest and the weights of an NHWC depthwise convolution whose tiles go across the channels.

use super::assert_fits;
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::gemm::{Convolution, Cut};
use crate::isa::level;
use crate::kernel::layer::{AcrossRows, LayerKernel, Sink, TilesAcross};
use crate::scratch::Buffer;
use crate::tensor::Encoding;
use crate::threads::Threads;

pub struct Across {
    tiles: TilesAcross,
    input: Encoding,
    weights: Buffer,
    padding: Buffer,
}

impl Across {
    /// None if there are no tiles for this window.
    pub fn new(shape: &Convolution, input: Encoding, weights: &[u8]) -> Result<Option<Self>> {
        let kernel = LayerKernel::choose(level(), input.dtype, true);
        let Some(tiles) = kernel.across(shape.y, shape.x) else { return Ok(None) };
        let (lanes, group, size, side) = (kernel.lanes, kernel.input.group(), input.dtype.size(), shape.x.kernel);
        let (channels, planes) = (shape.groups.next_multiple_of(lanes), side.div_ceil(group));
        let mut packed = Buffer::zeroed(channels.checked_mul(4 * planes * side).ok_or(Error::OUT_OF_MEMORY)?)?;
        for (index, weight) in weights.chunks_exact(size).enumerate() {
            let (channel, row, column) = (index / shape.taps(), index / side % side, index % side);
            let vector = (channel / lanes * planes + row / group) * side + column;
            let lane = &mut packed[4 * (vector * lanes + channel % lanes)..][..4];
            match *weight {
                [byte] => lane[row % group * 2..][..2].copy_from_slice(&i16::from(byte as i8).to_le_bytes()),
                _ => lane.copy_from_slice(weight),
            }
        }
        let mut padding = Buffer::zeroed(channels * size)?;
        padding.fill(input.zero_point as u8);
        Ok(Some(Self { tiles, input, weights: packed, padding }))
    }

    pub fn zero(&self) -> i32 {
        self.input.zero_point
    }

    pub fn run(&self, shape: &Convolution, input: &[u8], sink: &Sink, threads: Threads) -> Result {
        assert_fits(shape, self.input.dtype, input, sink);
        let Convolution { y, x, output_height, output_width, groups, .. } = *shape;
        let image_bytes = y.input * x.input * groups * self.input.dtype.size();
        // About 28 products take a nanosecond, and narrow rows still fill a tile.
        let outputs = shape.images * output_height * output_width.max(TilesAcross::PIXELS) * groups;
        let workers = threads.workers_for(outputs as u64 / 28 * shape.taps() as u64);
        let bands = Cut::new(output_height, output_height, 1).shared_among(workers, shape.images);
        threads.for_each(workers, shape.images * bands.parts, 0, |task, _| {
            let image = task / bands.parts;
            let rows = AcrossRows {
                input: &input[image * image_bytes..],
                y,
                x,
                rows: bands.part(task % bands.parts),
                output_width,
                channels: groups,
                weights: self.weights.as_ptr(),
                padding: self.padding.as_ptr(),
                sink,
                offset: image * shape.pixels() * groups,
            };
            // SAFETY: the tiles and the weights were made for this shape, the tensors were checked, and each output belongs
            // to one task.
            unsafe { self.tiles.run(self.input.dtype == DType::I8, &rows) };
        })
    }
}
