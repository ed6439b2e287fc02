// native_md_scalar, native_md_scalar_int8, inner_product and inner_float_product.
#include "harness.h"

enum { ADD, SUBTRACT, MULTIPLY, DIVIDE };

static int8_t *random_non_zero_bytes(size_t count) {
  int8_t *bytes = RANDOM(int8_t, count);
  for (size_t i = 0; i < count; i++) bytes[i] += bytes[i] == 0;
  return bytes;
}

// Bit 0 of `aliases` makes r the same as a, and bit 1 the same as b.
#define DEFINE_CHECK(name, type, function, reference, random_array)                              \
  static void name(int n, int c, int h, int w) {                                                 \
    int count = n * c * h * w, op = random_int(ADD, DIVIDE), aliases = PICK(0, 0, 1, 2, 3);      \
    bool add = one_in(2);                                                                        \
    describe(#function " %dx%dx%dx%d, op %d, add %d, aliases %d", n, c, h, w, op, add, aliases); \
    type *r = random_array(count), *want = NEW(type, count);                                     \
    type *a = aliases & 1 ? r : random_array(count), *b = aliases & 2 ? r : random_array(count); \
    for (int i = 0; i < count; i++) want[i] = reference(a[i], b[i], r[i], op, add);              \
    if (a != r) make_read_only(a);                                                               \
    if (b != r) make_read_only(b);                                                               \
    function(a, b, r, n, c, h, w, op, add);                                                      \
    CHECK_SAME(r, want, count);                                                                  \
  }

DEFINE_CHECK(check_floats, float, native_md_scalar, ref_arithmetic_f32, random_floats)
DEFINE_CHECK(check_bytes, int8_t, native_md_scalar_int8, ref_arithmetic_i8, random_non_zero_bytes)

PROPERTY(random_shapes) {
  FOR_CASES(400) {
    int n = random_size(1, 3), c = random_size(1, 4), h = random_size(1, 5), w = random_size(0, 400);
    check_floats(n, c, h, w);
    check_bytes(w, h, c, n);
  }
}

TEST(shapes_for_several_threads) {
  check_floats(1, 3, 7, 25013);
  check_bytes(3, 1, 7, 100003);
}

TEST(every_pair_of_bytes) {
  enum { PAIRS = 255 * 256 };
  int8_t *a = NEW(int8_t, PAIRS), *b = NEW(int8_t, PAIRS), *got = NEW(int8_t, PAIRS), *want = NEW(int8_t, PAIRS);
  for (int op = MULTIPLY; op <= DIVIDE; op++) {
    for (int i = 0; i < PAIRS; i++) {
      a[i] = i, b[i] = i / 256 + 1;
      want[i] = op == MULTIPLY ? a[i] * b[i] : a[i] / b[i];
    }
    native_md_scalar_int8(a, b, got, 1, 1, 1, PAIRS, op, false);
    CHECK_SAME(got, want, PAIRS);
  }
}

TEST_ONCE(floats_may_be_divided_by_zero) {
  float r[2];
  native_md_scalar((float[]){-1, 0}, (float[]){0, 0}, r, 1, 1, 1, 2, DIVIDE, false);
  CHECK_SAME_VALUES(r, ((float[]){-INFINITY, NAN}), 2);
}

PROPERTY(a_zero_divisor_anywhere_is_refused) {
  FOR_CASES(20) {
    int count = random_size(1, 3000), index = random_int(0, count - 1);
    int8_t *a = RANDOM(int8_t, count), *b = random_non_zero_bytes(count), *r = one_in(2) ? b : a;
    char message[32];
    snprintf(message, sizeof message, "b[%d] is 0", index);
    b[index] = 0;
    CHECK_REFUSED_ON_STDERR(native_md_scalar_int8(a, b, r, 1, 1, 1, count, DIVIDE, false), message);
  }
}

// In an int, this count would wrap to 0, which is an empty success.
TEST_ONCE(more_than_2_to_the_31_elements) {
  if (scaled_down()) skip("too slow");
  int8_t *zeros = sparse_buffer((size_t)1 << 32);
  CHECK_REFUSED_ON_STDERR(native_md_scalar_int8(zeros, zeros, zeros, 256, 256, 256, 256, DIVIDE, false), "b[0] is 0");
}

static void check_inner_products(int length) {
  describe("length %d", length);
  int *a = RANDOM(int, length), *b = RANDOM(int, length), *sum = NEW(int, 1);
  inner_product(a, b, length, sum);
  CHECK_EQ(*sum, ref_inner_product(a, b, length));
  float *x = random_floats(length), *y = random_floats(length), *got = NEW(float, 1);
  float want = ref_inner_float_product(x, y, length);
  inner_float_product(x, y, length, got);
  CHECK_SAME(got, &want, 1);
}

TEST(inner_products) {
  FOR_CASES(300) check_inner_products(random_size(0, 2000));
  check_inner_products(400003);
}

PROPERTY(any_arguments) {
  FOR_CASES(300) {
    int n = random_size(1, 3), c = random_size(1, 4), h = random_size(1, 5), w = random_size(1, 400), op = DIVIDE;
    DISTORT(int, &n, &c, &h, &w, &op);
    describe("%dx%dx%dx%d, op %d", n, c, h, w, op);
    double count = (double)n * c * h * w;
    Demand demand = {(n | c | h | w | op) >= 0 && op <= DIVIDE, count, count, count};
#define BARE NOWHERE(1), NOWHERE(2), NOWHERE(3), n, c, h, w, op, true
    CHECK_ANY_CALL(demand, check_floats(n, c, h, w), native_md_scalar(BARE));
    CHECK_ANY_CALL(demand, check_bytes(n, c, h, w), native_md_scalar_int8(BARE));
    CHECK_ANY_CALL(((Demand){w >= 0, 1, w, w}), check_inner_products(w),
                   one_in(2) ? inner_product(NOWHERE(1), NOWHERE(2), w, NOWHERE(3))
                             : inner_float_product(NOWHERE(1), NOWHERE(2), w, NOWHERE(3)));
  }
}

TEST_ONCE(an_inner_product_may_land_in_its_input) {
  int values[] = {4097, 3};
  inner_product(values, values, 2, values);
  CHECK_EQ(values[0], 16785418);
}

TEST_ONCE(refusals) {
  float *a = random_floats(9), *b = random_floats(9), *r = random_floats(9);
  int n = 1, c = 2, h = 2, w = 2, op = ADD;
  for (int bytes = 0; bytes <= 1; bytes++) {
#define CALL(a, b, r)                                                                                \
  (bytes ? native_md_scalar_int8((int8_t *)(a), (int8_t *)(b), (int8_t *)(r), n, c, h, w, op, false) \
         : native_md_scalar(a, b, r, n, c, h, w, op, false))
    WITH_BAD(n, "N", -1) CHECK_REFUSED_ON_STDERR(CALL(a, b, r), BAD_ARGUMENT);
    WITH_BAD(c, "C", -1) CHECK_REFUSED_ON_STDERR(CALL(a, b, r), BAD_ARGUMENT);
    WITH_BAD(h, "H", -1) CHECK_REFUSED_ON_STDERR(CALL(a, b, r), BAD_ARGUMENT);
    WITH_BAD(w, "W", INT_MIN) CHECK_REFUSED_ON_STDERR(CALL(a, b, r), BAD_ARGUMENT);
    WITH_BAD(op, "op", 4) CHECK_REFUSED_ON_STDERR(CALL(a, b, r), BAD_ARGUMENT);
    WITH_BAD(op, "op", -1) CHECK_REFUSED_ON_STDERR(CALL(a, b, r), BAD_ARGUMENT);
    CHECK_REFUSED_ON_STDERR(CALL(NULL, b, r), "a is null");
    CHECK_REFUSED_ON_STDERR(CALL(a, NULL, r), "b is null");
    CHECK_REFUSED_ON_STDERR(CALL(a, b, NULL), "r is null");
    CHECK_REFUSED_ON_STDERR(CALL(a, b, b + 1), "overlaps r");
  }
  CHECK_REFUSED_ON_STDERR(native_md_scalar(a, b, r, INT_MAX, INT_MAX, INT_MAX, 2, ADD, false), "overflows");
  CHECK_REFUSED_ON_STDERR(inner_float_product(a, b, -1, r), "len is -1");
  CHECK_REFUSED_ON_STDERR(inner_float_product(a, NULL, 1, r), "b is null");
  CHECK_REFUSED_ON_STDERR(inner_product(NULL, &n, 1, &c), "a is null");
  CHECK_REFUSED_ON_STDERR(inner_product(&n, &n, 0, NULL), "c is null");
}

#define SAMPLE_LENGTH (data->large ? (int)MIB - 1 : 100)

SAMPLE(native_md_scalar) {
  float *floats = (float *)data->floats;
  native_md_scalar(floats, floats + 1, data->out, 1, 1, 1, SAMPLE_LENGTH, MULTIPLY, true);
  return 0;
}

SAMPLE(native_md_scalar_int8) {
  int8_t *bytes = (int8_t *)data->bytes;
  native_md_scalar_int8(bytes, bytes + 1, data->out, 1, 1, 3, SAMPLE_LENGTH, MULTIPLY, false);
  return 0;
}

SAMPLE(inner_product) {
  inner_product((const int *)data->bytes, (const int *)data->bytes + 1, SAMPLE_LENGTH, data->out);
  return 0;
}

SAMPLE(inner_float_product) {
  inner_float_product(data->floats, data->floats + 1, SAMPLE_LENGTH / 16, data->out);
  return 0;
}
