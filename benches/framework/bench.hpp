// What a benchmark group is written in. A group defines `bench::families`; the framework has `main`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>
#include <type_traits>
#include <vector>

namespace bench {

using Job = std::function<void()>;

struct Contender {
  std::string name;
  Job job;
};

// The hardware limit that a row is held to. It is measured in turn with the row's contenders.
enum class Limit {
  none,
  int8,  // `operations` at the multiply-add peak of the instruction set in use
  bf16,
  f32,
  read,  // reading `bytes` from a buffer of that size
  copy,  // a memcpy that reads and writes `bytes` in all
};

struct Row {
  Job ours;
  // Other ways to do the same job; the fastest counts. Without any, the row's ratio is its share of the limit.
  std::vector<Contender> peers = {};
  // Shown but not counted, such as the peer on an easier job.
  Contender aside = {};
  double operations = 0;  // a multiply-add is two
  double bytes = 0;       // read plus written
  Limit limit = Limit::none;
};

// The words of a row after its family's name, such as "1 64 56" or "f32 NT 128".
class Shape {
 public:
  explicit Shape(const std::string &text);
  const std::string &word(size_t index) const;
  int operator[](size_t index) const;

 private:
  std::vector<std::string> words;
};

class Random {
 public:
  explicit Random(uint64_t seed) : state(seed) {}
  uint64_t bits();
  int between(int lowest, int highest);
  // Even on a logarithmic scale, so that small sizes come as often as large ones.
  int size(int lowest, int highest);
  int among(std::initializer_list<int> choices);

 private:
  uint64_t state;
};

// The text of a shape.
std::string words(std::initializer_list<int> numbers);

struct Family {
  std::string name;
  std::string legend;  // what the words of a shape mean
  std::function<Row(const Shape &)> build;
  std::vector<std::string> shapes;
  std::function<std::string(Random &)> random_shape = {};
  bool single_threaded = false;  // left out of runs on more threads
};

std::vector<Family> families();

// How many threads each side may use in this row. The library, OpenMP and OpenBLAS are already set to it.
int threads();

// Random bytes, aligned to 64, that last until the row has been timed.
void *random_bytes(size_t count);
// Random integers over the type's whole range, or floats between -1 and 1.
template <class T>
T *random_array(size_t count) {
  T *array = static_cast<T *>(random_bytes(count * sizeof(T)));
  if constexpr (std::is_floating_point_v<T>) {
    Random random(reinterpret_cast<uintptr_t>(array));
    for (size_t i = 0; i < count; i++) array[i] = T(int32_t(random.bits())) / T(1u << 31);
  }
  return array;
}

// Ends the benchmark unless a call of ours succeeded: a refusal is fast.
[[noreturn]] void refused();
inline void check(int status) {
  if (status != 0) refused();
}

}  // namespace bench
