// cpukern_cast.
#include "dtypes.h"

// Checks one cast against the reference, and again in place where that is allowed.
static void check_cast(int from, const void *input, int to, size_t count) {
  describe("from %d to %d, count %zu", from, to, count);
  size_t mark = buffer_mark(), bytes = count * dtype_size(to);
  char *got = NEW(char, bytes), *want = from == to ? copy_buffer(input, bytes) : NEW(char, bytes);
  if (from != to) ref_cast(from, input, to, want, count);
  CHECK_OK(cpukern_cast(from, input, to, got, count));
  CHECK_SAME(got, want, bytes);
  if (dtype_size(to) <= dtype_size(from)) {
    got = copy_buffer(input, count * dtype_size(from));
    CHECK_OK(cpukern_cast(from, got, to, got, count));
    CHECK_SAME(got, want, bytes);
    CHECK_SAME(got + bytes, (char *)input + bytes, count * dtype_size(from) - bytes);
  }
  release_buffers(mark);
}

static void check_every_target(int from, const void *input, size_t count) {
  for (int to = CPUKERN_I8; to <= CPUKERN_F64; to++) check_cast(from, input, to, count);
}

static uint16_t *every_pattern(void) {
  uint16_t *patterns = NEW(uint16_t, 65536);
  for (int i = 0; i < 65536; i++) patterns[i] = i;
  return patterns;
}

TEST(every_f16_and_bf16) {
  check_every_target(CPUKERN_F16, every_pattern(), 65536);
  check_every_target(CPUKERN_BF16, every_pattern(), 65536);
}

TEST(halves_survive_a_round_trip) {
  for (int half = CPUKERN_F16; half <= CPUKERN_BF16; half++) {
    uint16_t *patterns = every_pattern(), *back = NEW(uint16_t, 65536);
    float *wide = NEW(float, 65536);
    CHECK_OK(cpukern_cast(half, patterns, CPUKERN_F32, wide, 65536));
    CHECK_OK(cpukern_cast(CPUKERN_F32, wide, half, back, 65536));
    for (int i = 0; i < 65536; i++)
      if (!isnan(wide[i])) CHECK_EQ(back[i], i);
  }
}

// Each value of the half type, the tie above it, and that tie's neighbours in f32 and in f64.
TEST(every_rounding_boundary) {
  for (int half = CPUKERN_F16; half <= CPUKERN_BF16; half++) {
    double *values = NEW(double, 65536), *doubles = NEW(double, 4 * 65536);
    float *floats = NEW(float, 4 * 65536);
    ref_cast(half, every_pattern(), CPUKERN_F64, values, 65536);
    size_t count = 0;
    for (int i = 0; i < 65535; i++) {
      if (!isfinite(values[i])) continue;
      double gap = isinf(values[i + 1]) ? values[i] - values[i - 1] : values[i + 1] - values[i];
      double tie = values[i] + gap / 2;
      memcpy(floats + count, (float[]){values[i], nextafterf(tie, -INFINITY), tie, nextafterf(tie, INFINITY)}, 16);
      memcpy(doubles + count, (double[]){values[i], nextafter(tie, -INFINITY), tie, nextafter(tie, INFINITY)}, 32);
      count += 4;
    }
    check_cast(CPUKERN_F32, floats, half, count);
    check_cast(CPUKERN_F64, doubles, half, count);
  }
}

TEST(f64_is_rounded_once) {
  double above_ties[] = {1 + 0x1p-11 + 0x1p-50, 0x1p-25 + 0x1p-70, 1 + 0x1p-8 + 0x1p-50, 0x1p-134 + 0x1p-180};
  uint16_t got[4];
  CHECK_OK(cpukern_cast(CPUKERN_F64, above_ties, CPUKERN_F16, got, 2));
  CHECK_OK(cpukern_cast(CPUKERN_F64, above_ties + 2, CPUKERN_BF16, got + 2, 2));
  CHECK_SAME(got, ((uint16_t[]){0x3C01, 1, 0x3F81, 1}), 4);
}

// Every power of two of either sign, that less one, and the neighbours of both.
TEST(integer_limits) {
  double *doubles = NEW(double, 66 * 12);
  float *floats = NEW(float, 66 * 12);
  for (int i = 0; i < 66 * 12; i++) {
    double value = (ldexp(1, i / 12) - i / 6 % 2) * (i / 3 % 2 ? -1 : 1),
           toward = (double[]){0, value, 2 * value}[i % 3];
    doubles[i] = nextafter(value, toward);
    floats[i] = nextafterf(value, toward);
  }
  check_every_target(CPUKERN_F32, floats, 66 * 12);
  check_every_target(CPUKERN_F64, doubles, 66 * 12);
}

// Random bits, among them infinities, NaNs with only a low payload, and ordinary numbers.
static char *random_reals(int dtype, size_t count) {
  size_t size = dtype_size(dtype);
  char *reals = random_integers(count, size);
  for (size_t i = 0; i < count; i += random_int(1, 4)) {
    double value = one_in(8) ? INFINITY : ldexp((double)(int64_t)random_bits(), random_int(-90, 2));
    ref_cast(CPUKERN_F64, &value, dtype, reals + i * size, 1);
    reals[i * size] |= one_in(2);
  }
  make_read_only(reals);
  return reals;
}

