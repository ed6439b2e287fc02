// cpukern_reduce and cpukern_reduce_many.
#include "harness.h"

enum { TYPES = 14, OPERATIONS = 3 };

// A float, or each part of a complex number, has `part_bytes`. Integers have no `infinity`.
static const struct {
  size_t bytes, part_bytes;
  uint64_t infinity;
} LAYOUTS[TYPES] = {
    {1, 1, 0},
    {1, 1, 0},
    {2, 2, 0},
    {4, 4, 0},
    {8, 8, 0},
    {1, 1, 0},
    {2, 2, 0},
    {4, 4, 0},
    {8, 8, 0},
    {2, 2, 0x7C00},
    {2, 2, 0x7F80},
    {4, 4, 0x7F800000},
    {8, 8, 0x7FF0000000000000},
    {8, 4, 0x7F800000},
};

// Random bits, mixed with zeros, subnormals, extremes, infinities and NaNs of both signs, so that ties are common.
static char *random_elements(int dtype, size_t count) {
  size_t size = LAYOUTS[dtype].part_bytes, bytes = count * LAYOUTS[dtype].bytes;
  uint64_t sign = 1ull << (8 * size - 1), infinity = LAYOUTS[dtype].infinity;
  uint64_t edges[] = {0, 0, 1, 2, infinity - 1, infinity, infinity + 1, sign - 1};
  char *elements = NEW(char, bytes);
  for (size_t offset = 0; offset < bytes; offset += size) {
    uint64_t choice = random_bits(), value = choice & 16 ? random_bits() : edges[choice & 7] ^ (choice & 8 ? sign : 0);
    memcpy(elements + offset, &value, size);
  }
  return elements;
}

// The same bits, except that a NaN sum may be any quiet NaN.
static void check_result(int op, int dtype, const char *got, char *want, size_t count) {
  size_t size = LAYOUTS[dtype].part_bytes, bytes = count * LAYOUTS[dtype].bytes;
  uint64_t magnitude = (1ull << (8 * size - 1)) - 1, infinity = LAYOUTS[dtype].infinity;
  uint64_t quiet_nan = infinity | infinity >> 1;
  for (size_t offset = 0; op == CPUKERN_REDUCE_SUM && infinity && offset < bytes; offset += size) {
    uint64_t got_bits = 0, want_bits = 0;
    memcpy(&got_bits, got + offset, size);
    memcpy(&want_bits, want + offset, size);
    if ((want_bits & magnitude) > infinity && (got_bits & quiet_nan) == quiet_nan)
      memcpy(want + offset, &got_bits, size);
  }
  check_same(__FILE__, __LINE__, got, want, count, LAYOUTS[dtype].bytes, false);
}

static void check_reduce(int op, int dtype, const char *input, char *output, size_t count) {
  describe("op %d, dtype %d, count %zu, input %p, output %p", op, dtype, count, input, output);
  char *want = COPY(output, count * LAYOUTS[dtype].bytes);
  ref_reduce(op, dtype, input, want, count);
  CHECK_OK(cpukern_reduce(op, dtype, input, output, count));
  check_result(op, dtype, output, want, count);
}

TEST(random_calls) {
  for (int dtype = 0; dtype < TYPES; dtype++)
    for (int op = 0; op < OPERATIONS; op++) FOR_CASES(25) {
        size_t count = one_in(2) ? random_int(0, 130) : random_size(1, 3000);
        char *input = random_elements(dtype, count), *output = random_elements(dtype, count);
        make_read_only(input);
        check_reduce(op, dtype, one_in(8) ? output : input, output, count);
      }
}

// A complex number may start in the middle of every vector, and must still be chosen as a pair.
TEST(complex_numbers_aligned_to_four_bytes) {
  FOR_CASES(30) {
    size_t count = random_size(1, 3000);
    char *input = random_elements(CPUKERN_COMPLEX64, count + 1),
         *output = random_elements(CPUKERN_COMPLEX64, count + 1);
    check_reduce(random_int(0, 2), CPUKERN_COMPLEX64, input + PICK(0, 4), output + 4, count);
  }
}

TEST(every_half_pattern) {
  enum { PATTERNS = 1 << 16 };
  for (int dtype = CPUKERN_F16; dtype <= CPUKERN_BF16; dtype++)
    for (int op = 0; op < OPERATIONS; op++) FOR_CASES(2) {
        // A neighbour makes ties in rounding and near ties in order.
        uint16_t *every = NEW(uint16_t, PATTERNS), *other = (uint16_t *)random_elements(dtype, PATTERNS);
        for (int i = 0; i < PATTERNS; i++) {
          every[i] = i;
          if (one_in(2)) other[i] = i ^ (random_bits() & 0x8000) ^ (random_bits() & 0x1FFF) >> random_int(0, 13);
        }
        check_reduce(op, dtype, (char *)every, COPY(other, PATTERNS), PATTERNS);
        check_reduce(op, dtype, (char *)other, (char *)every, PATTERNS);
      }
}

