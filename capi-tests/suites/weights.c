// cpukern_quantize_weights, cpukern_pass_weights and cpukern_is_per_tensor.
#include "dtypes.h"

static size_t count_of(const cpukern_weights *w) { return w->rows * w->columns; }
static size_t channels_of(const cpukern_weights *w) { return w->transpose ? w->columns : w->rows; }

// With fresh buffers for results of type `to`.
static cpukern_weights weights_of(const void *data, int dtype, size_t rows, size_t columns, bool transpose, int to) {
  size_t copies = PICK(4, 6, 12);
  return (cpukern_weights){.struct_size = sizeof(cpukern_weights),
                           .data = data,
                           .rows = rows,
                           .columns = columns,
                           .dtype = dtype,
                           .transpose = transpose,
                           .output = new_buffer(rows * columns * dtype_size(to)),
                           .weight_max = NEW(float, copies),
                           .weight_max_count = copies,
                           .scale_max = NEW(float, transpose ? columns : rows)};
}

static void check_weight_max(const cpukern_weights *w, float want) {
  for (size_t i = 0; i < w->weight_max_count; i++) CHECK_SAME(w->weight_max + i, &want, 1);
}

// The weights in the order of the output, and as f32 if they are floats.
static void *arranged(const cpukern_weights *w) {
  bool half = w->dtype == CPUKERN_F16 || w->dtype == CPUKERN_BF16;
  size_t size = half ? 4 : dtype_size(w->dtype), bytes = count_of(w) * size;
  void *values = half ? new_buffer(bytes) : copy_buffer(w->data, bytes);
  if (half) ref_cast(w->dtype, w->data, CPUKERN_F32, values, count_of(w));
  if (!w->transpose) return values;
  void *transposed = new_buffer(bytes);
  ref_transpose(size, values, transposed, w->rows, w->columns);
  return transposed;
}

// Channels differ in size. Some are zero, some so small that R / m overflows, and some are the largest there can be.
static void *random_weights(int dtype, size_t rows, size_t columns, bool transpose) {
  size_t channels = transpose ? columns : rows;
  float *values = random_floats(rows * columns), *sizes = NEW(float, channels);
  int least = dtype == CPUKERN_F16 ? -24 : -135, most = dtype == CPUKERN_F16 ? 11 : 123;
  bool all_small = one_in(10), extremes = one_in(3);
  for (size_t i = 0; i < channels; i++) {
    int exponent = extremes ? PICK(-200, least, least + 12, 0, most) : random_int(-4, 4);
    sizes[i] = ldexpf(1, all_small && rows * columns < 100000 ? least : exponent);
  }
  for (size_t i = 0; i < rows * columns; i++) values[i] *= sizes[transpose ? i % columns : i / columns];
  if (dtype == CPUKERN_F32) return values;
  uint16_t *halves = NEW(uint16_t, rows * columns);
  ref_cast(CPUKERN_F32, values, dtype, halves, rows * columns);
  return halves;
}

static void check_quantize(size_t rows, size_t columns, bool transpose, bool per_channel) {
  int dtype = PICK(CPUKERN_F32, CPUKERN_F16, CPUKERN_BF16), to = PICK(CPUKERN_I8, CPUKERN_I16), in_place = one_in(4);
  describe("type %d to %d, %zu by %zu, transpose %d, per channel %d, in place %d", dtype, to, rows, columns, transpose,
           per_channel, in_place);
  size_t mark = buffer_mark();
  void *data = random_weights(dtype, rows, columns, transpose);
  cpukern_weights w = weights_of(data, dtype, rows, columns, transpose, to);
  size_t channels = per_channel ? channels_of(&w) : 1, bytes = count_of(&w) * dtype_size(to);
  char *want = NEW(char, bytes);
  float *maxima = NEW(float, channels);
  ref_quantize(arranged(&w), channels, channels ? count_of(&w) / channels : 0, dtype_size(to), want, maxima);

  in_place ? (void)(w.output = data) : make_read_only(data);
  if (!per_channel) w.scale_max = NULL;
  CHECK_OK(cpukern_quantize_weights(&w, to, per_channel));
  check_weight_max(&w, per_channel ? 1 : maxima[0]);
  if (per_channel) CHECK_SAME(w.scale_max, maxima, channels);
  CHECK_SAME((char *)w.output, want, bytes);
  release_buffers(mark);
}

static void check_example(size_t count, const float *input, float m, const int8_t *bytes, const int16_t *words) {
  cpukern_weights w = weights_of(input, CPUKERN_F32, 1, count, false, CPUKERN_I16);
  CHECK_OK(cpukern_quantize_weights(&w, CPUKERN_I8, false));
  CHECK_SAME((int8_t *)w.output, bytes, count);
  CHECK_OK(cpukern_quantize_weights(&w, CPUKERN_I16, false));
  CHECK_SAME((int16_t *)w.output, words, count);
  check_weight_max(&w, m);
}

