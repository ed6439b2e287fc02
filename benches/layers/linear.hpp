// Prepared linear layers beside ONNX Runtime.
#pragma once

#include "bench.hpp"

namespace bench {

Family linear_int4_family(const std::string &name);
Family linear_int8_family(const std::string &name);

}  // namespace bench
