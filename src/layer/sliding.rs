//! The loop nest of an NHWC depthwise convolution whose kernel slides over the input in place.

use super::assert_fits;
use crate::error::Result;
use crate::gemm::{Convolution, Cut};
use crate::isa::level;
use crate::kernel::layer::{LayerKernel, Sink, SlidingRows, SlidingTiles};
use crate::kernel::product::Format;
use crate::scratch::Buffer;
use crate::tensor::Encoding;
use crate::threads::Threads;

/// Each tile of channels goes down a band of rows in turn. Tiles that share cache lines need the band to stay near.
const BAND_BYTES: usize = 512 << 10;
const SHARED_BAND_BYTES: usize = 96 << 10;

pub struct Sliding {
    tiles: SlidingTiles,
    input: Encoding,
    /// What the tiles add to each input.
    added: i32,
    weights: Buffer,
    padding: [u8; SlidingRows::TILE_BYTES],
}

impl Sliding {
    /// None if there are no tiles for this window.
    pub fn new(shape: &Convolution, input: Encoding, weights: &[u8]) -> Result<Option<Self>> {
        let kernel = LayerKernel::choose(level(), input.dtype, true);
        let Some(tiles) = kernel.sliding(shape.y, shape.x) else { return Ok(None) };
        let added = if kernel.input == Format::I16 { Format::U8 } else { kernel.input }.added_to(input.dtype);
        let (size, mut by_tap) = (input.dtype.size(), Buffer::zeroed(weights.len() + SlidingRows::TILE_BYTES)?);
        for (index, weight) in weights.chunks_exact(size).enumerate() {
            let (channel, tap) = (index / shape.taps(), index % shape.taps());
            by_tap[(tap * shape.groups + channel) * size..][..size].copy_from_slice(weight);
        }
        Ok(Some(Self { tiles, input, added, weights: by_tap, padding: [input.zero_point as u8; _] }))
    }

    pub fn zero(&self) -> i32 {
        self.input.zero_point + self.added
    }

    pub fn run(&self, shape: &Convolution, input: &[u8], sink: &Sink, threads: Threads) -> Result {
        assert_fits(shape, self.input.dtype, input, sink);
        let Convolution { y, x, output_height, output_width, groups, .. } = *shape;
        let (row_bytes, image_outputs) = (x.input * groups * self.input.dtype.size(), shape.pixels() * groups);
        let workers = threads.workers_for(self.tiles.nanos(shape.images * image_outputs));
        let shares_lines = self.tiles.width() * self.input.dtype.size() < 64;
        let most_rows = if shares_lines { SHARED_BAND_BYTES } else { BAND_BYTES } / row_bytes / y.stride;
        let bands = Cut::new(output_height, most_rows, 1).shared_among(workers, shape.images);
        threads.for_each(workers, shape.images * bands.parts, 0, |task, _| {
            let image = task / bands.parts;
            let rows = SlidingRows {
                image: input[image * y.input * row_bytes..].as_ptr(),
                y,
                x,
                rows: bands.part(task % bands.parts),
                output_width,
                channels: 0..groups,
                all_channels: groups,
                weights: self.weights.as_ptr(),
                flips: self.added != 0,
                padding: &self.padding,
                sink,
                offset: image * image_outputs,
            };
            // SAFETY: the tiles and the weights were made for this shape, the tensors were checked, and each output belongs
            // to one task.
            unsafe { self.tiles.run(rows) };
        })
    }
}
