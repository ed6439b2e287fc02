// Reductions and weight preparation, beside the plain loop and NumPy with ml_dtypes.
#include "../elementwise/reduce.hpp"
#include "../elementwise/weights.hpp"

namespace bench {

std::vector<Family> families() {
  return {
      reduce_family("reduce",
                    {"bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f32", "f64", "complex64"}),
      reduce_family("reduce_half", {"f16", "bf16"}),
      reduce_many_family("reduce_many"),
      cast_family("cast"),
      quantize_family("quantize"),
      pass_family("pass_weights"),
      transpose_family("transpose"),
  };
}

}  // namespace bench