TEST(known_half_results) {
  enum { F16 = CPUKERN_F16, BF16 = CPUKERN_BF16 };
  enum { SUM = CPUKERN_REDUCE_SUM, MAX = CPUKERN_REDUCE_MAX, MIN = CPUKERN_REDUCE_MIN };
  static const uint16_t CASES[][5] = {
      {BF16, SUM, 0x3F80, 0x3B80, 0x3F80}, {BF16, SUM, 0x3F81, 0x3B80, 0x3F82}, {BF16, SUM, 0x7F7F, 0x7B00, 0x7F80},
      {BF16, SUM, 0x0001, 0x0001, 0x0002}, {BF16, SUM, 0x8000, 0x8000, 0x8000}, {F16, SUM, 0x3C00, 0x1000, 0x3C00},
      {F16, SUM, 0x3C01, 0x1000, 0x3C02},  {F16, SUM, 0x7BFF, 0x4BFF, 0x7BFF},  {F16, SUM, 0x7BFF, 0x4C00, 0x7C00},
      {F16, MAX, 0x0000, 0x8000, 0x8000},  {F16, MIN, 0x8000, 0x0000, 0x0000},  {F16, MAX, 0x7E00, 0x3C00, 0x3C00},
      {BF16, MIN, 0x3F80, 0x7F81, 0x7F81},
  };
  uint16_t a[67], b[67];
  for (size_t row = 0; row < COUNT_OF(CASES); row++)
    for (size_t count = 1; count <= COUNT_OF(a); count++) {
      describe("row %zu, count %zu", row, count);
      for (size_t i = 0; i < count; i++) a[i] = CASES[row][2], b[i] = CASES[row][3];
      CHECK_OK(cpukern_reduce(CASES[row][1], CASES[row][0], b, a, count));
      for (size_t i = 0; i < count; i++) CHECK_EQ(a[i], CASES[row][4]);
    }
}

static void check_many(int op, int dtype, const void **inputs, size_t input_count, char *output, size_t count) {
  describe("op %d, dtype %d, %zu inputs, count %zu", op, dtype, input_count, count);
  char *want = copy_buffer(inputs[0], count * LAYOUTS[dtype].bytes);
  for (size_t i = 0; dtype == CPUKERN_BOOL && i < count; i++) want[i] = want[i] != 0;
  for (size_t i = 1; i < input_count; i++) ref_reduce(op, dtype, inputs[i], want, count);
  CHECK_OK(cpukern_reduce_many(op, dtype, inputs, input_count, output, count));
  check_result(input_count == 1 ? CPUKERN_REDUCE_MAX : op, dtype, output, want, count);
}

TEST(several_inputs) {
  for (int dtype = 0; dtype < TYPES; dtype++)
    for (int op = 0; op < OPERATIONS; op++) FOR_CASES(6) {
        size_t input_count = one_in(10) ? random_int(30, 40) : random_int(1, 6), count = random_size(1, 2000);
        const void **inputs = NEW(const void *, input_count);
        char *output = random_elements(dtype, count);
        for (size_t i = 0; i < input_count; i++) inputs[i] = one_in(6) ? output : random_elements(dtype, count);
        check_many(op, dtype, inputs, input_count, output, count);
      }
}

PROPERTY(any_arguments) {
  FOR_CASES(300) {
    int op = random_int(0, OPERATIONS - 1), dtype = random_int(0, TYPES - 1);
    size_t count = random_size(1, 1000), input_count = random_size(0, 12);
    DISTORT(size_t, &count);
    if (one_in(4)) DISTORT(int, &op, &dtype);
    describe("op %d, dtype %d, %zu inputs, count %zu", op, dtype, input_count, count);
    Demand demand = {op >= 0 && op < OPERATIONS && dtype >= 0 && dtype < TYPES, count, count, 50.0 * count};
    const void *inputs[12];
    char *output = is_affordable(demand) ? random_elements(dtype, count) : NOWHERE(1);
    for (size_t i = 0; i < input_count; i++)
      inputs[i] = one_in(6) ? output : is_affordable(demand) ? random_elements(dtype, count) : NOWHERE(2);
    const void *first = input_count ? inputs[0] : output;
    CHECK_ANY_CALL(demand, check_reduce(op, dtype, first, output, count),
                   cpukern_reduce(op, dtype, first, output, count));
    demand.valid &= input_count > 0;
    CHECK_ANY_CALL(demand, check_many(op, dtype, inputs, input_count, output, count),
                   cpukern_reduce_many(op, dtype, inputs, input_count, output, count));
  }
}

