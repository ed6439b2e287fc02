// fill_pad_fmap_*, calc_dilute_hw and calc_output_hw.
#include "harness.h"

// Calls the function for elements of `size` bytes, each with its own order of pads.
static int extend(int size, const void *input, void **output, IF_VAL value, ConvAxis y, ConvAxis x) {
#define INSERTION_AND_SIZES y.insert, x.insert, y.insert_last, x.insert_last, y.size, x.size
  if (size == 4)
    return fill_pad_fmap_fp32(input, (float **)output, value.fval, y.pad_before, y.pad_after, x.pad_before, x.pad_after,
                              INSERTION_AND_SIZES);
  if (size == 2)
    return fill_pad_fmap_bf16(input, (unsigned short **)output, value.ival, x.pad_before, x.pad_after, y.pad_before,
                              y.pad_after, INSERTION_AND_SIZES);
  return fill_pad_fmap_int8(input, (int8_t **)output, value.ival, x.pad_before, x.pad_after, y.pad_before, y.pad_after,
                            INSERTION_AND_SIZES);
}

static ConvAxis random_axis(int size, int most_inserted) {
  bool inserts = one_in(2);
  return (ConvAxis){.size = size,
                    .pad_before = random_size(0, one_in(8) ? 70 : 3),
                    .pad_after = random_size(0, one_in(8) ? 70 : 3),
                    .insert = inserts ? random_size(0, most_inserted) : 0,
                    .insert_last = inserts ? random_size(0, 3) : 0};
}

static void check_extension(int size, ConvAxis y, ConvAxis x) {
  IF_VAL value = {.ival = one_in(4) ? 0 : random_bits()};
  describe("%d bytes, %dx%d, pads %d %d %d %d, insertion %d %d %d %d, value %#x", size, y.size, x.size, y.pad_before,
           y.pad_after, x.pad_before, x.pad_after, y.insert, x.insert, y.insert_last, x.insert_last, value.ival);
  size_t count = (size_t)ref_extended_size(y) * ref_extended_size(x);
  void *input = random_integers((size_t)y.size * x.size, size), *want = new_buffer(count * size);
  void *given = one_in(5) ? NULL : new_buffer(count * size), *got = given;
  make_read_only(input);
  ref_extend(input, want, size, y, x, value.ival, size == 4 ? 0 : value.ival);
  CHECK_OK(extend(size, input, &got, value, y, x));
  CHECK(given ? got == given : got != NULL);
  check_same(__FILE__, __LINE__, got, want, count, size, false);
  if (!given) free(got);
}

PROPERTY(random_planes) {
  FOR_CASES(800) {
    int width = random_size(1, one_in(10) ? 1200 : 80);
    check_extension(PICK(1, 2, 4), random_axis(random_size(1, 9), 3), random_axis(width, one_in(5) ? 40 : 8));
  }
}

static double extended(ConvAxis a) {
  return fmax(0, (a.size - 1.0) * a.insert + a.size + a.insert_last + a.pad_before + a.pad_after);
}

PROPERTY(any_arguments) {
  FOR_CASES(500) {
    ConvAxis y = random_axis(random_size(1, 9), 3), x = random_axis(random_size(1, 80), 8);
#define FIELDS(axis) &axis.size, &axis.pad_before, &axis.pad_after, &axis.insert, &axis.insert_last
    DISTORT(int, FIELDS(y), FIELDS(x));
#define SIGNS(axis) (axis.size | axis.pad_before | axis.pad_after | axis.insert | axis.insert_last)
    int size = PICK(1, 2, 4);
    double outputs = extended(y) * extended(x);
    CHECK_ANY_CALL(((Demand){(SIGNS(y) | SIGNS(x)) >= 0, outputs, outputs, outputs}), check_extension(size, y, x),
                   extend(size, NOWHERE(1), &(void *){NOWHERE(2)}, (IF_VAL){0}, y, x));

    CHECK_EQ(calc_dilute_hw(x.size, x.insert, x.insert_last, x.pad_before, x.pad_after), ref_extended_size(x));
    int slack = (int)((int64_t)x.size - y.size), stride = x.insert;
    CHECK_ANY_CALL(((Demand){stride >= 1, .outputs = 1}),
                   CHECK_EQ(calc_output_hw(x.size, y.size, stride), (int)((int64_t)slack / stride + 1)),
                   calc_output_hw(x.size, y.size, stride));
  }
}

// Threads share the output by rows, so a share may start in the padding, in inserted rows or after the last element.
TEST(planes_for_several_threads) {
  FOR_CASES(3) {
    ConvAxis y = random_axis(random_size(1, 300), 3), x = random_axis(0, 3);
    x.size = 600000 / ref_extended_size(y) / (x.insert + 1) + 1;
    check_extension(4, y, x);
  }
}

