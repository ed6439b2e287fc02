// The functions of bm_native_ref.h that oneDNN lacks, beside plain loops: at about 100 elements, in cache and from
// memory.
#include <bm_native_ref.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "bench.hpp"

// Like ours, a plain loop is a call whose arguments the compiler does not know.
#define PLAIN [[gnu::noipa]]

namespace bench {
namespace {

// ---- The plain loops ----

template <class T>
PLAIN void plain_saturate(const int *input, int count, T *output, int shift, int round, int is_signed) {
  int lowest = is_signed ? std::numeric_limits<T>::min() : 0, highest = lowest + (1 << 8 * sizeof(T)) - 1;
  if (round == 1 && shift > 0)
    for (int i = 0; i < count; i++) output[i] = std::clamp(((input[i] >> (shift - 1)) + 1) >> 1, lowest, highest);
  else
    for (int i = 0; i < count; i++) output[i] = std::clamp(input[i] >> shift, lowest, highest);
}

template <class T>
PLAIN void plain_widen(int *output, T *input, int count) {
  for (int i = 0; i < count; i++) output[i] = input[i];
}

template <class T>
PLAIN void plain_arithmetic(T *a, T *b, T *r, int n, int c, int h, int w, int op, bool add) {
  int count = n * c * h * w;
  if (op == 0)
    for (int i = 0; i < count; i++) r[i] = a[i] + b[i];
  else if (op == 1)
    for (int i = 0; i < count; i++) r[i] = a[i] - b[i];
  else if (op == 3)
    for (int i = 0; i < count; i++) r[i] = a[i] / b[i];
  else if (add)
    for (int i = 0; i < count; i++) r[i] += a[i] * b[i];
  else
    for (int i = 0; i < count; i++) r[i] = a[i] * b[i];
}

template <class T>
PLAIN void plain_inner_product(const T *a, const T *b, int count, T *result) {
  T sum = 0;
  for (int i = 0; i < count; i++) sum += a[i] * b[i];
  *result = sum;
}

template <class T>
PLAIN int plain_compare(const T *a, const T *b, int count) {
  for (int i = 0; i < count; i++)
    if (a[i] != b[i]) return -1;
  return 0;
}

PLAIN int plain_compare_within(const float *a, const float *b, int count, float delta) {
  for (int i = 0; i < count; i++) {
    auto [smaller, larger] = std::minmax({std::fabs(a[i]), std::fabs(b[i])});
    if (!(std::fabs(a[i] - b[i]) <= (larger > 1 ? delta * smaller : delta))) return -1;
  }
  return 0;
}

template <class T>
PLAIN void plain_pad(const T *input, T *output, T value, int height, int width, int pad, int insert) {
  size_t step = insert + 1, rows = (height - 1) * step + 1 + 2 * pad, columns = (width - 1) * step + 1 + 2 * pad;
  std::fill_n(output, rows * columns, value);
  for (int y = 0; y < height; y++)
    for (int x = 0; x < width; x++) output[(pad + y * step) * columns + pad + x * step] = input[y * size_t(width) + x];
}

// Windows that are clipped to the map. Each starts from `first`, takes its elements, and is stored by `finish`.
template <class T, class Total>
[[gnu::always_inline]] inline void each_window(const T *input, int planes, int side, int outputs, int kernel,
                                               int stride, int pad, Total first, auto take, auto finish) {
  size_t index = 0;
  for (int plane = 0; plane < planes; plane++, input += side * side)
    for (int top = -pad; top < outputs * stride - pad; top += stride)
      for (int left = -pad; left < outputs * stride - pad; left += stride) {
        Total total = first;
        for (int y = std::max(top, 0); y < std::min(top + kernel, side); y++)
          for (int x = std::max(left, 0); x < std::min(left + kernel, side); x++)
            total = take(total, input[y * side + x], y * side + x);
        finish(index++, total, std::min(kernel, side + pad - top) * std::min(kernel, side + pad - left));
      }
}

PLAIN void plain_minimum(const int8_t *input, int8_t *output, int planes, int side, int outputs, int kernel, int stride,
                         int pad) {
  each_window(
      input, planes, side, outputs, kernel, stride, pad, int8_t(127),
      [](int8_t least, int8_t value, int) { return std::min(least, value); },
      [=](size_t index, int8_t least, int) { output[index] = least; });
}

PLAIN void plain_forward_max(const float *input, float *output, int *mask, int planes, int side, int outputs,
                             int kernel, int stride, int pad) {
  using Best = std::pair<float, int>;
  each_window(
      input, planes, side, outputs, kernel, stride, pad, Best{std::numeric_limits<float>::lowest(), -1},
      [](Best best, float value, int place) {
        return value > best.first ? Best{value, place} : best;
      },
      [=](size_t index, Best best, int) { output[index] = best.first, mask[index] = best.second; });
}

PLAIN void plain_forward_ave(const float *input, float *output, int planes, int side, int outputs, int kernel,
                             int stride, int pad) {
  each_window(
      input, planes, side, outputs, kernel, stride, pad, 0.0f, [](float sum, float value, int) { return sum + value; },
      [=](size_t index, float sum, int area) { output[index] = sum / float(area); });
}

PLAIN int plain_dilute(int size, int insert, int last, int before, int after) {
  return (size - 1) * (insert + 1) + 1 + last + before + after;
}

PLAIN int plain_outputs(int size, int kernel, int stride) { return (size - kernel) / stride + 1; }

// ---- Rows ----

Row row(Job ours, Job plain, double bytes, Limit limit) {
  return {.ours = ours, .peers = {{"plain loop", plain}}, .bytes = bytes, .limit = limit};
}

template <class T, auto ours>
Row saturate(int count) {
  int *input = random_array<int>(count);
  T *output = random_array<T>(count);
  return row([=] { check(ours(input, count, output, 11, 1, 1)); },
             [=] { plain_saturate(input, count, output, 11, 1, 1); }, (4.0 + sizeof(T)) * count, Limit::copy);
}

template <class T, auto ours>
Row widen(int count) {
  T *input = random_array<T>(count);
  int *output = random_array<int>(count);
  return row([=] { ours(output, input, count); }, [=] { plain_widen(output, input, count); }, (4.0 + sizeof(T)) * count,
             Limit::copy);
}

template <class T, auto ours, int op, bool add = false>
Row arithmetic(int count) {
  T *a = random_array<T>(count), *b = random_array<T>(count), *r = random_array<T>(count);
  std::replace(b, b + count, T(0), T(1));
  return row([=] { ours(a, b, r, 1, 1, 1, count, op, add); },
             [=] { plain_arithmetic(a, b, r, 1, 1, 1, count, op, add); }, (3.0 + add) * sizeof(T) * count, Limit::copy);
}

template <class T, auto ours>
Row inner(int count) {
  T *a = random_array<T>(count), *b = random_array<T>(count), *result = random_array<T>(1);
  return row([=] { ours(a, b, count, result); }, [=] { plain_inner_product(a, b, count, result); },
             2.0 * sizeof(T) * count, Limit::copy);
}

template <class T>
std::pair<T *, T *> equal_arrays(int count) {
  T *a = random_array<T>(count);
  return {a, static_cast<T *>(std::memcpy(random_bytes(count * sizeof(T)), a, count * sizeof(T)))};
}

template <class T, auto ours, auto... delta>
Row compare(int count) {
  auto [a, b] = equal_arrays<T>(count);
  return row([a = a, b = b, count] { check(ours("", a, b, count, delta...)); },
             [a = a, b = b, count] { plain_compare(a, b, count); }, 2.0 * sizeof(T) * count, Limit::copy);
}

Row compare_within(int count) {
  auto [a, b] = equal_arrays<float>(count);
  std::for_each_n(b, count, [](float &value) { value += 1e-5f; });
  return row([a = a, b = b, count] { check(array_cmp_float("", a, b, count, 1e-3f)); },
             [a = a, b = b, count] { plain_compare_within(a, b, count, 1e-3f); }, 8.0 * count, Limit::copy);
}

// A square plane that becomes about `count` elements.
template <class T, auto ours, int insert>
Row pad(int count) {
  int side = std::max(1, int(std::sqrt(count) - 3) / (insert + 1) + 1);
  size_t extended = calc_dilute_hw(side, insert, 0, 1, 1), inputs = size_t(side) * side, outputs = extended * extended;
  T *input = random_array<T>(inputs), *output = random_array<T>(outputs);
  return row([=]() mutable { check(ours(input, &output, 0, 1, 1, 1, 1, insert, insert, 0, 0, side, side)); },
             [=] { plain_pad<T>(input, output, 0, side, side, 1, insert); }, double(inputs + outputs) * sizeof(T),
             Limit::copy);
}

// Planes of up to 56 by 56 that have about `count` elements in all, under Inception's 3x3 window at stride 2.
struct Pooled {
  int side, planes, outputs;
  size_t inputs, results;

