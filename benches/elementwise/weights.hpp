// The rows of cpukern_cast, cpukern_quantize_weights, cpukern_pass_weights and cpukern_transpose.
#pragma once

#include "bench.hpp"

namespace bench {

Family cast_family(const std::string &name);
// A row's bytes count the input once, although finding the maxima reads it too.
Family quantize_family(const std::string &name);
Family pass_family(const std::string &name);
Family transpose_family(const std::string &name);

}  // namespace bench