// Large enough for threads, and then for stores that pass the caches.
TEST(large_buffers) {
  size_t count = (scaled_down() ? 1 : 9) * MIB / 8 + random_int(1, 100);
  char *a = random_elements(CPUKERN_I64, count), *b = random_elements(CPUKERN_I64, count), *out = NEW(char, 8 * count);
  check_many(CPUKERN_REDUCE_SUM, CPUKERN_I64, (const void *[]){a, b}, 2, out, count);
  check_many(CPUKERN_REDUCE_MAX, CPUKERN_COMPLEX64, (const void *[]){b, a, a}, 3, out + 4, count - 1);
  check_many(CPUKERN_REDUCE_MIN, CPUKERN_U64, (const void *[]){b, out, a}, 3, out, count);
  check_reduce(CPUKERN_REDUCE_SUM, CPUKERN_BF16, a, b, scaled_down() ? 4 * count : MIB);
}

TEST_ONCE(a_call_of_512_kib_starts_no_thread_and_allocates_nothing) {
  char *input = NEW(char, 512 * KIB), *output = NEW(char, 512 * KIB);
  size_t before = allocations();
  for (int call = 0; call < 50; call++)
    CHECK_OK(cpukern_reduce(CPUKERN_REDUCE_SUM, CPUKERN_U8, input, output, 512 * KIB));
  CHECK_EQ(allocations(), before);
  CHECK_EQ(threads_started(), 0);
}

TEST_ONCE(empty_buffers_may_be_null) {
  CHECK_OK(cpukern_reduce(CPUKERN_REDUCE_SUM, CPUKERN_F32, NULL, NULL, 0));
  CHECK_OK(cpukern_reduce_many(CPUKERN_REDUCE_SUM, CPUKERN_F32, (const void *[]){NULL, NULL}, 2, NULL, 0));
}

TEST_ONCE(refusals) {
  int op = CPUKERN_REDUCE_SUM, dtype = CPUKERN_I32, *a = RANDOM(int, 9), *b = RANDOM(int, 9);
  const void *both[] = {a, b};
  for (int many = 0; many <= 1; many++) {
#define CALL(output, count) \
  (many ? cpukern_reduce_many(op, dtype, both, 2, output, count) : cpukern_reduce(op, dtype, a, output, count))
    WITH_BAD(op, "op", 3) CHECK_REFUSED(CALL(b, 8), BAD_ARGUMENT);
    WITH_BAD(op, "op", -1) CHECK_REFUSED(CALL(b, 0), BAD_ARGUMENT);
    WITH_BAD(dtype, "dtype", 14) CHECK_REFUSED(CALL(b, 8), BAD_ARGUMENT);
    WITH_BAD(dtype, "dtype", INT_MIN) CHECK_REFUSED(CALL(b, 8), BAD_ARGUMENT);
    CHECK_REFUSED(CALL(NULL, 8), "output is null");
    CHECK_REFUSED(CALL(a + 1, 8), "overlaps output");
    CHECK_REFUSED(CALL(b, SIZE_MAX / 2), "count is");
  }
  CHECK_REFUSED(cpukern_reduce(op, dtype, NULL, b, 8), "input is null");
  CHECK_REFUSED(cpukern_reduce(op, dtype, b + 1, b, 8), "overlaps output");
  CHECK_REFUSED(cpukern_reduce_many(op, dtype, both, 0, b, 8), "input_count is 0");
  CHECK_REFUSED(cpukern_reduce_many(op, dtype, NULL, 2, b, 8), "inputs is null");
  CHECK_REFUSED(cpukern_reduce_many(op, dtype, (const void *[]){a, NULL}, 2, b, 8), "inputs[1] is null");
}

SAMPLE(cpukern_reduce) {
  return cpukern_reduce(CPUKERN_REDUCE_SUM, CPUKERN_F32, data->floats, data->out, data->large ? MIB : 1000);
}

SAMPLE(cpukern_reduce_many) {
  const void *inputs[] = {data->floats, data->floats + 1, data->floats + 2};
  return cpukern_reduce_many(CPUKERN_REDUCE_SUM, CPUKERN_F32, inputs, 3, data->out, data->large ? MIB - 2 : 1000);
}
