// Pooling and conversion of channels-last tensors, beside oneDNN.
#pragma once

#include "bench.hpp"

namespace bench {

std::vector<Family> between_families();

}  // namespace bench