  explicit Pooled(int count)
      : side(std::min(56, int(std::sqrt(count)))),
        planes(count / (side * side)),
        outputs((side - 1) / 2 + 1),
        inputs(size_t(planes) * side * side),
        results(size_t(planes) * outputs * outputs) {}
};

Row minimum(int count) {
  Pooled p(count);
  int8_t *input = random_array<int8_t>(p.inputs), *output = random_array<int8_t>(p.results);
  return row(
      [=] {
        check(
            native_pooling_min_int8(input, output, 1, p.planes, p.side, p.side, 3, 3, 1, 1, 1, 1, 2, 2, 0, 0, 0, 0, 1));
      },
      [=] { plain_minimum(input, output, p.planes, p.side, p.outputs, 3, 2, 1); }, double(p.inputs + p.results),
      Limit::copy);
}

Row forward_max(int count) {
  Pooled p(count);
  float *input = random_array<float>(p.inputs), *output = random_array<float>(p.results);
  int *mask = random_array<int>(p.results);
  return row(
      [=] {
        native_pooling_forward_max(input, output, mask, int(p.results), 1, p.planes, p.side, p.side, p.outputs,
                                   p.outputs, 3, 3, 2, 2, 1, 1);
      },
      [=] { plain_forward_max(input, output, mask, p.planes, p.side, p.outputs, 3, 2, 1); },
      4.0 * double(p.inputs + 2 * p.results), Limit::copy);
}

Row forward_ave(int count) {
  Pooled p(count);
  float *input = random_array<float>(p.inputs), *output = random_array<float>(p.results);
  return row(
      [=] {
        native_pooling_forward_ave(input, output, int(p.results), 1, p.planes, p.side, p.side, p.outputs, p.outputs, 3,
                                   3, 2, 2, 1, 1);
      },
      [=] { plain_forward_ave(input, output, p.planes, p.side, p.outputs, 3, 2, 1); },
      4.0 * double(p.inputs + p.results), Limit::copy);
}

Row geometry(const Shape &shape) {
  int size = shape[1], step = shape[2];
  if (shape.word(0) == "dilute")
    return row([=] { calc_dilute_hw(size, step, 0, 1, 1); }, [=] { plain_dilute(size, step, 0, 1, 1); }, 24,
               Limit::none);
  return row([=] { calc_output_hw(size, 3, step); }, [=] { plain_outputs(size, 3, step); }, 16, Limit::none);
}

struct Variant {
  std::string name;
  Row (*build)(int count);
  int element_bytes;
};

Family family(const std::string &name, const std::vector<Variant> &variants) {
  std::vector<std::string> shapes;
  for (auto &variant : variants)
    for (int count : {100, 20000, 80000000 / variant.element_bytes})
      shapes.push_back(variant.name + " " + words({count}));
  auto build = [=](const Shape &shape) {
    auto chosen = std::ranges::find(variants, shape.word(0), &Variant::name);
    return variants.at(chosen - variants.begin()).build(shape[1]);
  };
  auto random_shape = [=](Random &random) {
    const Variant &variant = variants[random.between(0, variants.size() - 1)];
    return variant.name + " " + words({random.size(50, 80000000 / variant.element_bytes)});
  };
  return {name, "variant elements", build, shapes, random_shape};
}

}  // namespace

std::vector<Family> families() {
  return {
      family("saturate", {{"i8", saturate<int8_t, satu_2_8bit>, 4}, {"i16", saturate<short, satu_2_16bit>, 4}}),
      family("widen", {{"i8", widen<int8_t, fill_int_with_int8>, 4},
                       {"u8", widen<uint8_t, fill_int_with_uint8>, 4},
                       {"i16", widen<int16_t, fill_int_with_int16>, 4}}),
      family("arithmetic", {{"add_f32", arithmetic<float, native_md_scalar, 0>, 4},
                            {"sub_f32", arithmetic<float, native_md_scalar, 1>, 4},
                            {"mul_f32", arithmetic<float, native_md_scalar, 2>, 4},
                            {"mul_add_f32", arithmetic<float, native_md_scalar, 2, true>, 4},
                            {"div_f32", arithmetic<float, native_md_scalar, 3>, 4},
                            {"add_i8", arithmetic<int8_t, native_md_scalar_int8, 0>, 1},
                            {"sub_i8", arithmetic<int8_t, native_md_scalar_int8, 1>, 1},
                            {"mul_i8", arithmetic<int8_t, native_md_scalar_int8, 2>, 1},
                            {"mul_add_i8", arithmetic<int8_t, native_md_scalar_int8, 2, true>, 1},
                            {"div_i8", arithmetic<int8_t, native_md_scalar_int8, 3>, 1}}),
      family("inner_product", {{"i32", inner<int, inner_product>, 4}, {"f32", inner<float, inner_float_product>, 4}}),
      family("compare", {{"i8", compare<int8_t, array_cmp_int8>, 1},
                         {"i32", compare<int, array_cmp_int>, 4},
                         {"f32", compare<float, array_cmp_float, 0>, 4},
                         {"f32_delta", compare_within, 4}}),
      family("pad", {{"i8", pad<int8_t, fill_pad_fmap_int8, 0>, 1},
                     {"bf16", pad<unsigned short, fill_pad_fmap_bf16, 0>, 2},
                     {"f32", pad<float, fill_pad_fmap_fp32, 0>, 4},
                     {"insert_i8", pad<int8_t, fill_pad_fmap_int8, 1>, 1},
                     {"insert_bf16", pad<unsigned short, fill_pad_fmap_bf16, 2>, 2},
                     {"insert_f32", pad<float, fill_pad_fmap_fp32, 1>, 4}}),
      family("pooling", {{"min_i8", minimum, 1}, {"forward_max", forward_max, 4}, {"forward_ave", forward_ave, 4}}),
      {"geometry",
       "function size insertion-or-stride",
       geometry,
       {"dilute 56 1", "output 56 1", "output 56 2", "output 56 3"}},
  };
}

}  // namespace bench
