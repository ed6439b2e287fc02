// native_pooling_forward_max and native_pooling_forward_ave.
#include "window_shapes.h"

#define GEOMETRY(y, x) \
  (y).size, (x).size, (y).pooled, (x).pooled, (y).kernel, (x).kernel, (y).stride, (x).stride, (y).pad, (x).pad

// Often with more windows than fit, or fewer.
static PooledAxis pooled_axis(ConvAxis axis) {
  int pooled = ref_conv_outputs(axis) + PICK(0, 0, 0, 1, 1, 3, -1, -4);
  return (PooledAxis){axis.size, pooled < 1 ? 1 : pooled, axis.kernel, axis.stride, axis.pad_before};
}

typedef struct {
  PooledAxis y, x;
  int channels, count;
} Call;

static Call random_call(void) {
  ConvShape s = random_window((WindowFeatures){.overhang = true});
  PooledAxis y = pooled_axis(s.y), x = pooled_axis(s.x);
  int plane = y.pooled * x.pooled, missing = one_in(2) ? random_int(0, plane - 1) : 0;
  return (Call){y, x, s.in_channels, s.batch * s.in_channels * plane - missing};
}

static void describe_call(Call c) {
  describe("%dx%d to %dx%d, kernel %dx%d, stride %dx%d, pad %dx%d, channels %d, count %d", GEOMETRY(c.y, c.x),
           c.channels, c.count);
}

static double inputs_of(Call c) { return ceil(c.count / ((double)c.y.pooled * c.x.pooled)) * c.y.size * c.x.size; }

static void check(Call c) {
  describe_call(c);
  float *input = (one_in(2) ? random_special_floats : random_floats)((size_t)inputs_of(c));
  float *maxima = NEW(float, c.count), *averages = NEW(float, c.count), *got = NEW(float, c.count);
  int *mask = NEW(int, c.count), *got_mask = one_in(4) ? NULL : NEW(int, c.count);
  make_read_only(input);
  ref_pooling_forward(c.y, c.x, c.count, input, maxima, mask, averages);

  native_pooling_forward_max(input, got, got_mask, c.count, random_flag(), c.channels, GEOMETRY(c.y, c.x));
  CHECK_SAME_VALUES(got, maxima, c.count);
  if (got_mask) CHECK_SAME(got_mask, mask, c.count);
  native_pooling_forward_ave(input, got, c.count, random_flag(), c.channels, GEOMETRY(c.y, c.x));
  CHECK_SAME_VALUES(got, averages, c.count);
}

PROPERTY(random_cases) { FOR_CASES(400) check(random_call()); }

static bool is_valid(PooledAxis a) { return (a.size | a.pad) >= 0 && a.pooled >= 1 && a.kernel >= 1 && a.stride >= 1; }

PROPERTY(any_arguments) {
  FOR_CASES(400) {
    Call c = random_call();
#define FIELDS(axis) &axis.size, &axis.pooled, &axis.kernel, &axis.stride, &axis.pad
    DISTORT(int, &c.channels, &c.count, FIELDS(c.y), FIELDS(c.x));
    describe_call(c);
    double taps = fmax(1, fmin(c.y.kernel, c.y.size)) * fmax(1, fmin(c.x.kernel, c.x.size));
    Demand demand = {is_valid(c.y) && is_valid(c.x) && (c.channels | c.count) >= 0, c.channels ? c.count : 0,
                     fmax(inputs_of(c), c.count), c.count * taps};
#define SIZES c.count, 1, c.channels, GEOMETRY(c.y, c.x)
    CHECK_ANY_CALL(demand, check(c),
                   one_in(2) ? native_pooling_forward_max(NOWHERE(1), NOWHERE(2), NOWHERE(3), SIZES)
                             : native_pooling_forward_ave(NOWHERE(1), NOWHERE(2), SIZES));
  }
}

