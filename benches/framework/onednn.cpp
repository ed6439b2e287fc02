#include "onednn.hpp"

#include <cstring>

namespace bench::onednn {

const dnnl::engine &engine() {
  static dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

dnnl::memory tensor(const dnnl::memory::desc &description) {
  size_t bytes = description.get_size();
  Type type = description.get_data_type();
  if (type == Type::f32) return {description, engine(), random_array<float>(bytes / 4)};
  auto *halves = static_cast<uint16_t *>(random_bytes(bytes));
  // Fixing the top bits of the exponent leaves magnitudes below 2, and none subnormal.
  if (type == Type::bf16 || type == Type::f16) {
    uint16_t fixed = type == Type::bf16 ? 0x3e00 : 0x3000;
    for (size_t i = 0; i < bytes / 2; i++) halves[i] = (halves[i] & 0xbfff) | fixed;
  }
  return {description, engine(), halves};
}

dnnl::memory::desc laid_out(const dnnl::memory &tensor, Tag layout) {
  return {tensor.get_desc().get_dims(), tensor.get_desc().get_data_type(), layout};
}

void scale_output(float divisor, dnnl::primitive_attr &attributes, Arguments &arguments) {
  attributes.set_scales_mask(DNNL_ARG_DST, 0);
  dnnl::memory scale = arguments[DNNL_ARG_ATTR_SCALES | DNNL_ARG_DST] = tensor({1}, Type::f32, Tag::a);
  *data<float>(scale) = divisor;
}

bool is_tuned(const dnnl::primitive_desc &primitive) {
  return primitive && !std::strstr(primitive.impl_info_str(), "ref");
}

Job job(const dnnl::primitive &primitive, const Arguments &arguments) {
  static dnnl::stream stream(engine());
  // The C call spares the peer the C++ wrapper's allocation.
  std::vector<dnnl_exec_arg_t> list;
  for (auto &[slot, memory] : arguments) list.push_back({slot, memory.get()});
  return [primitive, list, owners = arguments] {
    dnnl::error::wrap_c_api(dnnl_primitive_execute(primitive.get(), stream.get(), int(list.size()), list.data()),
                            "oneDNN failed");
  };
}

static Job conversion(const dnnl::memory &from, const dnnl::memory &to) {
  return job(dnnl::reorder(from, to), {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}});
}

struct Conversions {
  std::vector<Job> inputs;
  Job output;
};

// Swaps in tensors of the layouts that the primitive wants.
static Conversions adapt(const dnnl::primitive_desc &primitive, Arguments &arguments) {
  Conversions conversions;
  for (auto &[slot, given] : arguments) {
    dnnl::memory::desc wanted = primitive.query_md(dnnl::query::exec_arg_md, slot);
    if (wanted.is_zero() || wanted == given.get_desc()) continue;
    dnnl::memory own(wanted, engine());
    if (slot == DNNL_ARG_DST)
      conversions.output = conversion(own, given);
    else
      conversions.inputs.push_back(conversion(given, own));
    given = own;
  }
  return conversions;
}

Job converting_each_call(const dnnl::primitive_desc &primitive, Arguments arguments) {
  Conversions conversions = adapt(primitive, arguments);
  return [conversions, compute = job(dnnl::primitive(primitive), arguments)] {
    for (const Job &convert : conversions.inputs) convert();
    compute();
    if (conversions.output) conversions.output();
  };
}

Job converted_beforehand(const dnnl::primitive_desc &primitive, Arguments arguments) {
  for (const Job &convert : adapt(primitive, arguments).inputs) convert();
  return job(dnnl::primitive(primitive), arguments);
}

}  // namespace bench::onednn
