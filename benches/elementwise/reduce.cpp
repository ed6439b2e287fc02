#include "reduce.hpp"

#include <cpukern.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "elements.hpp"
#include "numpy.hpp"

namespace bench {
namespace {

struct Bool {
  uint8_t byte;
};

struct Complex {
  float re, im;
  Complex operator+(Complex b) const { return {re + b.re, im + b.im}; }
  bool operator>(Complex b) const { return re > b.re || (re == b.re && im > b.im); }
};

// In the form that the compiler vectorises best.
template <cpukern_reduce_op op, class T>
[[gnu::noipa]] void plain_loop(const void *input, void *output, size_t count) {
  auto *in = static_cast<const T *>(input);
  auto *out = static_cast<T *>(output);
  for (size_t i = 0; i < count; i++) {
    T a = out[i], b = in[i];
    if constexpr (std::is_same_v<T, Bool>) {
      out[i].byte = op == CPUKERN_REDUCE_MIN ? (a.byte != 0) & (b.byte != 0) : (a.byte | b.byte) != 0;
    } else if constexpr (op == CPUKERN_REDUCE_SUM) {
      out[i] = a + b;
    } else if constexpr (std::is_same_v<T, Bf16>) {
      out[i].bits = (op == CPUKERN_REDUCE_MAX ? a > b : b > a) ? a.bits : b.bits;
    } else {
      out[i] = (op == CPUKERN_REDUCE_MAX ? a > b : b > a) ? a : b;
    }
  }
}

template <class T>
void *random_elements(size_t count) {
  if constexpr (std::is_same_v<T, Complex>) {
    return random_array<float>(2 * count);
  } else if constexpr (std::is_same_v<T, Bf16> || std::is_same_v<T, _Float16>) {
    return random_halves<T>(count);
  } else {
    T *elements = random_array<T>(count);
    if constexpr (std::is_same_v<T, Bool>) std::for_each_n(elements, count, [](Bool &value) { value.byte &= 1; });
    return elements;
  }
}

struct Type {
  std::string name, numpy_name;
  size_t size;
  void *(*random)(size_t);
  std::array<void (*)(const void *, void *, size_t), 3> plain;
};

template <class T>
Type type(const char *name, const char *numpy_name) {
  return {name,
          numpy_name,
          sizeof(T),
          random_elements<T>,
          {plain_loop<CPUKERN_REDUCE_SUM, T>, plain_loop<CPUKERN_REDUCE_MAX, T>, plain_loop<CPUKERN_REDUCE_MIN, T>}};
}

// Both are in the order of their numbers.
const Type TYPES[] = {
    type<Bool>("bool", "bool"),      type<int8_t>("i8", "int8"),
    type<int16_t>("i16", "int16"),   type<int32_t>("i32", "int32"),
    type<int64_t>("i64", "int64"),   type<uint8_t>("u8", "uint8"),
    type<uint16_t>("u16", "uint16"), type<uint32_t>("u32", "uint32"),
    type<uint64_t>("u64", "uint64"), type<_Float16>("f16", "float16"),
    type<Bf16>("bf16", "bfloat16"),  type<float>("f32", "float32"),
    type<double>("f64", "float64"),  type<Complex>("complex64", "complex64"),
};
const struct {
  std::string name, numpy_name;
} OPERATIONS[] = {{"sum", "add"}, {"max", "maximum"}, {"min", "minimum"}};

struct Call {
  cpukern_dtype dtype;
  cpukern_reduce_op op;
  const Type &type;
  size_t count, bytes;

  explicit Call(const Shape &shape)
      : dtype(cpukern_dtype(number_of(TYPES, shape.word(0)))),
        op(cpukern_reduce_op(number_of(OPERATIONS, shape.word(1)))),
        type(TYPES[dtype]),
        count(shape[2] / type.size),
        bytes(count * type.size) {}
};

Row reduce(const Shape &shape) {
  Call call(shape);
  void *in = call.type.random(call.count), *out = call.type.random(call.count);
  auto plain = call.type.plain[call.op];
  std::string dtype = call.type.numpy_name, line = "np." + OPERATIONS[call.op].numpy_name + "(a, b, a)";
  return {.ours = [=] { check(cpukern_reduce(call.op, call.dtype, in, out, call.count)); },
          .peers = {{"plain loop", [=] { plain(in, out, call.count); }},
                    numpy::peer(line, {{"a", out, dtype, {call.count}}, {"b", in, dtype, {call.count}}})},
          .bytes = 3.0 * call.bytes,
          .limit = Limit::copy};
}

Row reduce_many(const Shape &shape) {
  Call call(shape);
  std::vector<const void *> inputs(shape[3]);
  for (auto &input : inputs) input = call.type.random(call.count);
  void *out = random_bytes(call.bytes);
  Job plain = [=] {
    std::memcpy(out, inputs[0], call.bytes);
    for (size_t i = 1; i < inputs.size(); i++) call.type.plain[call.op](inputs[i], out, call.count);
  };
  return {
      .ours = [=] { check(cpukern_reduce_many(call.op, call.dtype, inputs.data(), inputs.size(), out, call.count)); },
      .peers = {{"plain loop", plain}},
      .bytes = (inputs.size() + 1.0) * call.bytes,
      .limit = Limit::copy};
}

std::string random_call(const std::vector<std::string> &types, Random &random, int most_bytes) {
  std::string type = types[random.between(0, types.size() - 1)], operation = OPERATIONS[random.between(0, 2)].name;
  return type + " " + operation + " " + words({random.size(SIZES[0], most_bytes)});
}

}  // namespace

Family reduce_family(const std::string &name, const std::vector<std::string> &types) {
  std::vector<std::string> shapes;
  for (auto &type : types)
    for (auto &operation : OPERATIONS)
      for (int bytes : SIZES) shapes.push_back(type + " " + operation.name + " " + words({bytes}));
  return {name, "type operation bytes", reduce, shapes,
          [=](Random &random) { return random_call(types, random, SIZES[2]); }};
}

Family reduce_many_family(const std::string &name) {
  std::vector<std::string> shapes;
  for (std::string type : {"f32", "bf16"})
    for (int inputs : {2, 4, 8})
      for (int bytes : SIZES) shapes.push_back(type + " sum " + words({bytes, inputs}));
  auto random_shape = [](Random &random) {
    std::string call = random_call({"f32", "bf16", "f16", "i32"}, random, 16 << 20);
    return call + " " + words({random.between(2, 16)});
  };
  return {name, "type operation bytes inputs", reduce_many, shapes, random_shape};
}

}  // namespace bench