TEST(huge_geometry_costs_no_more_than_its_elements) {
  float input[] = {1, 2, 8, 4}, got[3];
  int mask[3];
  PooledAxis axis = {.size = 2, .pooled = INT_MAX, .kernel = INT_MAX, .stride = INT_MAX, .pad = 1};
  native_pooling_forward_max(input, got, mask, 3, 1, 1, GEOMETRY(axis, axis));
  CHECK_SAME(got, ((float[]){8, -FLT_MAX, -FLT_MAX}), 3);
  CHECK_SAME(mask, ((int[]){2, -1, -1}), 3);
  native_pooling_forward_ave(input, got, 3, 1, 1, GEOMETRY(axis, axis));
  CHECK_SAME(got, ((float[]){15 / 16.0f, 0, 0}), 3);
}

TEST_ONCE(empty_calls_are_silent) {
  PooledAxis axis = {.size = 4, .pooled = 2, .kernel = 2, .stride = 2};
  begin_capture(2);
  native_pooling_forward_max(NULL, NULL, NULL, 0, 1, 1, GEOMETRY(axis, axis));
  native_pooling_forward_ave(NULL, NULL, 4, 1, 0, GEOMETRY(axis, axis));
  CHECK_EQ(strlen(end_capture()), 0);
}

TEST_ONCE(refusals) {
  PooledAxis y = {.size = 4, .pooled = 2, .kernel = 2, .stride = 2}, x = y;
  int count = 4, channels = 1, *mask = NEW(int, 4);
  float *input = NEW(float, 16), *output = NEW(float, 4);
  const struct {
    int *field;
    const char *name;
    int value;
  } faults[] = {
      {&count, "count", -1},       {&channels, "channels", -1},     {&y.size, "height", -1},
      {&x.size, "width", -1},      {&y.pooled, "pooled_height", 0}, {&x.pooled, "pooled_width", -1},
      {&y.kernel, "kernel_h", 0},  {&x.kernel, "kernel_w", 0},      {&y.stride, "stride_h", 0},
      {&x.stride, "stride_w", -1}, {&y.pad, "pad_h", -1},           {&x.pad, "pad_w", -1},
  };
  for (size_t i = 0; i < COUNT_OF(faults); i++) {
    WITH_BAD(*faults[i].field, faults[i].name, faults[i].value) {
      CHECK_REFUSED_ON_STDERR(native_pooling_forward_max(input, output, mask, count, 1, channels, GEOMETRY(y, x)),
                              BAD_ARGUMENT);
      CHECK_REFUSED_ON_STDERR(native_pooling_forward_ave(input, output, count, 1, channels, GEOMETRY(y, x)),
                              BAD_ARGUMENT);
    }
  }
  CHECK_REFUSED_ON_STDERR(native_pooling_forward_ave(NULL, output, 4, 1, 1, GEOMETRY(y, x)), "bottom_data is null");
  CHECK_REFUSED_ON_STDERR(native_pooling_forward_ave(input, NULL, 4, 1, 1, GEOMETRY(y, x)), "top_data is null");
  CHECK_REFUSED_ON_STDERR(native_pooling_forward_ave(input, input, 4, 1, 1, GEOMETRY(y, x)), "overlaps bottom_data");
  CHECK_REFUSED_ON_STDERR(native_pooling_forward_max(input, output, (int *)output, 4, 1, 1, GEOMETRY(y, x)),
                          "overlaps top_data");
}

static const PooledAxis SAMPLE_AXIS = {.size = 20, .pooled = 20, .kernel = 3, .stride = 1, .pad = 1};

// It ends in the middle of a row.
static int sample_count(const SampleData *data) { return data->large ? 500050 : 450; }

SAMPLE(native_pooling_forward_max) {
  int count = sample_count(data);
  native_pooling_forward_max(data->floats, data->out, (int *)data->out + count, count, 1, 1,
                             GEOMETRY(SAMPLE_AXIS, SAMPLE_AXIS));
  return 0;
}

SAMPLE(native_pooling_forward_ave) {
  native_pooling_forward_ave(data->floats, data->out, sample_count(data), 1, 1, GEOMETRY(SAMPLE_AXIS, SAMPLE_AXIS));
  return 0;
}
