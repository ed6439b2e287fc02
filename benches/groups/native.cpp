// The layers of bm_native_ref.h beside oneDNN on the same job: NCHW and raw weights in, NCHW out. "home" is oneDNN on
// its own layouts with its weights packed. Integer activations are unsigned, its faster case, except in conv_s8.
#include <bm_native_ref.h>

#include "onednn.hpp"

namespace bench {
namespace {

using namespace onednn;
using dnnl::memory;

constexpr int SHIFT = 11;
constexpr auto INFERENCE = dnnl::prop_kind::forward_inference;

// A square window on a square map.
struct Window {
  int size, kernel, stride, pad, dilation = 1;
  int outputs() const { return (size + 2 * pad - (kernel - 1) * dilation - 1) / stride + 1; }
};

struct Convolution {
  memory input, weights, bias, output;
  Row row;

  Convolution(Type type, bool depthwise, int batch, int channels, int filters, Window w) {
    Type weight_type = type == Type::f32 ? Type::f32 : Type::s8;
    int side = w.outputs(), depth = depthwise ? 1 : channels;
    input = tensor({batch, channels, w.size, w.size}, type, Tag::nchw);
    output = tensor({batch, filters, side, side}, type, Tag::nchw);
    weights = depthwise ? tensor({filters, 1, 1, w.kernel, w.kernel}, weight_type, Tag::goihw)
                        : tensor({filters, depth, w.kernel, w.kernel}, weight_type, Tag::oihw);
    bias = tensor({filters}, Type::f32, Tag::a);
    Arguments arguments{
        {DNNL_ARG_SRC, input}, {DNNL_ARG_WEIGHTS, weights}, {DNNL_ARG_BIAS, bias}, {DNNL_ARG_DST, output}};
    dnnl::primitive_attr attributes;
    if (type != Type::f32) scale_output(1 << SHIFT, attributes, arguments);

    auto route = [&](Tag from, Tag to) {
      return dnnl::convolution_forward::primitive_desc(
          engine(), INFERENCE, dnnl::algorithm::convolution_direct, laid_out(input, from), laid_out(weights),
          bias.get_desc(), laid_out(output, to), {w.stride, w.stride}, {w.dilation - 1, w.dilation - 1}, {w.pad, w.pad},
          {w.pad, w.pad}, attributes, true);
    };
    auto own = route(Tag::any, Tag::any);
    row.peers = {{"oneDNN, own layouts", converting_each_call(own, arguments)}};
    if (auto plain = route(Tag::nchw, Tag::nchw); is_tuned(plain))
      row.peers.push_back({"oneDNN, NCHW", converting_each_call(plain, arguments)});
    if (auto mixed = route(Tag::nchw, Tag::any); is_tuned(mixed))
      row.peers.push_back({"oneDNN, NCHW in", converting_each_call(mixed, arguments)});
    row.aside = {"home", converted_beforehand(own, arguments)};
    row.operations = 2.0 * batch * filters * side * side * depth * w.kernel * w.kernel;
    row.bytes = double(input.get_desc().get_size() + output.get_desc().get_size());
    row.limit = depthwise ? Limit::copy : type == Type::f32 ? Limit::f32 : Limit::int8;
  }
};

Row convolution(Type type, const Shape &shape, int dilation) {
  int n = shape[0], c = shape[1], h = shape[2], filters = shape[3], k = shape[4], s = shape[5];
  int d = dilation, p = k / 2 * d;
  Window window{h, k, s, p, d};
  Convolution layer(type, false, n, c, filters, window);
  auto *x = data<int8_t>(layer.input), *w = data<int8_t>(layer.weights), *y = data<int8_t>(layer.output);
  if (type == Type::f32) {
    layer.row.ours = [=, bias = data<float>(layer.bias), o = window.outputs()] {
      native_conv_ref(x, y, w, n, c, h, h, filters, o, o, 1, k, k, d, d, p, p, s, s, 0, 1, bias, 0);
    };
  } else {
    layer.row.ours = [=, bias = random_array<int16_t>(filters), sign = type == Type::s8] {
      check(native_conv_int8(x, w, bias, y, n, c, h, h, filters, k, k, d, d, p, p, p, p, s, s, 0, 0, 0, 0, sign, SHIFT,
                             !sign));
    };
  }
  return layer.row;
}

Row depthwise(Type type, const Shape &shape) {
  int c = shape[0], h = shape[1], k = shape[2], s = shape[3], p = k / 2;
  Convolution layer(type, true, 1, c, c, {h, k, s, p});
  void *x = data<void>(layer.input), *w = data<void>(layer.weights), *y = data<void>(layer.output);
  if (type == Type::f32) {
    layer.row.ours = [=, bias = data<float>(layer.bias)] {
      check(native_depthwise_fp32(static_cast<float *>(x), static_cast<float *>(w), bias, static_cast<float *>(y), 1, c,
                                  h, h, k, k, 1, 1, p, p, p, p, s, s, 0, 0, 0, 0));
    };
  } else {
    layer.row.ours = [=, bias = random_array<int16_t>(c)] {
      check(native_pooling_ave_int8(static_cast<int8_t *>(x), w, bias, static_cast<int8_t *>(y), 1, c, h, h, k, k, p, p,
                                    p, p, s, s, 0, 0, 0, 0, 0, 0, SHIFT, 0));
    };
  }
  return layer.row;
}

Row pooling(Type type, dnnl::algorithm fold, const Shape &shape) {
  int c = shape[0], h = shape[1], k = shape[2], s = shape[3], p = shape[4], side = Window{h, k, s, p}.outputs();
  memory input = tensor({1, c, h, h}, type, Tag::nchw), output = tensor({1, c, side, side}, type, Tag::nchw);
  Arguments arguments{{DNNL_ARG_SRC, input}, {DNNL_ARG_DST, output}};
  auto route = [&](Tag layout) {
    return dnnl::pooling_forward::primitive_desc(engine(), INFERENCE, fold, laid_out(input, layout),
                                                 laid_out(output, layout), {s, s}, {k, k}, {0, 0}, {p, p}, {p, p});
  };
  Row row{.ours = {},
          .peers = {{"oneDNN, NCHW", converting_each_call(route(Tag::nchw), arguments)},
                    {"oneDNN, NHWC", converting_each_call(route(Tag::nhwc), arguments)}},
          .aside = {"home", converted_beforehand(route(Tag::nhwc), arguments)},
          .bytes = double(input.get_desc().get_size() + output.get_desc().get_size()),
          .limit = Limit::copy};
  float *x = data<float>(input), *y = data<float>(output);
  if (type == Type::s8) {
    row.ours = [=, x = data<int8_t>(input), y = data<int8_t>(output)] {
      check(native_pooling_max_int8(x, y, 1, c, h, h, k, k, p, p, p, p, s, s, 0, 0, 0, 0, 1));
    };
  } else if (fold == dnnl::algorithm::pooling_max) {
    row.ours = [=] { check(native_pooling_max_fp32(x, y, 1, c, h, h, k, k, p, p, p, p, s, s, 0, 0, 0, 0)); };
  } else {
    row.ours = [=, weight = 1 / float(k * k)] {
      check(native_pooling_avg_fp32(x, y, 1, c, h, h, k, k, p, p, p, p, s, s, 0, 0, 0, 0, weight));
    };
  }
  return row;
}

Row fully_connected(const Shape &shape) {
  int m = shape[0], k = shape[1], n = shape[2];
  memory left = tensor({m, k}, Type::u8, Tag::ab), right = tensor({k, n}, Type::s8, Tag::ab);
  memory output = tensor({m, n}, Type::s32, Tag::ab);
  Arguments arguments{{DNNL_ARG_SRC, left}, {DNNL_ARG_WEIGHTS, right}, {DNNL_ARG_DST, output}};
  auto route = [&](Tag layout) {
    return dnnl::matmul::primitive_desc(engine(), left.get_desc(), laid_out(right, layout), output.get_desc());
  };
  auto *a = data<int8_t>(left), *b = data<int8_t>(right);
  auto *c = data<int32_t>(output);
  Job gemm = [=, offset = int32_t(0)] {
    dnnl::gemm_u8s8s32('N', 'N', 'F', m, n, k, 1, reinterpret_cast<uint8_t *>(a), k, 0, b, n, 0, 0, c, n, &offset);
  };
  return {.ours = [=] { check(native_fc_int8(a, b, nullptr, nullptr, c, m, k, n, 0, 1, 1, 0, SHIFT, 1, 0)); },
          .peers = {{"oneDNN matmul", converting_each_call(route(Tag::ab), arguments)},
                    {"oneDNN matmul, packing", converting_each_call(route(Tag::any), arguments)},
                    {"oneDNN gemm", gemm}},
          .aside = {"home", converted_beforehand(route(Tag::any), arguments)},
          .operations = 2.0 * m * k * n,
          .bytes = double(k) * n,
          .limit = m == 1 ? Limit::read : Limit::int8};
}

Row saturation(const Shape &shape) {
  int count = shape[0];
  memory input = tensor({count}, Type::s32, Tag::a), output = tensor({count}, Type::s8, Tag::a);
  Arguments arguments{{DNNL_ARG_FROM, input}, {DNNL_ARG_TO, output}};
  dnnl::primitive_attr attributes;
  scale_output(1 << SHIFT, attributes, arguments);
  return {.ours = [=, x = data<int>(input), y = data<int8_t>(output)] { check(satu_2_8bit(x, count, y, SHIFT, 1, 1)); },
          .peers = {{"oneDNN reorder", job(dnnl::reorder(input, output, attributes), arguments)}},
          .bytes = 5.0 * count,
          .limit = Limit::copy};
}

// As in real networks, channels grow as maps shrink, and are mostly multiples of 8.
int random_channels(Random &random, int size) {
  int channels = random.size(8 + 256 / size, 8192 / size);
  return random.between(0, 3) ? channels / 8 * 8 : channels;
}

std::string random_convolution(Random &random) {
  if (random.between(0, 7) == 0)
    return words({1, 3, random.between(96, 320), random.among({16, 24, 32, 64}), random.among({3, 5, 7}), 2});
  int size = random.size(7, 112);
  return words({random.among({1, 1, 1, 2, 4}), random_channels(random, size), size, random_channels(random, size),
                random.among({1, 1, 3, 3, 3, 5}), random.among({1, 1, 1, 2})});
}

std::string random_depthwise(Random &random) {
  int size = random.size(7, 150);
  return words({random_channels(random, size), size, random.among({3, 3, 5, 7}), random.among({1, 1, 2})});
}

std::string random_pooling(Random &random) {
  int size = random.size(7, 150), channels = random_channels(random, size), kernel = random.among({2, 3, 3, 5});
  if (size <= 14 && random.between(0, 1)) return words({channels, size, size, 1, 0});
  return words({channels, size, kernel, kernel == 2 ? 2 : random.among({1, 2}), random.among({0, (kernel - 1) / 2})});
}

}  // namespace

// The shapes are layers of ResNet, VGG, Inception, MobileNet, EfficientNet, ConvNeXt, YOLO, DeepLab and BERT.
std::vector<Family> families() {
  const std::string conv = "batch, channels, size, filters, kernel, stride", dw = "channels, size, kernel, stride";
  const std::string pool = "channels, size, kernel, stride, padding";
  const std::vector<std::string> convolutions{
      "1 3 224 64 7 2",   "1 3 224 32 3 2",   "1 64 56 64 3 1",   "1 64 56 256 1 1",   "1 128 56 128 3 2",
      "1 256 56 512 1 2", "1 512 28 128 1 1", "1 256 14 256 3 1", "1 1024 14 256 1 1", "1 512 7 512 3 1",
      "1 512 7 2048 1 1", "1 16 112 96 1 1",  "1 144 56 24 1 1",  "1 48 35 64 5 1",    "1 128 40 255 1 1",
      "4 128 28 128 3 1", "2 5 11 7 3 1"};
  const std::vector<std::string> depthwises{"32 112 3 1", "96 112 3 2", "144 56 3 1", "144 56 3 2",
                                            "240 28 5 1", "576 14 3 1", "672 14 5 2", "960 7 3 1",
                                            "192 28 7 1", "768 7 7 1",  "512 4 3 2",  "8 9 3 1"};
  const std::vector<std::string> maxima{"64 112 3 2 1", "64 224 2 2 0", "256 28 2 2 0", "192 71 3 2 0",
                                        "256 20 5 1 2", "480 14 3 1 1", "8 9 2 2 0"};
  const auto max = dnnl::algorithm::pooling_max, average = dnnl::algorithm::pooling_avg_include_padding;
  return {
      {"conv_i8", conv, [](auto &shape) { return convolution(Type::u8, shape, 1); }, convolutions, random_convolution},
      {"conv_s8",
       conv + ", dilation",
       [](auto &shape) { return convolution(Type::s8, shape, shape[6]); },
       {"1 3 224 64 7 2 1", "1 64 56 64 3 1 1", "1 1024 14 256 1 1 1", "1 256 33 256 3 1 2", "1 320 33 256 3 1 6"},
       [](Random &random) { return random_convolution(random).append(random.between(0, 2) ? " 1" : " 2"); }},
      {"conv_f32", conv, [](auto &shape) { return convolution(Type::f32, shape, 1); }, convolutions,
       random_convolution},
      {"fc_i8",
       "rows, depth, columns",
       fully_connected,
       {"1 1280 1000", "1 2048 1000", "1 4096 4096", "4 1024 4096", "16 768 3072", "128 768 768", "384 3072 768",
        "1024 1024 1024", "7 33 19"},
       [](Random &random) {
         return words({random.size(1, 512), random.size(32, 4096), random.size(16, 4096)});
       }},
      {"satu",
       "elements",
       saturation,
       {"256", "4096", "100000", "1000000", "20000000"},
       [](Random &random) { return words({random.size(64, 20'000'000)}); }},
      {"dw_i8", dw, [](auto &shape) { return depthwise(Type::u8, shape); }, depthwises, random_depthwise},
      {"dw_f32", dw, [](auto &shape) { return depthwise(Type::f32, shape); }, depthwises, random_depthwise},
      {"max_i8", pool, [=](auto &shape) { return pooling(Type::s8, max, shape); }, maxima, random_pooling},
      {"max_f32", pool, [=](auto &shape) { return pooling(Type::f32, max, shape); }, maxima, random_pooling},
      {"avg_f32",
       pool,
       [=](auto &shape) { return pooling(Type::f32, average, shape); },
       {"2048 7 7 1 0", "96 56 56 1 0", "192 35 3 1 1", "768 17 3 1 1", "128 56 2 2 0", "512 14 5 3 0", "8 9 3 1 1"},
       random_pooling},
  };
}

}  // namespace bench
