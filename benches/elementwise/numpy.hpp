// NumPy with ml_dtypes as a peer, on the row's own buffers.
#pragma once

#include "bench.hpp"

namespace bench::numpy {

struct Array {
  std::string name;
  void *data;
  std::string dtype;  // as NumPy names it, such as "float16" or "bfloat16"
  std::vector<size_t> shape;
};

// Runs one line of Python, which sees `np` and the arrays. It is compiled here, outside the timing.
Contender peer(const std::string &line, const std::vector<Array> &arrays);

}  // namespace bench::numpy
