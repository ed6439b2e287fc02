#include "linear.hpp"

#include <cpukern.h>

#include <algorithm>
#include <memory>

#include "runtimes.hpp"

namespace bench {
namespace {

// f32 rows through each of `layers` layers, with no bias. Many layers make the weights come from memory.
Row linear(int rows, int outputs, int inputs, int group_size, bool zero_points, int layers) {
  size_t groups = group_size ? (inputs + group_size - 1) / group_size : 1;
  size_t bytes = outputs * (group_size ? groups * group_size / 2 : inputs), each_output = size_t(rows) * outputs;
  float *input = random_array<float>(size_t(rows) * inputs), *output = random_array<float>(each_output * layers);
  cpukern_linear_params params{.struct_size = sizeof params,
                               .input_features = size_t(inputs),
                               .output_features = size_t(outputs),
                               .input_type = CPUKERN_F32,
                               .output_type = CPUKERN_F32,
                               .weight_bits = group_size ? 4u : 8u,
                               .group_size = size_t(group_size),
                               .weights = random_bytes(bytes),
                               .scales = random_array<float>(outputs * groups),
                               .zero_points = zero_points ? random_array<uint8_t>(outputs * groups) : nullptr,
                               .bias = nullptr};
  std::vector<std::shared_ptr<cpukern_linear>> ours;
  for (int layer = 0; layer < layers; layer++) {
    cpukern_linear *created;
    check(cpukern_linear_create(&params, &created));
    ours.emplace_back(created, cpukern_linear_free);
  }
  std::string model =
      runtimes::script_output("linear_model.py " + words({rows, outputs, inputs, group_size, zero_points, layers}));
  return {.ours =
              [=] {
                for (int layer = 0; layer < layers; layer++)
                  check(cpukern_linear_run(ours[layer].get(), rows, input, output + layer * each_output, nullptr));
              },
          .peers = {runtimes::onnx_runtime(model, input, output)},
          .operations = 2.0 * each_output * inputs * layers,
          .bytes = (bytes + 4.0 * outputs * groups) * layers,
          .limit = rows <= 4 ? Limit::read : Limit::int8};
}

// The rows, the outputs and the inputs of a language model's layer, and how many such make 100 MB.
std::pair<std::string, int> random_layer(Random &random, int bits) {
  int outputs = 128 * random.size(6, 86), inputs = 128 * random.size(6, 86);
  int rows = random.between(0, 2) ? random.size(2, 160) : 1;
  return {words({rows, outputs, inputs}), 1 + 800'000'000 / bits / outputs / inputs};
}

}  // namespace

Family linear_int4_family(const std::string &name) {
  return {name,
          "rows outputs inputs group zero_points layers",
          [](const Shape &shape) { return linear(shape[0], shape[1], shape[2], shape[3], shape[4], shape[5]); },
          {"1 4096 4096 32 0 10", "1 4096 4096 128 0 12", "8 4096 4096 32 0 10", "8 4096 4096 128 0 12",
           "128 4096 4096 32 0 5", "128 4096 4096 128 0 6"},
          [](Random &random) {
            auto [sizes, layers] = random_layer(random, 4);
            return sizes + " " + words({random.among({32, 64, 128}), random.between(0, 1), layers});
          }};
}

Family linear_int8_family(const std::string &name) {
  return {name,
          "rows outputs inputs layers",
          [](const Shape &shape) { return linear(shape[0], shape[1], shape[2], 0, false, shape[3]); },
          {"1 4096 4096 8", "8 4096 4096 8", "128 4096 4096 4", "1 1000 2048 1", "384 3072 768 1"},
          [](Random &random) {
            auto [sizes, layers] = random_layer(random, 8);
            return sizes + " " + words({layers});
          }};
}

}  // namespace bench
