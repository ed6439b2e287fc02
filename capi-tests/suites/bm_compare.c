// array_cmp_*: what they return, and what they print.
#include <unistd.h>

#include "harness.h"

static void check_printed(const char *want) {
  const char *got = end_capture();
  if (strcmp(got, want) != 0) FAIL("printed \"%s\", want \"%s\"", got, want);
}

#define CHECK_COMPARISON(call, result, line) \
  do {                                       \
    begin_capture(STDOUT_FILENO);            \
    int returned = call;                     \
    check_printed(line);                     \
    CHECK_EQ(returned, result);              \
  } while (0)

// Equal arrays, and then arrays that differ at one place and at a later one.
#define CHECK_FIRST_DIFFERENCE(function, type, count)                                                            \
  do {                                                                                                           \
    int first = one_in(4) ? count - 1 : random_int(0, count - 1), later = random_int(first, count - 1);          \
    describe(#function ", count %d, first %d, later %d", count, first, later);                                   \
    type *expected = RANDOM(type, count), *got = COPY(expected, count);                                          \
    CHECK_COMPARISON(function("x", expected, got, count), 0, "");                                                \
    got[later] = ~expected[later];                                                                               \
    got[first] = expected[first] ^ 1u << random_int(0, 8 * sizeof(type) - 1);                                    \
    char line[80];                                                                                               \
    snprintf(line, sizeof line, "100%%s error at index %d exp %d got %d\n", first, expected[first], got[first]); \
    CHECK_COMPARISON(function("100%s", expected, got, count), -1, line);                                         \
  } while (0)

static void check_integers(int count) {
  CHECK_FIRST_DIFFERENCE(array_cmp_int8, int8_t, count);
  CHECK_FIRST_DIFFERENCE(array_cmp_int, int, count);
}

TEST(integers) { FOR_CASES(150) check_integers(one_in(75) ? 1200000 : random_size(1, 3000)); }

TEST(known_float_pairs) {
  static const struct {
    float expected, got, delta;
    int result;
    const char *kind;
  } CASES[] = {
      {0.0f, -0.0f, 0, 0, NULL},
      {1, 1.0000001f, 0, -1, "error"},
      {NAN, NAN, 0, 0, NULL},
      {NAN, -NAN, 0.5f, 0, NULL},
      {1, NAN, 0, -1, "error"},
      {NAN, 1, 0, -1, "error"},
      {5, NAN, 0.5f, -2, "abs error"},
      {NAN, 5, 0.5f, -1, "abs error"},
      {INFINITY, INFINITY, 0.5f, 0, NULL},
      {INFINITY, -INFINITY, 0.5f, -1, "abs error"},
      {FLT_MAX, INFINITY, INFINITY, -1, "abs error"},
      {0.5f, 1, 0.5f, 0, NULL},
      {0.25f, 1, 0.5f, -1, "abs error"},
      {-100, -150, 0.5f, 0, NULL},
      {151, 100, 0.5f, -1, "rel error"},
      {0.75f, 1.25f, 0.5f, -1, "rel error"},
  };
  enum { COUNT = 67 };
  for (size_t row = 0; row < COUNT_OF(CASES); row++) FOR_CASES(10) {
      int count = random_int(1, COUNT), index = random_int(0, count - 1);
      describe("row %zu at %d of %d", row, index, count);
      float *expected = random_floats(count), *got = COPY(expected, count);
      expected[index] = CASES[row].expected, got[index] = CASES[row].got;
      char line[200] = "";
      if (CASES[row].kind)
        snprintf(line, sizeof line, "x %s at index %d exp %.20f got %.20f\n", CASES[row].kind, index, expected[index],
                 got[index]);
      CHECK_COMPARISON(array_cmp_float("x", expected, got, count, CASES[row].delta), CASES[row].result, line);
    }
}

TEST_ONCE(the_search_goes_on_after_two_nans) {
  CHECK_COMPARISON(array_cmp_float("x", (float[]){NAN, 1}, (float[]){NAN, 2}, 2, 0), -1,
                   "x error at index 1 exp 1.00000000000000000000 got 2.00000000000000000000\n");
}

static void check_near_the_tolerance(int count, float delta) {
  int first = 0, printed = count;
  float *expected = random_floats(count), *got = NEW(float, count);
  describe("count %d, delta %g", count, delta);
  for (int i = 0; i < count; i++) {
    float share = one_in(count / 2 + 1) ? random_int(995, 1005) / 1000.0f : 0.5f;
    got[i] = expected[i] + (one_in(2) ? share : -share) * delta * fmaxf(1, fabsf(expected[i])) / 1.002f;
  }
  while (first < count && ref_floats_match(expected[first], got[first], delta)) first++;
  begin_capture(STDOUT_FILENO);
  int result = array_cmp_float("x", expected, got, count, delta);
  const char *index = strstr(end_capture(), "error at index");
  if (index) sscanf(index, "error at index %d", &printed);
  CHECK_EQ(printed, first);
  CHECK_EQ(result, first < count ? -1 : 0);
}

TEST(floats_near_the_tolerance) {
  FOR_CASES(200) check_near_the_tolerance(one_in(100) ? 300000 : random_size(1, 1000), PICK(0, 1, 3, 100) / 1024.0f);
}

PROPERTY(any_arguments) {
  FOR_CASES(100) {
    int count = random_size(1, 1000);
    float delta = 0.01f;
    DISTORT(int, &count), DISTORT(float, &delta);
    describe("count %d, delta %g", count, delta);
    Demand demand = {count >= 0, count, count, 20.0 * count};
#define BARE "x", NOWHERE(1), NOWHERE(2), count
    CHECK_ANY_CALL(demand, check_integers(count), one_in(2) ? array_cmp_int8(BARE) : array_cmp_int(BARE));
    demand.valid &= delta >= 0;
    CHECK_ANY_CALL(demand, check_near_the_tolerance(count, delta), array_cmp_float(BARE, delta));
  }
}

TEST_ONCE(lines_keep_their_place_among_the_hosts) {
  begin_capture(STDOUT_FILENO);
  printf("before, ");
  array_cmp_int(NULL, (int[]){1}, (int[]){2}, 1);
  printf("after");
  check_printed("before, (null) error at index 0 exp 1 got 2\nafter");
}

TEST_ONCE(refusals) {
  void *array = RANDOM(int, 4);
  int result = 0;
  CHECK_EQ(array_cmp_int8("x", NULL, NULL, 0), 0);
#define CHECK_FAILS(call, message) (CHECK_REFUSED_ON_STDERR(result = call, message), CHECK_EQ(result, -1))
  CHECK_FAILS(array_cmp_int8("x", NULL, array, 4), "p_exp is null");
  CHECK_FAILS(array_cmp_int("x", array, NULL, 4), "p_got is null");
  CHECK_FAILS(array_cmp_int("x", array, array, -4), "count is -4");
  CHECK_FAILS(array_cmp_float("x", NULL, array, 4, 0), "p_exp is null");
  CHECK_FAILS(array_cmp_float("x", array, array, -4, 0), "count is -4");
  CHECK_FAILS(array_cmp_float("x", array, array, 4, -1), "delta is -1");
  CHECK_FAILS(array_cmp_float("x", array, array, 4, NAN), "delta is NaN");
}

#define SAMPLE_COUNT (data->large ? (int)MIB : 100)

SAMPLE(array_cmp_int8) { return array_cmp_int8("x", data->bytes, data->bytes, 4 * SAMPLE_COUNT); }
SAMPLE(array_cmp_int) { return array_cmp_int("x", (int *)data->bytes, (int *)data->bytes, SAMPLE_COUNT); }
SAMPLE(array_cmp_float) {
  return array_cmp_float("x", (float *)data->floats, (float *)data->floats, SAMPLE_COUNT, 0.5f);
}