TEST(examples) {
  check_example(6, (float[]){127, .5, 1.5, 2.5, 126.5, -2.5}, 127, (int8_t[]){127, 0, 2, 2, 126, -2},
                (int16_t[]){32767, 129, 387, 645, 32638, -645});
  check_example(2, (float[]){30, 15}, 30, (int8_t[]){127, 63}, (int16_t[]){32767, 16383});
  check_example(5, (float[]){1, -1, .5, .25, .1}, 1, (int8_t[]){127, -127, 64, 32, 13},
                (int16_t[]){32767, -32767, 16384, 8192, 3277});
  check_example(2, (float[]){0, -0.0}, 0, (int8_t[]){0, 0}, (int16_t[]){0, 0});
  check_example(3, (float[]){-0x1p-147, 0x1p-149, 0}, 0x1p-147, (int8_t[]){-127, 32, 0}, (int16_t[]){-32767, 8192, 0});

  float matrix[] = {1, -2, 0, 3, .5, 0, -4, 1, 0};
  cpukern_weights w = weights_of(matrix, CPUKERN_F32, 3, 3, true, CPUKERN_I8);
  CHECK_OK(cpukern_quantize_weights(&w, CPUKERN_I8, true));
  CHECK_SAME((int8_t *)w.output, ((int8_t[]){32, 95, -127, -127, 32, 64, 0, 0, 0}), 9);
  CHECK_SAME(w.scale_max, ((float[]){4, 2, 0}), 3);
  check_weight_max(&w, 1);
}

static size_t random_side(void) { return one_in(30) ? 0 : one_in(5) ? 64 * random_int(1, 5) : random_size(1, 400); }

PROPERTY(quantize_random_shapes) { FOR_CASES(400) check_quantize(random_side(), random_side(), one_in(2), one_in(2)); }

PROPERTY(quantize_skinny_shapes) {
  FOR_CASES(60) {
    size_t few = random_size(1, 70), many = random_int(10000, 30000) / few;
    one_in(2) ? check_quantize(few, many, one_in(2), !one_in(4)) : check_quantize(many, few, one_in(2), !one_in(4));
  }
}

TEST(quantize_on_threads) {
  FOR_CASES(6) {
    size_t rows = random_size(2, 300000);
    check_quantize(rows, 1100000 / rows, one_in(2), one_in(2));
  }
}

TEST(quantize_more_channels_than_a_group) {
  check_quantize(140001, 3, false, true);
  check_quantize(3, 140001, true, true);
}

TEST_ONCE(quantize_past_the_caches) {
  if (scaled_down()) skip("too large for an emulator");
  check_quantize(2500, 2301, true, true);
  check_quantize(2048, 4100, false, false);
}

TEST_ONCE(scratch_is_bounded) {
  cpukern_weights w = weights_of(sparse_buffer(16 * MIB), CPUKERN_F32, 2 * MIB, 2, false, CPUKERN_I16);
  WITH_BOUNDED_SCRATCH {
    CHECK_OK(cpukern_quantize_weights(&w, CPUKERN_I16, true));
    w.rows = 2, w.columns = 2 * MIB, w.transpose = true;
    CHECK_OK(cpukern_quantize_weights(&w, CPUKERN_I16, true));
    w.transpose = false, w.output = (void *)w.data;
    CHECK_OK(cpukern_quantize_weights(&w, CPUKERN_I16, true));
  }
}

PROPERTY(weights_must_be_finite) {
  FOR_CASES(100) {
    int dtype = PICK(CPUKERN_F32, CPUKERN_F16, CPUKERN_BF16), transpose = one_in(2);
    size_t rows = random_size(1, 100), columns = random_size(1, 100);
    if (one_in(20)) rows = transpose ? 2 : 140001, columns = transpose ? 140001 : 2;
    size_t bad = random_int(0, rows * columns - 1);
    describe("type %d, %zu by %zu, transpose %d, index %zu", dtype, rows, columns, transpose, bad);
    char *data = random_weights(dtype, rows, columns, transpose), message[64];
    int kind = random_int(0, 2);
    ref_cast(CPUKERN_F64, (double[]){NAN, INFINITY, -INFINITY} + kind, dtype, data + bad * dtype_size(dtype), 1);
    snprintf(message, sizeof message, "data[%zu] is %s", bad, (char *[]){"NaN", "inf", "-inf"}[kind]);
    cpukern_weights w = weights_of(data, dtype, rows, columns, transpose, CPUKERN_F32);
    CHECK_REFUSED(cpukern_pass_weights(&w, NULL, 0), message);
    if (one_in(2)) w.output = data;
    CHECK_REFUSED(cpukern_quantize_weights(&w, PICK(CPUKERN_I8, CPUKERN_I16), !one_in(3)), message);
  }
}