PROPERTY(random_lengths) {
  FOR_CASES(120) {
    int from = random_int(CPUKERN_F16, CPUKERN_F64), count = one_in(2) ? random_int(0, 130) : random_size(1, 4000);
    check_every_target(from, random_reals(from, count), count);
  }
}

PROPERTY(any_arguments) {
  FOR_CASES(200) {
    int from = random_int(0, CPUKERN_COMPLEX64), to = one_in(4) ? from : random_int(0, CPUKERN_COMPLEX64);
    size_t count = random_size(1, 300);
    DISTORT(size_t, &count);
    if (one_in(4)) DISTORT(int, &from, &to);
    describe("from %d to %d, count %zu", from, to, count);
    // This pair depends on the values too, and has its own test.
    if (from == CPUKERN_I64 && to == CPUKERN_I32) continue;
    bool real = from >= CPUKERN_F16 && from <= CPUKERN_F64;
    bool valid = from == to ? is_dtype(from) : real && to >= CPUKERN_I8 && to <= CPUKERN_F64;
    CHECK_ANY_CALL(((Demand){valid, count, count, 20.0 * count}),
                   check_cast(from, random_integers(count, dtype_size(from)), to, count),
                   cpukern_cast(from, NOWHERE(1), to, NOWHERE(2), count));
  }
}

TEST(past_the_caches) {
  size_t count = scaled_down() ? 400003 : 4300003;
  check_cast(CPUKERN_F32, RANDOM(uint32_t, count), CPUKERN_BF16, count);
}

TEST(same_type_copies) {
  for (int dtype = 0; dtype <= CPUKERN_COMPLEX64; dtype++)
    check_cast(dtype, RANDOM(char, 77 * dtype_size(dtype)), dtype, 77);
}

PROPERTY(i64_to_i32) {
  FOR_CASES(100) {
    int count = random_size(1, 3000), bad = random_int(0, count - 1);
    describe("count %d, bad %d", count, bad);
    int32_t *want = RANDOM(int32_t, count), *got = NEW(int32_t, count);
    int64_t *wide = NEW(int64_t, count);
    for (int i = 0; i < count; i++) wide[i] = want[i];
    CHECK_OK(cpukern_cast(CPUKERN_I64, wide, CPUKERN_I32, got, count));
    CHECK_SAME(got, want, count);

    wide[bad] = (int64_t[]){INT32_MAX + 1ll, INT32_MIN - 1ll, INT64_MAX, INT64_MIN, 1ll << 32}[random_int(0, 4)];
    char message[64];
    snprintf(message, sizeof message, "input[%d] is %lld", bad, (long long)wide[bad]);
    CHECK_REFUSED(cpukern_cast(CPUKERN_I64, wide, CPUKERN_I32, one_in(2) ? got : (void *)wide, count), message);
    wide[bad] = want[bad];
    CHECK_OK(cpukern_cast(CPUKERN_I64, wide, CPUKERN_I32, wide, count));
    CHECK_SAME((int32_t *)wide, want, count);
  }
}

TEST_ONCE(refusals) {
  char *in = (char *)RANDOM(double, 16), *out = (char *)NEW(double, 16);
  CHECK_OK(cpukern_cast(CPUKERN_F16, NULL, CPUKERN_F32, NULL, 0));
  CHECK_REFUSED(cpukern_cast(14, in, CPUKERN_F32, out, 4), "from is 14");
  CHECK_REFUSED(cpukern_cast(CPUKERN_F32, in, -1, out, 4), "to is -1");
  CHECK_REFUSED(cpukern_cast(CPUKERN_F32, NULL, CPUKERN_F16, out, 4), "input is null");
  CHECK_REFUSED(cpukern_cast(CPUKERN_F32, in, CPUKERN_F16, NULL, 4), "output is null");
  CHECK_REFUSED(cpukern_cast(CPUKERN_F32, in + 2, CPUKERN_F16, out, 4), "aligned to 4");
  CHECK_REFUSED(cpukern_cast(CPUKERN_F32, in, CPUKERN_F16, out + 1, 4), "aligned to 2");
  CHECK_REFUSED(cpukern_cast(CPUKERN_F32, in, CPUKERN_F16, in + 14, 4), "overlaps input");
  CHECK_REFUSED(cpukern_cast(CPUKERN_F16, in, CPUKERN_F32, in, 4), "f32 is wider than f16");
  CHECK_REFUSED(cpukern_cast(CPUKERN_F32, in, CPUKERN_F16, out, SIZE_MAX / 2), "overflows");
  CHECK_REFUSED_WITH(CPUKERN_ERR_UNSUPPORTED, cpukern_cast(CPUKERN_I8, in, CPUKERN_F32, out, 4), "from i8 to f32");
  CHECK_REFUSED_WITH(CPUKERN_ERR_UNSUPPORTED, cpukern_cast(CPUKERN_F32, in, CPUKERN_BOOL, out, 4), "to bool");
  CHECK_REFUSED_WITH(CPUKERN_ERR_UNSUPPORTED, cpukern_cast(CPUKERN_F64, in, CPUKERN_COMPLEX64, out, 4), "complex64");
}

SAMPLE(cpukern_cast) {
  return cpukern_cast(CPUKERN_F32, data->floats, CPUKERN_F16, data->out, data->large ? 1000000 : 100);
}
