#include "weights.hpp"

#include <cpukern.h>

#include <cmath>
#include <limits>

#include "elements.hpp"
#include "numpy.hpp"

namespace bench {
namespace {

template <class T>
struct Type {
  const char *name, *numpy_name;
  cpukern_dtype dtype;
};

constexpr Type<int8_t> I8{"i8", "int8", CPUKERN_I8};
constexpr Type<int16_t> I16{"i16", "int16", CPUKERN_I16};
constexpr Type<int32_t> I32{"i32", "int32", CPUKERN_I32};
constexpr Type<int64_t> I64{"i64", "int64", CPUKERN_I64};
constexpr Type<_Float16> F16{"f16", "float16", CPUKERN_F16};
constexpr Type<Bf16> BF16{"bf16", "bfloat16", CPUKERN_BF16};
constexpr Type<float> F32{"f32", "float32", CPUKERN_F32};
constexpr Type<double> F64{"f64", "float64", CPUKERN_F64};

// Builds a row for whichever of the types has the name.
Row with_type(const std::string &name, auto build, auto... types) {
  Row row;
  if (!((name == types.name && (row = build(types), true)) || ...)) throw std::invalid_argument("unknown type " + name);
  return row;
}

template <class T>
T *random_reals(Type<T>, size_t count) {
  if constexpr (sizeof(T) == 2) return random_halves<T>(count);
  else return random_array<T>(count);
}

// It has an easier job than ours: it does not saturate, and rounds an f64 twice on its way to bf16.
template <class From, class To>
[[gnu::noipa]] void plain_cast(const From *input, To *output, size_t count) {
  for (size_t i = 0; i < count; i++) output[i] = To(input[i]);
}

template <class From, class To>
Row cast_row(Type<From> from, Type<To> to, size_t bytes) {
  size_t count = bytes / std::max(sizeof(From), sizeof(To));
  From *in = random_reals(from, count);
  To *out = random_array<To>(count);
  return {.ours = [=] { check(cpukern_cast(from.dtype, in, to.dtype, out, count)); },
          .peers = {{"plain loop", [=] { plain_cast(in, out, count); }},
                    numpy::peer("np.copyto(b, a, 'unsafe')",
                                {{"a", in, from.numpy_name, {count}}, {"b", out, to.numpy_name, {count}}})},
          .bytes = double(count * (sizeof(From) + sizeof(To))),
          .limit = Limit::copy};
}

Row cast(const Shape &shape) {
  auto from_type = [&](auto from) {
    auto to_type = [&](auto to) { return cast_row(from, to, shape[2]); };
    return with_type(shape.word(1), to_type, I8, I16, I32, I64, F16, BF16, F32, F64);
  };
  return with_type(shape.word(0), from_type, F16, BF16, F32, F64);
}

template <class T>
[[gnu::noipa]] void plain_transpose(const T *input, T *output, size_t rows, size_t columns) {
  for (size_t column = 0; column < columns; column++)
    for (size_t row = 0; row < rows; row++) output[column * rows + row] = input[row * columns + column];
}

template <class T>
Row transpose_row(Type<T> type, size_t rows, size_t columns) {
  T *in = random_array<T>(rows * columns), *out = random_array<T>(rows * columns);
  return {.ours = [=] { check(cpukern_transpose(sizeof(T), in, out, rows, columns)); },
          .peers = {{"plain loop", [=] { plain_transpose(in, out, rows, columns); }},
                    numpy::peer("np.copyto(b, a.T)", {{"a", in, type.numpy_name, {rows, columns}},
                                                      {"b", out, type.numpy_name, {columns, rows}}})},
          .bytes = 2.0 * sizeof(T) * rows * columns,
          .limit = Limit::copy};
}

Row transpose(const Shape &shape) {
  return with_type(shape.word(0), [&](auto type) { return transpose_row(type, shape[1], shape[2]); }, I8, I16, I32, I64);
}

struct Quantization {
  size_t rows, columns;
  bool transpose, per_channel;
};

// The definition as it stands, with no check for NaN or for maxima near zero.
template <class From, class To>
[[gnu::noipa]] void plain_quantize(Quantization job, const From *input, From *transposed, To *output, float *maxima) {
  if (job.transpose) plain_transpose(input, transposed, job.rows, job.columns), input = transposed;
  size_t channels = !job.per_channel ? 1 : job.transpose ? job.columns : job.rows;
  size_t length = job.rows * job.columns / channels;
  constexpr float LIMIT = std::numeric_limits<To>::max();
  for (size_t channel = 0; channel < channels; channel++, input += length, output += length) {
    float largest = 0;
    for (size_t i = 0; i < length; i++) largest = std::max(largest, std::abs(float(input[i])));
    float factor = LIMIT / (maxima[channel] = largest);
    for (size_t i = 0; i < length; i++) output[i] = To(std::nearbyint(std::clamp(float(input[i]) * factor, -LIMIT, LIMIT)));
  }
}

template <class From, class To>
Row quantize_row(Type<From> from, Type<To> to, Quantization job) {
  size_t count = job.rows * job.columns, channels = job.transpose ? job.columns : job.rows;
  From *in = random_reals(from, count), *transposed = random_array<From>(count);
  To *out = random_array<To>(count);
  float *maxima = random_array<float>(channels), *weight_max = random_array<float>(4);
  cpukern_weights weights = {sizeof weights, in, job.rows, job.columns, from.dtype, job.transpose, out, weight_max, 4, maxima};
  // No clamp, and the transposition last, where the elements are narrowest.
  std::string axis = !job.per_channel ? "None" : job.transpose ? "0" : "1";
  std::string line = "x = a.astype(np.float32, copy=False); m = np.abs(x, t).max(" + axis + ", keepdims=True); " +
                     "np.rint(np.multiply(x, " + std::to_string(std::numeric_limits<To>::max()) + " / m, t), t); " +
                     (job.transpose ? "np.copyto(b, t.astype(b.dtype).T)" : "np.copyto(b, t, 'unsafe')");
  std::vector<size_t> shape = {job.rows, job.columns};
  return {.ours = [=] { check(cpukern_quantize_weights(&weights, to.dtype, job.per_channel)); },
          .peers = {{"plain loop", [=] { plain_quantize(job, in, transposed, out, maxima); }},
                    numpy::peer(line, {{"a", in, from.numpy_name, shape},
                                       {"t", random_array<float>(count), "float32", shape},
                                       {"b", out, to.numpy_name, {channels, count / channels}}})},
          .bytes = double(count * (sizeof(From) + sizeof(To))),
          .limit = Limit::copy};
}

Row quantize(const Shape &shape) {
  Quantization job = {size_t(shape[4]), size_t(shape[5]), shape.word(3) == "T", shape.word(2) == "channel"};
  auto from_type = [&](auto from) {
    return with_type(shape.word(1), [&](auto to) { return quantize_row(from, to, job); }, I8, I16);
  };
  return with_type(shape.word(0), from_type, F16, BF16, F32);
}

template <class From>
[[gnu::noipa]] float plain_pass(const From *input, From *transposed, float *output, size_t rows, size_t columns) {
  if (transposed) plain_transpose(input, transposed, rows, columns), input = transposed;
  float largest = 0;
  for (size_t i = 0; i < rows * columns; i++) largest = std::max(largest, std::abs(output[i] = float(input[i])));
  return largest;
}

Row pass(const Shape &shape) {
  auto from_type = [&]<class From>(Type<From> from) -> Row {
    size_t rows = shape[2], columns = shape[3], count = rows * columns;
    bool transpose = shape.word(1) == "T";
    From *in = random_reals(from, count), *transposed = transpose ? random_array<From>(count) : nullptr;
    float *out = random_array<float>(count), *largest = random_array<float>(1);
    cpukern_weights weights = {sizeof weights, in, rows, columns, from.dtype, transpose, out, largest, 1, nullptr};
    return {.ours = [=] { check(cpukern_pass_weights(&weights, nullptr, 0)); },
            .peers = {{"plain loop", [=] { *largest = plain_pass(in, transposed, out, rows, columns); }}},
            .bytes = double(count * (sizeof(From) + sizeof(float))),
            .limit = Limit::copy};
  };
  return with_type(shape.word(0), from_type, F16, BF16, F32);
}

// Rows and columns that are powers of two, and as near a square as can be.
std::string square(int elements) {
  int rows = 1 << std::countr_zero(unsigned(elements)) / 2;
  return words({rows, elements / rows});
}

std::string random_matrix(Random &random, int element_bytes) {
  int elements = random.size(SIZES[0], SIZES[2]) / element_bytes, rows = random.size(2, elements / 2);
  return words({rows, std::max(2, elements / rows)});
}

std::string one_of(Random &random, const std::vector<std::string> &choices) {
  return choices[random.between(0, choices.size() - 1)] + " ";
}

const std::vector<std::string> CASTS = {"f32 f16", "f32 bf16", "f16 f32", "bf16 f32", "f64 f16", "f64 bf16",
                                        "f16 f64", "f16 bf16", "bf16 f16", "f16 i8", "bf16 i32"};
const std::pair<std::string, int> MOVED_TYPES[] = {{"i8 ", 1}, {"i16 ", 2}, {"i32 ", 4}, {"i64 ", 8}};
const std::vector<std::string> ODD_MATRICES = {"251 263", "1001 999", "4099 4001", "3 50176", "50176 3", "49 512", "512 49"};

}  // namespace

Family cast_family(const std::string &name) {
  std::vector<std::string> shapes;
  for (auto &types : CASTS)
    for (int bytes : SIZES) shapes.push_back(types + " " + words({bytes}));
  return {name, "from to bytes-of-the-wider", cast, shapes,
          [](Random &random) {
            std::string types = one_of(random, CASTS);
            return types + words({random.size(SIZES[0], SIZES[2])});
          }};
}

Family quantize_family(const std::string &name) {
  std::vector<std::string> shapes;
  for (std::string types : {"f32 i8 ", "f32 i16 ", "f16 i16 ", "bf16 i8 "})
    for (std::string mode : {"tensor N ", "tensor T ", "channel N ", "channel T "})
      for (int bytes : SIZES) shapes.push_back(types + mode + square(bytes / (types.starts_with("f32") ? 4 : 2)));
  shapes.push_back("f32 i16 tensor T 1024 1024");
  for (std::string job : {"f32 i16 tensor T ", "f32 i8 channel N ", "f32 i8 channel T "})
    for (auto &matrix : ODD_MATRICES) shapes.push_back(job + matrix);
  auto random_shape = [](Random &random) {
    std::string shape = one_of(random, {"f32", "f16", "bf16"});
    shape += one_of(random, {"i8", "i16"});
    shape += one_of(random, {"tensor N", "tensor T", "channel N", "channel T"});
    return shape + random_matrix(random, 4);
  };
  return {name, "from to tensor|channel N|T rows columns", quantize, shapes, random_shape};
}

Family pass_family(const std::string &name) {
  std::vector<std::string> shapes;
  for (std::string job : {"f16 N ", "bf16 T ", "f32 T "})
    for (int bytes : SIZES) shapes.push_back(job + square(bytes / 4));
  auto random_shape = [](Random &random) {
    std::string shape = one_of(random, {"f32", "f16", "bf16"});
    shape += one_of(random, {"N", "T"});
    return shape + random_matrix(random, 4);
  };
  return {name, "from N|T rows columns", pass, shapes, random_shape};
}

Family transpose_family(const std::string &name) {
  std::vector<std::string> shapes;
  for (auto [type, size] : MOVED_TYPES) {
    for (int bytes : SIZES) shapes.push_back(type + square(bytes / size));
    for (auto &matrix : ODD_MATRICES) shapes.push_back(type + matrix);
  }
  auto random_shape = [](Random &random) {
    auto [type, size] = MOVED_TYPES[random.between(0, 3)];
    return type + random_matrix(random, size);
  };
  return {name, "type rows columns", transpose, shapes, random_shape};
}

}  // namespace bench