static void check_pass_integers(size_t rows, size_t columns) {
  int dtype = PICK(CPUKERN_I8, CPUKERN_I16);
  size_t bytes = rows * columns * dtype_size(dtype);
  cpukern_weights w =
      weights_of(random_integers(rows * columns, dtype_size(dtype)), dtype, rows, columns, one_in(2), dtype);
  size_t scale_count = channels_of(&w) > 1 && one_in(2) ? channels_of(&w) : 1;
  describe("type %d, %zu by %zu, transpose %d, %zu scales", dtype, rows, columns, w.transpose, scale_count);
  char *want = arranged(&w);
  float *scales = random_floats(scale_count);
  if (one_in(3)) w.output = (void *)w.data;
  if (scale_count == 1) w.scale_max = NULL;
  CHECK_OK(cpukern_pass_weights(&w, scales, scale_count));
  CHECK_SAME((char *)w.output, want, bytes);
  check_weight_max(&w, scale_count == 1 ? scales[0] : 1);
  if (scale_count > 1) CHECK_SAME(w.scale_max, scales, scale_count);
}

PROPERTY(pass_integers) { FOR_CASES(100) check_pass_integers(random_side(), random_side()); }

static void check_pass_floats(size_t rows, size_t columns) {
  int dtype = PICK(CPUKERN_F32, CPUKERN_F16, CPUKERN_BF16);
  cpukern_weights w =
      weights_of(random_weights(dtype, rows, columns, false), dtype, rows, columns, one_in(2), CPUKERN_F32);
  describe("type %d, %zu by %zu, transpose %d", dtype, rows, columns, w.transpose);
  float *want = arranged(&w), largest = 0;
  for (size_t i = 0; i < count_of(&w); i++) largest = fmaxf(largest, fabsf(want[i]));
  if (dtype == CPUKERN_F32 && one_in(2)) w.output = (void *)w.data;
  w.scale_max = NULL;
  CHECK_OK(cpukern_pass_weights(&w, NULL, random_int(0, 3)));
  CHECK_SAME((float *)w.output, want, count_of(&w));
  check_weight_max(&w, largest);
}

PROPERTY(pass_floats) { FOR_CASES(100) check_pass_floats(random_side(), random_side()); }

static bool is_per_tensor(const float *maxima, size_t count) {
  bool result;
  CHECK_OK(cpukern_is_per_tensor(maxima, count, &result));
  return result;
}

static void check_per_tensor(size_t count) {
  float *maxima = filled_buffer(0x3F, count * sizeof(float));
  CHECK(is_per_tensor(maxima, count));
  maxima[random_int(0, (int)count - 1)] = 1;
  CHECK_EQ(is_per_tensor(maxima, count), count == 1);
}

PROPERTY(any_arguments) {
  FOR_CASES(150) {
    cpukern_weights w = {sizeof w,    NOWHERE(1), random_size(1, 100), random_size(1, 100),
                         CPUKERN_F32, one_in(2),  NOWHERE(2),          NEW(float, 4),
                         4,           NOWHERE(3)};
    int dtype = PICK(CPUKERN_F32, CPUKERN_F16, CPUKERN_BF16, CPUKERN_I8, CPUKERN_I16), to = CPUKERN_I8;
    DISTORT(size_t, &w.rows, &w.columns);
    if (one_in(4)) DISTORT(int, &dtype, &to);
    describe("type %d to %d, %zu by %zu, transpose %d", w.dtype = dtype, to, w.rows, w.columns, w.transpose);
    double count = (double)w.rows * w.columns;
    bool real = dtype >= CPUKERN_F16 && dtype <= CPUKERN_F32, integer = dtype == CPUKERN_I8 || dtype == CPUKERN_I16;
    Demand demand = {real || integer, count, count, 20 * count};
    CHECK_ANY_CALL(demand, (real ? check_pass_floats : check_pass_integers)(w.rows, w.columns),
                   cpukern_pass_weights(&w, &(float){1}, 1));
    demand.valid = real && (to == CPUKERN_I8 || to == CPUKERN_I16);
    CHECK_ANY_CALL(demand, check_quantize(w.rows, w.columns, w.transpose, one_in(2)),
                   cpukern_quantize_weights(&w, to, false));
    CHECK_ANY_CALL(((Demand){w.rows >= 1, 1, w.rows, w.rows}), check_per_tensor(w.rows),
                   cpukern_is_per_tensor(NOWHERE(1), w.rows, NOWHERE(2)));
  }
}

