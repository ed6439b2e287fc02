#include "networks.hpp"

#include <filesystem>
#include <fstream>
#include <memory>
#include <stdexcept>

#include "network.h"
#include "runtimes.hpp"

namespace bench {
namespace {

std::string contents(const std::string &path) {
  std::string bytes(std::filesystem::file_size(path), 0);
  std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes));
  return bytes;
}

// layers.mk has made a folder for each family.
Row whole_network(const std::string &name, double operations) {
  std::string folder = NETWORKS "/" + name, file = contents(folder + "/cpukern.net");
  std::shared_ptr<Network> network(network_create(file.data(), file.size()), network_free);
  float *image = random_array<float>(3 * IMAGE_SIZE * IMAGE_SIZE), *logits = random_array<float>(CLASSES);
  bool int8 = name.ends_with("int8");
  std::string model = contents(folder + "/plain.onnx");
  Row row{.ours = [=] { network_run(network.get(), image, logits); },
          .peers = {runtimes::onnx_runtime(model, image, logits), runtimes::openvino(model, image, logits)},
          .operations = operations,
          .limit = int8 ? Limit::int8 : Limit::f32};
  if (int8) row.peers.push_back(runtimes::openvino(contents(folder + "/fused.onnx"), image, logits));
  return row;
}

Family family(const std::string &name, double multiply_adds) {
  auto build = [=](const Shape &shape) {
    if (shape[0] != 1) throw std::invalid_argument("networks take one image");
    return whole_network(name, 2 * multiply_adds);
  };
  return {name, "batch", build, {"1"}};
}

}  // namespace

std::vector<Family> network_families() {
  return {family("resnet50_int8", 4089e6), family("mobilenet_int8", 301e6), family("resnet18_f32", 1814e6)};
}

}  // namespace bench
