// The rows of cpukern_reduce and cpukern_reduce_many.
#pragma once

#include "bench.hpp"

namespace bench {

Family reduce_family(const std::string &name, const std::vector<std::string> &types);
// Its peer is the plain loop, once for each input.
Family reduce_many_family(const std::string &name);

}  // namespace bench
