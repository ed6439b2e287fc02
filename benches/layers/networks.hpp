// Whole networks, from an NCHW image of floats to the logits, beside ONNX Runtime and OpenVINO.
#pragma once

#include "bench.hpp"

namespace bench {

std::vector<Family> network_families();

}  // namespace bench
