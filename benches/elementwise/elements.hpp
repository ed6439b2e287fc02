// What the element-wise families share.
#pragma once

#include <algorithm>
#include <bit>
#include <stdexcept>

#include "bench.hpp"

namespace bench {

constexpr int SIZES[] = {4 << 10, 256 << 10, 64 << 20};

struct Bf16 {
  uint16_t bits;
  Bf16() = default;
  Bf16(float value) {
    uint32_t wide = std::bit_cast<uint32_t>(value);
    bits = value != value ? 0x7FC0 : (wide + 0x7FFF + (wide >> 16 & 1)) >> 16;
  }
  operator float() const { return std::bit_cast<float>(uint32_t(bits) << 16); }
};

// Between -1 and 1.
template <class T>
T *random_halves(size_t count) {
  auto *elements = static_cast<T *>(random_bytes(count * sizeof(T)));
  Random random(uintptr_t(elements) + 1);
  std::generate_n(elements, count, [&] { return T(float(int32_t(random.bits())) * 0x1p-31f); });
  return elements;
}

size_t number_of(const auto &table, const std::string &name) {
  for (size_t i = 0; i < std::size(table); i++)
    if (table[i].name == name) return i;
  throw std::invalid_argument("unknown name " + name);
}

}  // namespace bench
