// native_pooling_max_int8, native_pooling_min_int8 and native_pooling_max_fp32.
#include "window_shapes.h"

static int extreme_int8(ConvShape s, const int8_t *input, int8_t *output, int sign, bool smallest) {
  return (smallest ? native_pooling_min_int8 : native_pooling_max_int8)(input, output, WINDOW_SIZES(s), WINDOW_STEPS(s),
                                                                        sign);
}

static int max_fp32(ConvShape s, const float *input, float *output) {
  return native_pooling_max_fp32(input, output, WINDOW_SIZES(s), WINDOW_STEPS(s));
}

static void check_int8(ConvShape s) {
  ConvSizes n = conv_sizes(&s);
  int sign = random_flag(), smallest = one_in(2);
  int8_t *input = RANDOM(int8_t, n.input), *got = NEW(int8_t, n.output), *want = NEW(int8_t, n.output);
  make_read_only(input);
  CHECK_OK(extreme_int8(s, input, got, sign, smallest));
  ref_extreme_int8(&s, input, want, sign, smallest);
  CHECK_SAME(got, want, n.output);
}

PROPERTY(random_int8) { FOR_CASES(500) check_int8(random_window((WindowFeatures){0})); }

static void check_floats(ConvShape s) {
  ConvSizes n = conv_sizes(&s);
  float *input = random_special_floats(n.input), *got = NEW(float, n.output), *want = NEW(float, n.output);
  make_read_only(input);
  CHECK_OK(max_fp32(s, input, got));
  ref_max_fp32(&s, input, want);
  CHECK_SAME_VALUES(got, want, n.output);
}

PROPERTY(random_floats) {
  FOR_CASES(500) check_floats(random_window((WindowFeatures){.insertion = one_in(2), .overhang = true}));
}

PROPERTY(any_arguments) {
  FOR_CASES(500) {
    ConvShape s = random_wild_window((WindowFeatures){.insertion = one_in(2)});
    Demand of_bytes = conv_demand(&s, false);
    of_bytes.valid &= !(s.y.insert | s.x.insert | s.y.insert_last | s.x.insert_last);
    CHECK_ANY_CALL(of_bytes, check_int8(s), extreme_int8(s, NOWHERE(1), NOWHERE(2), random_flag(), one_in(2)));
    CHECK_ANY_CALL(conv_demand(&s, true), check_floats(s), max_fp32(s, NOWHERE(1), NOWHERE(2)));
  }
}

TEST(an_empty_map_keeps_its_inserted_cells) {
  FOR_CASES(100) {
    ConvShape s = plain_window(2, random_int(1, 9), random_int(1, 5), PICK(1, 2, 70), 3);
    s.y.insert_last = random_int(0, 3), s.x.insert_last = random_int(0, 3);
    ConvAxis *empty = one_in(2) ? &s.y : &s.x, *other = empty == &s.y ? &s.x : &s.y;
    empty->size = 0, other->insert = random_int(0, 2);
    describe("%s", conv_text(&s));
    check_floats(s);
  }
}

TEST(nan_is_skipped_at_every_position) {
  float *input = random_floats(67), *got = NEW(float, 67), *want = NEW(float, 67);
  for (int width = 1; width <= 67; width++) {
    for (int place = 0; place < 2 * width; place++) {
      ConvShape s = plain_window(1, 1, 1, 1, 0);
      s.x.size = width, s.x.kernel = place < width ? width : (width + 7) / 8;
      describe("%s, NaN at %d", conv_text(&s), place % width);
      float old = input[place % width];
      input[place % width] = NAN;
      CHECK_OK(max_fp32(s, input, got));
      ref_max_fp32(&s, input, want);
      CHECK_SAME_VALUES(got, want, conv_sizes(&s).output);
      input[place % width] = old;
    }
  }
}

TEST_ONCE(offsets_pass_32_bits) {
  // Five planes of 2^30 bytes, of which few rows are read.
  enum { SIDE = 1 << 15, OUTPUTS = 5 * 2 * (SIDE / 2) };
  ConvShape s = plain_window(5, SIDE, 2, 2, 0);
  s.y.stride = SIDE - 2;
  size_t bytes = conv_sizes(&s).input;
  int8_t *input = sparse_buffer(bytes), *got = NEW(int8_t, OUTPUTS), *want = filled_buffer(0, OUTPUTS);
  input[bytes - 1] = want[OUTPUTS - 1] = 77;
  WITH_BOUNDED_SCRATCH CHECK_OK(extreme_int8(s, input, got, 1, false));
  CHECK_SAME(got, want, OUTPUTS);
}

TEST(empty_tensors) {
  CHECK_OK(extreme_int8(plain_window(0, 5, 3, 1, 1), NULL, NULL, 1, false));
  CHECK_OK(max_fp32(plain_window(0, 5, 3, 1, 1), NULL, NULL));
  // An empty map still has its padding.
  int8_t *got = NEW(int8_t, 9);
  CHECK_OK(extreme_int8(plain_window(1, 0, 2, 1, 2), NULL, got, 1, true));
  CHECK_SAME(got, (int8_t *)filled_buffer(127, 9), 9);
}

static ConvShape shape;
static void *in, *out;

static void int8_is_refused(void) {
  CHECK_REFUSED(extreme_int8(shape, in, out, 1, false), BAD_ARGUMENT);
  CHECK_REFUSED(extreme_int8(shape, in, out, 1, true), BAD_ARGUMENT);
}

static void all_are_refused(void) {
  int8_is_refused();
  CHECK_REFUSED(max_fp32(shape, in, out), BAD_ARGUMENT);
}

TEST_ONCE(refusals) {
  shape = plain_window(2, 4, 3, 1, 1);
  in = NEW(float, 32), out = NEW(float, 32);
  with_each_bad_window(&shape, POOLING_NAMES, all_are_refused);
  WITH_BAD(shape.y.insert, "ins_h", 1) int8_is_refused();
  WITH_BAD(shape.x.insert, "ins_w", 2) int8_is_refused();
  WITH_BAD(shape.y.insert_last, "ins_h_last", 1) int8_is_refused();
  WITH_BAD(shape.x.insert_last, "ins_w_last", 1) int8_is_refused();
  CHECK_REFUSED(extreme_int8(shape, NULL, out, 1, false), "i_fmap is null");
  CHECK_REFUSED(extreme_int8(shape, in, in, 1, true), "overlaps i_fmap");
  CHECK_REFUSED(max_fp32(shape, in, NULL), "o_fmap is null");
  CHECK_REFUSED(extreme_int8(plain_window(1, 2, 3, 2, 0), in, out, 1, false), "kernel height of 3");
  CHECK_REFUSED(max_fp32(plain_window(1, 2, 4, 2, 0), in, out), "kernel height of 4");
}

static ConvShape sample_shape(const SampleData *data, int large_channels) {
  return plain_window(data->large ? large_channels : 3, data->large ? 28 : 9, 3, 1, 1);
}

SAMPLE(native_pooling_max_int8) { return extreme_int8(sample_shape(data, 5000), data->bytes, data->out, 1, false); }

SAMPLE(native_pooling_min_int8) { return extreme_int8(sample_shape(data, 5000), data->bytes, data->out, 0, true); }

SAMPLE(native_pooling_max_fp32) { return max_fp32(sample_shape(data, 1300), data->floats, data->out); }
