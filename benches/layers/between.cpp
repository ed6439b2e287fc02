#include "between.hpp"

#include <cpukern.h>

#include "onednn.hpp"

namespace bench {
namespace {

using namespace onednn;
using dnnl::memory;

Type type_named(const std::string &name) { return name == "f32" ? Type::f32 : Type::u8; }

cpukern_encoding encoding_of(Type type) { return {type == Type::f32 ? CPUKERN_F32 : CPUKERN_U8, 0.02f, 0}; }

Row beside(Job ours, const dnnl::primitive &peer, const Arguments &arguments) {
  size_t bytes = arguments.at(DNNL_ARG_SRC).get_desc().get_size() + arguments.at(DNNL_ARG_DST).get_desc().get_size();
  return {.ours = ours, .peers = {{"oneDNN", job(peer, arguments)}}, .bytes = double(bytes), .limit = Limit::copy};
}

// A kernel as large as the image is a global average.
Row pooling(const Shape &shape) {
  Type type = type_named(shape.word(0));
  int channels = shape[1], size = shape[2], kernel = shape[3], stride = shape[4];
  bool average = kernel == size;
  int pad = average ? 0 : (kernel - 1) / 2, side = (size + 2 * pad - kernel) / stride + 1;
  memory input = tensor({1, channels, size, size}, type, Tag::nhwc);
  memory output = tensor({1, channels, side, side}, type, Tag::nhwc);
  dnnl::pooling_forward peer({engine(),
                              dnnl::prop_kind::forward_inference,
                              average ? dnnl::algorithm::pooling_avg_include_padding : dnnl::algorithm::pooling_max,
                              input.get_desc(),
                              output.get_desc(),
                              {stride, stride},
                              {kernel, kernel},
                              {0, 0},
                              {pad, pad},
                              {pad, pad}});
  size_t c = channels, n = size, k = kernel, s = stride, p = pad;
  cpukern_encoding encoding = encoding_of(type);
  cpukern_global_average_pool_params mean{sizeof mean, CPUKERN_NHWC, n, n, c, encoding, encoding};
  cpukern_max_pool_params most{sizeof most,  n, n, c, {{k, k}, {s, s}, {1, 1}, {p, p, p, p}}, CPUKERN_NHWC,
                               encoding.type};
  auto ours = [=, x = data<void>(input), y = data<void>(output)] {
    check(average ? cpukern_global_average_pool(&mean, 1, x, y, nullptr) : cpukern_max_pool(&most, 1, x, y, nullptr));
  };
  return beside(ours, peer, {{DNNL_ARG_SRC, input}, {DNNL_ARG_DST, output}});
}

Row conversion(const Shape &shape) {
  Type from = type_named(shape.word(0)), to = type_named(shape.word(2));
  auto tag = [&](int word) { return shape.word(word) == "NCHW" ? Tag::nchw : Tag::nhwc; };
  auto layout = [&](int word) { return tag(word) == Tag::nchw ? CPUKERN_NCHW : CPUKERN_NHWC; };
  memory::dims sizes{1, shape[4], shape[5], shape[5]};
  memory input = tensor(sizes, from, tag(1)), output = tensor(sizes, to, tag(3));
  Arguments arguments{{DNNL_ARG_SRC, input}, {DNNL_ARG_DST, output}};
  dnnl::primitive_attr attributes;
  if (from != to) scale_output(0.02f, attributes, arguments);
  size_t c = shape[4], n = shape[5];
  cpukern_convert_tensor_params params{sizeof params,  n, n, c, layout(1), layout(3), encoding_of(from),
                                       encoding_of(to)};
  auto ours = [=, x = data<void>(input), y = data<void>(output)] {
    check(cpukern_convert_tensor(&params, 1, x, y, nullptr));
  };
  return beside(ours, dnnl::reorder(input, output, attributes), arguments);
}

std::string random_type(Random &random) { return random.between(0, 1) ? "f32 " : "u8 "; }

std::string random_pooling(Random &random) {
  int channels = 8 * random.size(1, 128), size = random.size(6, std::min(12000 / channels, 200));
  return random_type(random) + words({channels, size, random.among({2, 3, 3, 5, size}), random.between(1, 2)});
}

std::string random_conversion(Random &random) {
  std::string shape;
  for (int side = 0; side < 2; side++) shape += random_type(random), shape += random.between(0, 1) ? "NCHW " : "NHWC ";
  int channels = random.size(3, 1000);
  return shape + words({channels, random.size(4, std::min(12000 / channels, 400))});
}

}  // namespace

std::vector<Family> between_families() {
  return {{"layer_pool",
           "type channels size kernel stride",
           pooling,
           {"u8 64 112 3 2", "f32 64 112 3 2", "u8 128 56 2 2", "u8 24 112 3 2", "u8 256 20 5 1", "u8 2048 7 7 1",
            "u8 96 56 56 1", "f32 512 7 7 1"},
           random_pooling},
          {"layer_convert",
           "type layout type layout channels size",
           conversion,
           {"f32 NCHW u8 NHWC 3 224", "f32 NCHW f32 NHWC 3 224", "f32 NHWC u8 NHWC 64 56", "f32 NCHW u8 NHWC 64 56",
            "u8 NHWC f32 NCHW 255 20", "u8 NHWC f32 NHWC 1000 1"},
           random_conversion}};
}

}  // namespace bench