TEST_ONCE(per_tensor_test) {
  CHECK(is_per_tensor((float[]){3}, 1));
  CHECK(is_per_tensor((float[]){0, 1e-6f, -1e-6f}, 3));
  CHECK(is_per_tensor((float[]){1, NAN}, 2));
  CHECK(!is_per_tensor((float[]){0, 0, nextafterf(1e-6f, 1)}, 3));
  CHECK(!is_per_tensor((float[]){0, -INFINITY}, 2));
  bool *result = NEW(bool, 1);
  CHECK_REFUSED(cpukern_is_per_tensor((float[]){1}, 0, result), "count is 0");
  CHECK_REFUSED(cpukern_is_per_tensor(NULL, 1, result), "maxima is null");
  CHECK_REFUSED(cpukern_is_per_tensor((float[]){1}, 1, NULL), "result is null");
}

// A copy of `good` with one field changed.
#define WITH(field, value) (bad = good, bad.field = (value), &bad)

TEST_ONCE(quantize_refusals) {
  float *data = random_floats(24);
  char *spare = (char *)random_floats(25);
  cpukern_weights bad, good = weights_of(data, CPUKERN_F32, 4, 6, true, CPUKERN_I8);
#define REFUSED(field, value, text) CHECK_REFUSED(cpukern_quantize_weights(WITH(field, value), CPUKERN_I8, true), text)
  REFUSED(struct_size, 0, "struct_size is 0");
  REFUSED(dtype, 99, "dtype is 99");
  REFUSED(rows, SIZE_MAX / 4, "overflows");
  REFUSED(data, NULL, "data is null");
  REFUSED(data, spare + 1, "aligned to 4");
  REFUSED(output, NULL, "output is null");
  REFUSED(output, data + 1, "overlaps data");
  REFUSED(weight_max, NULL, "weight_max is null");
  REFUSED(weight_max, data, "overlaps data");
  REFUSED(weight_max_count, 0, "weight_max_count is 0");
  REFUSED(scale_max, NULL, "scale_max is null");
  REFUSED(scale_max, good.output, "overlaps output");
  REFUSED(scale_max, good.weight_max, "overlaps weight_max");
  CHECK_REFUSED(cpukern_quantize_weights(NULL, CPUKERN_I8, true), "weights is null");
  CHECK_REFUSED(cpukern_quantize_weights(&good, -1, true), "to is -1");
  CHECK_REFUSED_WITH(CPUKERN_ERR_UNSUPPORTED, cpukern_quantize_weights(&good, CPUKERN_U8, true), "to is u8");
  CHECK_REFUSED_WITH(CPUKERN_ERR_UNSUPPORTED, cpukern_quantize_weights(WITH(dtype, CPUKERN_I8), CPUKERN_I8, 0),
                     "dtype is i8");
}

TEST_ONCE(pass_refusals) {
  float *scales = random_floats(7);
  cpukern_weights bad, good = weights_of(RANDOM(int16_t, 24), CPUKERN_I16, 4, 6, true, CPUKERN_I16);
  CHECK_REFUSED(cpukern_pass_weights(&good, scales, 0), "scale_count is 0");
  CHECK_REFUSED(cpukern_pass_weights(&good, scales, 4), "scale_count is 4");
  CHECK_REFUSED(cpukern_pass_weights(WITH(output, (void *)good.data), scales, 7), "scale_count is 7");
  CHECK_REFUSED(cpukern_pass_weights(&good, NULL, 1), "scales is null");
  CHECK_REFUSED(cpukern_pass_weights(&good, good.output, 6), "overlaps scales");
  CHECK_REFUSED(cpukern_pass_weights(WITH(scale_max, scales + 1), scales, 6), "overlaps scales");
  CHECK_REFUSED(cpukern_pass_weights(WITH(scale_max, NULL), scales, 6), "scale_max is null");
  CHECK_REFUSED_WITH(CPUKERN_ERR_UNSUPPORTED, cpukern_pass_weights(WITH(dtype, CPUKERN_U16), scales, 1),
                     "dtype is u16");
  good.dtype = CPUKERN_F16;
  CHECK_REFUSED(cpukern_pass_weights(WITH(output, (void *)good.data), NULL, 0), "f32 is wider than f16");
}

// The maxima go at the start of the sample's output, and the weights after them.
static cpukern_weights sample_weights(const SampleData *data, const void *values, int dtype) {
  float *out = data->out;
  return (cpukern_weights){
      sizeof(cpukern_weights), values, data->large ? 2000 : 5, 500, dtype, true, out + 504, out, 4, out + 4};
}

SAMPLE(cpukern_quantize_weights) {
  cpukern_weights w = sample_weights(data, data->floats, CPUKERN_F32);
  return cpukern_quantize_weights(&w, CPUKERN_I16, true);
}

SAMPLE(cpukern_pass_weights) {
  cpukern_weights w = sample_weights(data, data->bytes, CPUKERN_I16);
  return cpukern_pass_weights(&w, data->floats, 500);
}

SAMPLE(cpukern_is_per_tensor) { return cpukern_is_per_tensor(data->floats, 100, data->out); }
