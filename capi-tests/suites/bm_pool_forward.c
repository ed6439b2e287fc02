// native_pooling_forward_max and native_pooling_forward_ave.
#include "window_shapes.h"

#define GEOMETRY(y, x) \
  (y).size, (x).size, (y).pooled, (x).pooled, (y).kernel, (x).kernel, (y).stride, (x).stride, (y).pad, (x).pad

// Often with more windows than fit, or fewer.
static PooledAxis pooled_axis(ConvAxis axis) {
  int pooled = ref_conv_outputs(axis) + PICK(0, 0, 0, 1, 1, 3, -1, -4);
  return (PooledAxis){axis.size, pooled < 1 ? 1 : pooled, axis.kernel, axis.stride, axis.pad_before};
}

TEST(random_cases) {
  FOR_CASES(400) {
    ConvShape s = random_window((WindowFeatures){.overhang = true});
    PooledAxis y = pooled_axis(s.y), x = pooled_axis(s.x);
    int plane = y.pooled * x.pooled, planes = s.batch * s.in_channels;
    int count = planes * plane - (one_in(2) ? random_int(0, plane - 1) : 0);
    describe("%s, pooled %dx%d, count %d", conv_text(&s), y.pooled, x.pooled, count);
    float *input = (one_in(2) ? random_special_floats : random_floats)(conv_sizes(&s).input);
    float *maxima = NEW(float, count), *averages = NEW(float, count), *got = NEW(float, count);
    int *mask = NEW(int, count), *got_mask = one_in(4) ? NULL : NEW(int, count);
    make_read_only(input);
    ref_pooling_forward(y, x, count, input, maxima, mask, averages);

    native_pooling_forward_max(input, got, got_mask, count, random_flag(), s.in_channels, GEOMETRY(y, x));
    CHECK_SAME_VALUES(got, maxima, count);
    if (got_mask) CHECK_SAME(got_mask, mask, count);
    native_pooling_forward_ave(input, got, count, random_flag(), s.in_channels, GEOMETRY(y, x));
    CHECK_SAME_VALUES(got, averages, count);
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
