// Prepared layers beside oneDNN at home: on its own layouts, with its weights packed and its activations unsigned.
#include <cpukern.h>

#include <algorithm>
#include <memory>

#include "../layers/between.hpp"
#include "../layers/linear.hpp"
#include "../layers/networks.hpp"
#include "onednn.hpp"

namespace bench {
namespace {

using namespace onednn;
using dnnl::memory;

// With a bias and a ReLU. An int8 layer has a scale for each channel. A residual is added in place.
Row convolution(Type type, const Shape &shape, Tag ours = Tag::nhwc, int dilation = 1) {
  int batch = shape[0], channels = shape[1], size = shape[2], filters = shape[3], kernel = shape[4], stride = shape[5];
  int groups = shape[6], pad = kernel / 2 * dilation,
      side = (size + 2 * pad - (kernel - 1) * dilation - 1) / stride + 1, depth = channels / groups;
  bool residual = shape[7], floats = type == Type::f32;
  Type weight_type = floats ? Type::f32 : Type::s8;
  memory input = tensor({batch, channels, size, size}, type, ours);
  memory output = tensor({batch, filters, side, side}, type, ours);
  memory weights = groups > 1 ? tensor({groups, filters / groups, depth, kernel, kernel}, weight_type, Tag::goihw)
                              : tensor({filters, depth, kernel, kernel}, weight_type, Tag::oihw);
  memory bias = tensor({filters}, Type::f32, Tag::a), scales = tensor({filters}, Type::f32, Tag::a);
  std::fill_n(data<float>(scales), filters, 1.0f / 2048);

  Arguments arguments{
      {DNNL_ARG_SRC, input}, {DNNL_ARG_WEIGHTS, weights}, {DNNL_ARG_BIAS, bias}, {DNNL_ARG_DST, output}};
  dnnl::primitive_attr attributes;
  dnnl::post_ops steps;
  if (residual) steps.append_sum(floats ? 1 : 0.5f);
  // Saturating to u8 is a ReLU already.
  if (type != Type::u8) steps.append_eltwise(dnnl::algorithm::eltwise_relu, 0, 0);
  attributes.set_post_ops(steps);
  if (!floats) {
    attributes.set_scales_mask(DNNL_ARG_WEIGHTS, groups > 1 ? 3 : 1);
    arguments[DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS] = scales;
  }
  Row row;
  for (Tag layout : {Tag::any, Tag::nhwc}) {
    dnnl::convolution_forward::primitive_desc route(
        engine(), dnnl::prop_kind::forward_inference, dnnl::algorithm::convolution_direct, laid_out(input, layout),
        laid_out(weights), bias.get_desc(), laid_out(output, layout), {stride, stride}, {dilation - 1, dilation - 1},
        {pad, pad}, {pad, pad}, attributes, true);
    if (layout != Tag::any && !(floats && is_tuned(route))) continue;
    Job job = converted_beforehand(route, arguments);
    // oneDNN is slow on NCHW itself, so it changes the layout in each call. Its weights stay packed.
    if (ours == Tag::nchw) {
      Arguments packed = arguments;
      packed[DNNL_ARG_WEIGHTS] = tensor(route.weights_desc());
      row.aside = {"oneDNN", job}, job = converting_each_call(route, packed);
    }
    row.peers.push_back({layout == Tag::any ? "oneDNN" : "oneDNN, NHWC", job});
  }

  auto *integer_bias = random_array<int32_t>(filters);
  std::for_each_n(integer_bias, filters, [](int32_t &value) { value >>= 16; });
  cpukern_encoding encoding{floats ? CPUKERN_F32 : type == Type::u8 ? CPUKERN_U8 : CPUKERN_I8, 1, 0};
  size_t k = kernel, s = stride, d = dilation, p = pad;
  cpukern_conv_params params{.struct_size = sizeof params,
                             .height = size_t(size),
                             .width = size_t(size),
                             .input_channels = size_t(channels),
                             .output_channels = size_t(filters),
                             .groups = size_t(groups),
                             .window = {{k, k}, {s, s}, {d, d}, {p, p, p, p}},
                             .layout = ours == Tag::nhwc ? CPUKERN_NHWC : CPUKERN_NCHW,
                             .input = encoding,
                             .output = encoding,
                             .residual = {encoding.type, 0.5f, 0},
                             .direct = false,
                             .clamp = true,
                             .output_min = 0,
                             .output_max = 1e30f,
                             .weights = data<void>(weights),
                             .weight_scales = data<float>(scales),
                             .bias = floats ? data<void>(bias) : integer_bias};
  cpukern_conv *created;
  check(cpukern_conv_create(&params, &created));
  std::shared_ptr<cpukern_conv> conv(created, cpukern_conv_free);
  row.ours = [=, x = data<void>(input), y = data<void>(output)] {
    check(cpukern_conv_run(conv.get(), batch, x, residual ? y : nullptr, y, nullptr));
  };
  row.operations = 2.0 * batch * filters * side * side * depth * kernel * kernel;
  row.bytes = double(input.get_desc().get_size() + output.get_desc().get_size());
  row.limit = depth == 1 ? Limit::copy : floats ? Limit::f32 : Limit::int8;
  return row;
}

std::string random_convolution(Random &random) {
  int channels = 8 * random.size(2, 128), filters = 8 * random.size(2, 128), kernel = random.among({1, 1, 3});
  int groups = 1, size = random.size(5, std::clamp(12000 / std::max(channels, filters), 8, 150));
  if (random.between(0, 3) == 0) groups = filters = channels, kernel = random.among({3, 3, 5});
  return words({random.among({1, 1, 1, 4}), channels, size, filters, kernel, random.among({1, 1, 1, 2}), groups,
                groups == 1 && random.between(0, 2) == 0});
}

Row other_convolution(const Shape &shape) {
  Type type = shape.word(10) == "f32" ? Type::f32 : shape.word(10) == "s8" ? Type::s8 : Type::u8;
  return convolution(type, shape, shape.word(9) == "NCHW" ? Tag::nchw : Tag::nhwc, shape[8]);
}

const char CONVOLUTION[] = "batch channels size filters kernel stride groups residual";

std::vector<Family> convolution_families() {
  return {
      {"layer_conv_i8",
       CONVOLUTION,
       [](const Shape &shape) { return convolution(Type::u8, shape); },
       {// ResNet
        "1 3 224 64 7 2 1 0", "1 64 56 64 3 1 1 0", "1 64 56 256 1 1 1 1", "1 256 56 64 1 1 1 0",
        "1 128 56 128 3 2 1 0", "1 256 56 512 1 2 1 0", "1 128 28 128 3 1 1 0", "1 128 28 512 1 1 1 1",
        "1 1024 14 256 1 1 1 0", "1 256 14 256 3 1 1 0", "1 256 14 1024 1 1 1 1", "1 512 7 512 3 1 1 0",
        "1 512 7 2048 1 1 1 1", "1 2048 7 512 1 1 1 0", "8 256 14 256 3 1 1 0",
        // MobileNet
        "1 3 224 32 3 2 1 0", "1 32 112 32 3 1 32 0", "1 32 112 16 1 1 1 0", "1 16 112 96 1 1 1 0",
        "1 96 112 96 3 2 96 0", "1 24 56 144 1 1 1 0", "1 144 56 144 3 1 144 0", "1 144 56 24 1 1 1 1",
        "1 32 28 192 1 1 1 0", "1 192 28 192 3 1 192 0", "1 384 14 64 1 1 1 1", "1 96 14 576 1 1 1 0",
        "1 576 14 576 3 1 576 0", "1 960 7 960 3 1 960 0", "1 960 7 160 1 1 1 1", "1 320 7 1280 1 1 1 0",
        "1 240 14 240 5 1 240 0"},
       random_convolution},
      {"layer_conv_f32_3x3",
       CONVOLUTION,
       [](const Shape &shape) { return convolution(Type::f32, shape); },
       {"1 64 56 64 3 1 1 0", "1 64 56 64 3 1 1 1", "1 128 28 128 3 1 1 1", "1 256 14 256 3 1 1 0",
        "1 512 7 512 3 1 1 1", "8 512 7 512 3 1 1 0", "1 64 224 64 3 1 1 0", "1 256 56 256 3 1 1 0",
        "1 512 28 512 3 1 1 0", "1 32 80 32 3 1 1 0", "1 96 35 96 3 1 1 0", "1 128 20 32 3 1 1 0"},
       [](Random &random) {
         int channels = 8 * random.size(2, 64), filters = 8 * random.size(2, 64);
         int size = random.size(6, std::min(12000 / std::max(channels, filters), 150));
         return words({random.among({1, 1, 1, 4}), channels, size, filters, 3, 1, 1, random.between(0, 1)});
       }},
      {"layer_conv_f32",
       CONVOLUTION,
       [](const Shape &shape) { return convolution(Type::f32, shape); },
       {"1 3 224 64 7 2 1 0", "1 64 56 128 3 2 1 0", "1 256 14 512 3 2 1 0", "1 512 14 512 3 2 1 0",
        "1 64 56 128 1 2 1 0", "1 64 56 256 1 1 1 1", "1 1024 14 256 1 1 1 0", "1 2048 7 512 1 1 1 0",
        "1 16 112 96 1 1 1 0", "1 144 56 144 3 1 144 0", "1 96 112 96 3 2 96 0", "1 576 14 576 3 1 576 0"},
       random_convolution},
      {"layer_conv_other",
       std::string(CONVOLUTION) + " dilation layout type",
       other_convolution,
       {// Signed input
        "1 64 56 64 3 1 1 0 1 NHWC s8", "1 256 56 64 1 1 1 0 1 NHWC s8", "1 24 56 144 1 1 1 0 1 NHWC s8",
        "1 144 56 144 3 1 144 0 1 NHWC s8",
        // Groups: ResNeXt, RegNet, and a depthwise layer with two filters for each channel
        "1 128 56 128 3 1 32 0 1 NHWC u8", "1 256 28 256 3 1 32 0 1 NHWC u8", "1 512 14 512 3 1 32 0 1 NHWC u8",
        "1 1024 7 1024 3 1 32 0 1 NHWC u8", "1 120 28 120 3 1 5 0 1 NHWC u8", "1 32 56 64 3 1 32 0 1 NHWC u8",
        "1 128 56 128 3 1 32 0 1 NHWC f32", "1 256 28 256 3 1 32 0 1 NHWC f32", "1 512 14 512 3 1 32 0 1 NHWC f32",
        // Dilation: DeepLab
        "1 256 33 256 3 1 1 0 2 NHWC u8", "1 320 33 256 3 1 1 0 12 NHWC u8", "1 576 33 576 3 1 576 0 2 NHWC u8",
        "1 256 33 256 3 1 1 0 2 NHWC f32", "1 576 33 576 3 1 576 0 2 NHWC f32",
        // Odd channels: ShuffleNet, YOLO's head, MobileNetV3, and squeeze-and-excitation
        "1 58 28 58 1 1 1 0 1 NHWC u8", "1 58 28 58 3 1 58 0 1 NHWC u8", "1 116 14 116 1 1 1 0 1 NHWC u8",
        "1 256 40 255 1 1 1 0 1 NHWC u8", "1 16 112 16 3 1 16 0 1 NHWC u8", "1 72 56 72 5 2 72 0 1 NHWC u8",
        "1 480 1 20 1 1 1 0 1 NHWC u8", "1 58 28 58 1 1 1 0 1 NHWC f32",
        // Channels first
        "1 3 224 64 7 2 1 0 1 NCHW u8", "1 64 56 64 3 1 1 0 1 NCHW u8", "1 64 56 256 1 1 1 1 1 NCHW u8",
        "1 512 7 512 3 1 1 0 1 NCHW u8", "1 2048 7 512 1 1 1 0 1 NCHW u8", "1 144 56 144 3 1 144 0 1 NCHW u8",
        "1 960 7 960 3 1 960 0 1 NCHW u8", "1 64 56 128 3 2 1 0 1 NCHW f32", "1 1024 14 256 1 1 1 0 1 NCHW f32",
        "1 576 14 576 3 1 576 0 1 NCHW f32"}},
  };
}

}  // namespace

std::vector<Family> families() {
  std::vector<Family> all{linear_int4_family("linear_int4"), linear_int8_family("linear_int8")};
  for (auto some : {convolution_families, between_families, network_families})
    std::ranges::copy(some(), back_inserter(all));
  return all;
}

}  // namespace bench