TEST_ONCE(an_empty_plane_is_all_padding) {
  int8_t *output = NEW(int8_t, 10), *allocated = NULL;
  CHECK_OK(fill_pad_fmap_int8(NULL, &output, 7, 1, 1, 1, 1, 0, 0, 0, 0, 0, 3));
  CHECK_SAME(output, (int8_t *)filled_buffer(7, 10), 10);
  CHECK_OK(fill_pad_fmap_int8(NULL, &allocated, 7, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0));
  CHECK(allocated != NULL);
  free(allocated);
}

TEST_ONCE(a_failed_allocation_is_a_status) {
  float *output = NULL;
  fail_allocations_after(0);
  int status = fill_pad_fmap_fp32((float[]){1}, &output, 0, 1, 1, 1, 1, 0, 0, 0, 0, 1, 1);
  fail_allocations_after(SIZE_MAX);
  CHECK_EQ(status, BM_ERR_NOMEM);
  CHECK(output == NULL);
}

TEST_ONCE(refusals) {
  ConvAxis y = {.size = 2}, x = {.size = 2};
  void *input = RANDOM(int, 4), *output = NEW(int, 4), *unallocated = NULL;
  IF_VAL zero = {0};
  int *arguments[] = {&y.size, &y.pad_before, &y.pad_after, &y.insert, &y.insert_last,
                      &x.size, &x.pad_before, &x.pad_after, &x.insert, &x.insert_last};
  const char *names[] = {"h_before", "pad_t", "pad_b", "ins_h", "ins_h_last",
                         "w_before", "pad_l", "pad_r", "ins_w", "ins_w_last"};
  for (int size = 1; size <= 4; size *= 2) {
    for (size_t i = 0; i < COUNT_OF(names); i++)
      WITH_BAD(*arguments[i], names[i], -1) CHECK_REFUSED(extend(size, input, &output, zero, y, x), BAD_ARGUMENT);
    CHECK_REFUSED(extend(size, NULL, &unallocated, zero, y, x), "before is null");
    CHECK_REFUSED(extend(size, input, NULL, zero, y, x), "pafter is null");
    CHECK_REFUSED(extend(size, input, &input, zero, y, x), "overlaps before");
    ConvAxis huge = {.size = INT_MAX, .insert = INT_MAX};
    CHECK_REFUSED(extend(size, input, &unallocated, zero, huge, huge), "overflows");
  }
  CHECK(unallocated == NULL);
}

TEST_ONCE(sizes) {
  FOR_CASES(500) {
    ConvAxis axis = random_axis(random_size(0, 10000), 100);
    int kernel = random_size(1, 20), stride = random_size(1, 9);
    CHECK_EQ(calc_dilute_hw(axis.size, axis.insert, axis.insert_last, axis.pad_before, axis.pad_after),
             ref_extended_size(axis));
    CHECK_EQ(calc_output_hw(axis.size, kernel, stride), (axis.size - kernel) / stride + 1);
  }
  int outputs = 1;
  CHECK_REFUSED_ON_STDERR(outputs = calc_output_hw(9, 3, 0), "stride is 0");
  CHECK_EQ(outputs, 0);
  CHECK_REFUSED_ON_STDERR(outputs = calc_output_hw(INT_MIN, 0, -1), "stride is -1");
  CHECK_EQ(outputs, 0);
}

static int extend_sample(int size, const SampleData *data) {
  ConvAxis y = {.size = data->large ? 900 / size : 5, .pad_before = 1, .insert = 1};
  ConvAxis x = {.size = data->large ? 1000 : 9, .pad_after = 2, .insert = 1};
  return extend(size, data->bytes, &(void *){data->out}, (IF_VAL){.ival = 3}, y, x);
}

SAMPLE(fill_pad_fmap_int8) { return extend_sample(1, data); }
SAMPLE(fill_pad_fmap_bf16) { return extend_sample(2, data); }
SAMPLE(fill_pad_fmap_fp32) { return extend_sample(4, data); }

SAMPLE(calc_dilute_and_output_hw) {
  *(int *)data->out = calc_output_hw(calc_dilute_hw(data->large ? 100000 : 10, 1, 0, 2, 2), 3, 2);
  return 0;
}

SAMPLE(calc_dilute_hw) {
  *(int *)data->out = calc_dilute_hw(56, 1, 0, 1, 1);
  return 0;
}

SAMPLE(calc_output_hw) {
  *(int *)data->out = calc_output_hw(56, 3, 2);
  return 0;
}
