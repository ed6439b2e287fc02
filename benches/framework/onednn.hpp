// oneDNN as a peer. Its primitives are always built beforehand, outside the timing.
#pragma once

#include <dnnl.hpp>

#include "bench.hpp"

namespace bench::onednn {

using Type = dnnl::memory::data_type;
using Tag = dnnl::memory::format_tag;
using Arguments = std::unordered_map<int, dnnl::memory>;

const dnnl::engine &engine();

// A tensor of random values, which lasts until the row has been timed.
dnnl::memory tensor(const dnnl::memory::desc &description);
inline dnnl::memory tensor(const dnnl::memory::dims &sizes, Type type, Tag layout) {
  return tensor({sizes, type, layout});
}

template <class T>
T *data(const dnnl::memory &tensor) {
  return static_cast<T *>(tensor.get_data_handle());
}

// The tensor's sizes and type, in another layout; by default, one that oneDNN chooses.
dnnl::memory::desc laid_out(const dnnl::memory &tensor, Tag layout = Tag::any);

// Makes a primitive divide its output by `divisor`.
void scale_output(float divisor, dnnl::primitive_attr &attributes, Arguments &arguments);

// Whether oneDNN has more than its reference loop for this.
bool is_tuned(const dnnl::primitive_desc &primitive);

Job job(const dnnl::primitive &primitive, const Arguments &arguments);
// Each call converts the arguments that the primitive wants in another layout, and converts its output back.
Job converting_each_call(const dnnl::primitive_desc &primitive, Arguments arguments);
// Those arguments are converted once, here.
Job converted_beforehand(const dnnl::primitive_desc &primitive, Arguments arguments);

}  // namespace bench::onednn
