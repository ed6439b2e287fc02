// The prepared linear layer.
#include "dtypes.h"

static size_t groups_of(const cpukern_linear_params *params) {
  return params->group_size ? (params->input_features + params->group_size - 1) / params->group_size : 1;
}

static size_t weight_bytes(const cpukern_linear_params *params) {
  size_t each = params->group_size ? groups_of(params) * params->group_size / 2 : params->input_features;
  return params->output_features * each;
}

// f32 in and out, with random weights and no bias. A group size of 0 makes 8-bit weights.
static cpukern_linear_params plain_params(size_t inputs, size_t outputs, size_t group_size) {
  cpukern_linear_params params = {
      sizeof params,           inputs, outputs, CPUKERN_F32, CPUKERN_F32, .weight_bits = group_size ? 4 : 8,
      .group_size = group_size};
  params.weights = RANDOM(int8_t, weight_bytes(&params));
  params.scales = random_floats(outputs * groups_of(&params));
  return params;
}

static cpukern_linear_params random_params(size_t inputs, size_t outputs) {
  cpukern_linear_params params = plain_params(inputs, outputs, PICK(0, 32, 64, 128));
  params.input_type = PICK(CPUKERN_F32, CPUKERN_F16, CPUKERN_BF16);
  params.output_type = PICK(CPUKERN_F32, CPUKERN_F32, CPUKERN_F16, CPUKERN_BF16);
  if (params.group_size && one_in(2)) params.zero_points = RANDOM(uint8_t, outputs * ((groups_of(&params) + 1) / 2));
  if (one_in(2)) params.bias = random_floats(outputs);
  return params;
}

static cpukern_linear *created(cpukern_linear_params params) {
  cpukern_linear *linear;
  CHECK_OK(cpukern_linear_create(&params, &linear));
  return linear;
}

static void *converted(int from, const void *values, int to, size_t count) {
  void *result = new_buffer(count * dtype_size(to));
  ref_cast(from, values, to, result, count);
  return result;
}

static bool fuses_multiply_and_add(void) {
#ifdef __aarch64__
  return true;
#else
  return strcmp(cpukern_isa(), "portable") != 0;
#endif
}

static void check_against_reference(cpukern_linear_params params, size_t rows, const float *values) {
  describe("%zu rows, %zu of type %d to %zu of type %d, groups of %zu, zero points %d, bias %d", rows,
           params.input_features, params.input_type, params.output_features, params.output_type, params.group_size,
           !!params.zero_points, !!params.bias);
  size_t inputs = rows * params.input_features, outputs = rows * params.output_features;
  void *input = converted(CPUKERN_F32, values, params.input_type, inputs);
  void *output = new_buffer(outputs * dtype_size(params.output_type));
  make_read_only(input), make_read_only(params.weights), make_read_only(params.scales);
  cpukern_linear *linear = created(params);
  CHECK_OK(cpukern_linear_run(linear, rows, input, output, NULL));
  cpukern_linear_free(linear);

  RefLinear reference = {params.input_features, params.output_features, params.group_size, params.weights,
                         params.scales,         params.zero_points,     params.bias,       fuses_multiply_and_add()};
  float *want = NEW(float, outputs);
  ref_linear(&reference, rows, converted(params.input_type, input, CPUKERN_F32, inputs), want);
  void *rounded = converted(CPUKERN_F32, want, params.output_type, outputs);
  CHECK_SAME_VALUES(converted(params.output_type, output, CPUKERN_F32, outputs),
                    converted(params.output_type, rounded, CPUKERN_F32, outputs), outputs);
}

static void check_random_layer(size_t rows, size_t inputs, size_t outputs) {
  check_against_reference(random_params(inputs, outputs), rows, random_floats(rows * inputs));
}

// The reference takes one row at a time, so equal bits also show that no row depends on the others.
PROPERTY(random_layers) {
  FOR_CASES(200) check_random_layer(random_size(1, 40), random_size(1, 600), random_size(1, 300));
}

static bool is_float(cpukern_dtype type) { return type >= CPUKERN_F16 && type <= CPUKERN_F32; }

PROPERTY(any_arguments) {
  FOR_CASES(200) {
    cpukern_linear_params p = random_params(random_size(1, 200), random_size(1, 100));
    cpukern_linear *linear = created(p);
    size_t rows = random_size(1, 14);
    DISTORT(size_t, &rows);
    describe("%zu rows of %zu to %zu", rows, p.input_features, p.output_features);
    double outputs = (double)rows * p.output_features, inputs = (double)rows * p.input_features;
    CHECK_ANY_CALL(((Demand){true, outputs, fmax(inputs, outputs), outputs * p.input_features}),
                   check_against_reference(p, rows, random_floats(rows * p.input_features)),
                   cpukern_linear_run(linear, rows, NOWHERE(1), NOWHERE(2), NULL));
    cpukern_linear_free(linear);

    DISTORT(size_t, &p.input_features, &p.output_features, &p.weight_bits, &p.group_size);
    if (one_in(4)) DISTORT(int, (int *)&p.input_type, (int *)&p.output_type);
    describe("%zu of type %d to %zu of type %d, %zu bits, groups of %zu", p.input_features, p.input_type,
             p.output_features, p.output_type, p.weight_bits, p.group_size);
    p.weights = NOWHERE(1), p.scales = NOWHERE(2), p.zero_points = NULL, p.bias = NOWHERE(3);
    bool grouped = p.group_size == 32 || p.group_size == 64 || p.group_size == 128;
    bool valid = (p.weight_bits == 4 ? grouped : p.weight_bits == 8 && !p.group_size) && p.input_features >= 1 &&
                 p.input_features <= 131072 && p.output_features >= 1 && is_float(p.input_type) &&
                 is_float(p.output_type);
    double bytes = 0.5 * p.input_features * p.output_features;
    CHECK_ANY_CALL(((Demand){valid, 1, bytes, 20 * bytes}),
                   check_random_layer(random_size(1, 3), p.input_features, p.output_features),
                   cpukern_linear_create(&p, NOWHERE(4)));
  }
}

TEST(every_height_of_tile) {
  for (size_t rows = 1; rows <= 13; rows++) FOR_CASES(3) check_random_layer(rows, 256, 70);
}

TEST(several_blocks_and_threads) {
  FOR_CASES(4) check_random_layer(random_int(1, 30), random_int(2000, 2300), random_int(200, 300));
  FOR_CASES(4) check_random_layer(random_int(100, 130), random_int(10000, 11000), random_int(1, 5));
  FOR_CASES(4) check_random_layer(random_int(380, 800), random_int(1, 70), random_int(60, 130));
}

TEST(the_largest_sums_do_not_overflow) {
  enum { INPUTS = 131072 };
  float *input = NEW(float, 2 * INPUTS);
  for (int i = 0; i < 2 * INPUTS; i++) input[i] = i < INPUTS ? 3 : -3;
  for (size_t group_size = 0; group_size <= 128; group_size += 128) {
    cpukern_linear_params params = plain_params(INPUTS, 2, group_size);
    params.weights = filled_buffer(group_size ? 0xFF : 0x80, weight_bytes(&params));
    if (group_size) params.zero_points = filled_buffer(0xF0, groups_of(&params));
    check_against_reference(params, 2, input);
  }
}

PROPERTY(special_values_stay_in_their_row) {
  FOR_CASES(30) {
    size_t inputs = random_size(1, 200);
    float *input = random_floats(7 * inputs);
    input[random_int(0, inputs - 1)] = NAN;
    input[2 * inputs + random_int(0, inputs - 1)] = one_in(2) ? INFINITY : -INFINITY;
    for (size_t i = 0; i < inputs; i++) input[4 * inputs + i] = 0, input[5 * inputs + i] *= 1e-38f;
    check_against_reference(random_params(inputs, 20), 7, input);
  }
}

TEST(takes_the_layout_of_matmulnbits) {
  uint8_t weights[2][2][16] = {{{0x21}, {0x03}}, {{0x00}, {0xF0}}}, zero_points[2] = {0x10, 0x42};
  float scales[2][2] = {{1, 0.5f}, {-2, 4}}, bias[2] = {100, 0}, input[34] = {127, 10, [32] = -127, 1}, output[2];
  cpukern_linear_params params = plain_params(34, 2, 32);
  params.weights = weights, params.scales = scales[0], params.zero_points = zero_points, params.bias = bias;
  cpukern_linear *linear = created(params);
  CHECK_OK(cpukern_linear_run(linear, 1, input, output, NULL));
  float want[2] = {100 + (127 * 1 + 10 * 2) + 0.5f * (-127 * 2 - 1), -2 * (137 * -2) + 4 * (-127 * -4 + 11)};
  CHECK_SAME(output, want, 2);
  cpukern_linear_free(linear);
}

TEST_ONCE(creation_names_the_bad_field) {
  const cpukern_linear_params good = plain_params(64, 2, 32);
  cpukern_linear **linear = NEW(cpukern_linear *, 1);
#define CHECK_BAD(change, message)                             \
  do {                                                         \
    cpukern_linear_params p = good;                            \
    change;                                                    \
    CHECK_REFUSED(cpukern_linear_create(&p, linear), message); \
  } while (0)
  CHECK_REFUSED(cpukern_linear_create(NULL, linear), "params is null");
  CHECK_REFUSED(cpukern_linear_create(&good, NULL), "linear is null");
  CHECK_BAD(p.struct_size = 0, "struct_size is 0");
  CHECK_BAD(p.input_features = 0, "input_features is 0");
  CHECK_BAD(p.input_features = 131073, "input_features is 131073");
  CHECK_BAD(p.output_features = 0, "output_features is 0");
  CHECK_BAD(p.output_features = SIZE_MAX, "weights has dimensions");
  CHECK_BAD(p.input_type = CPUKERN_I8, "input_type is i8");
  CHECK_BAD(p.output_type = CPUKERN_F64, "output_type is f64");
  CHECK_BAD(p.output_type = (cpukern_dtype)-3, "output_type is -3");
  CHECK_BAD(p.weight_bits = 2, "weight_bits is 2");
  CHECK_BAD(p.group_size = 0, "group_size is 0");
  CHECK_BAD(p.group_size = 96, "group_size is 96");
  CHECK_BAD(p.weight_bits = 8, "group_size is 32");
  CHECK_BAD((p.weight_bits = 8, p.group_size = 0, p.zero_points = p.weights), "zero_points is given");
  CHECK_BAD(p.weights = NULL, "weights is null");
  CHECK_BAD(p.scales = NULL, "scales is null");
  const float bad_scales[] = {1, -1, 0, NAN};
  CHECK_BAD(p.scales = bad_scales, "scales[3] is NaN");
  CHECK_BAD(p.bias = (const float *)((uintptr_t)bad_scales + 1), "bias is 0x");
}

TEST_ONCE(a_call_names_the_bad_argument) {
  cpukern_linear_params params = plain_params(10, 10, 0);
  params.input_type = CPUKERN_BF16;
  cpukern_linear *linear = created(params);
  char *input = NEW(char, 80), *output = NEW(char, 80);
  CHECK_REFUSED(cpukern_linear_run(NULL, 1, input, output, NULL), "linear is null");
  CHECK_REFUSED(cpukern_linear_run(linear, 1, NULL, output, NULL), "input is null");
  CHECK_REFUSED(cpukern_linear_run(linear, 1, input, NULL, NULL), "output is null");
  CHECK_REFUSED(cpukern_linear_run(linear, SIZE_MAX, input, output, NULL), "overflows");
  CHECK_REFUSED(cpukern_linear_run(linear, 1, input, input + 16, NULL), "overlaps input");
  CHECK_REFUSED(cpukern_linear_run(linear, 1, input + 1, output, NULL), "input is 0x");
  CHECK_REFUSED(cpukern_linear_run(linear, 1, input, output + 2, NULL), "output is 0x");
  CHECK_REFUSED(cpukern_linear_run(linear, 1, input, output, &(cpukern_threads){0}), "threads");
  CHECK_OK(cpukern_linear_run(linear, 0, NULL, NULL, NULL));
  cpukern_linear_free(linear), cpukern_linear_free(NULL);
}

static void run_backwards(void *calls, size_t count, cpukern_task task, void *argument) {
  ++*(int *)calls;
  while (count--) task(argument, count);
}

TEST(holds_little_and_runs_on_the_hosts_threads_without_allocating) {
  enum { ROWS = 30, INPUTS = 1024, OUTPUTS = 512 };
  for (size_t group_size = 0; group_size <= 32; group_size += 32) {
    describe("groups of %zu", group_size);
    cpukern_linear_params params = plain_params(INPUTS, OUTPUTS, group_size);
    float *input = random_floats(ROWS * INPUTS), *want = NEW(float, ROWS *OUTPUTS), *got = NEW(float, ROWS *OUTPUTS);
    size_t before = heap_bytes();
    cpukern_linear *linear = created(params);
    CHECK_AT_MOST(heap_bytes() - before, weight_bytes(&params) + 4 * OUTPUTS * (groups_of(&params) + 2) + 8 * KIB);
    int calls = 0;
    cpukern_threads host = {sizeof host, 5, run_backwards, &calls};
    CHECK_OK(cpukern_linear_run(linear, ROWS, input, want, cpukern_calling_thread()));
    CHECK_OK(cpukern_linear_run(linear, ROWS, input, got, &host));
    before = allocations();
    CHECK_OK(cpukern_linear_run(linear, ROWS, input, got, &host));
    CHECK_EQ(allocations(), before);
    CHECK_SAME(got, want, ROWS * OUTPUTS);
    CHECK(calls >= 2);
    CHECK_EQ(threads_started(), 0);
    cpukern_linear_free(linear);
  }
}

TEST_ONCE(scratch_is_bounded) {
  if (scaled_down()) skip("too slow for an emulator");
  enum { ROWS = 20000, INPUTS = 1000 };
  for (size_t group_size = 0; group_size <= 32; group_size += 32) {
    cpukern_linear *linear = created(plain_params(INPUTS, 4, group_size));
    void *input = sparse_buffer(4 * ROWS * INPUTS), *output = NEW(float, 4 * ROWS);
    WITH_BOUNDED_SCRATCH CHECK_OK(cpukern_linear_run(linear, ROWS, input, output, NULL));
    cpukern_linear_free(linear);
  }
}

// Creates, runs and frees a layer.
static int sample(const SampleData *data, size_t group_size, bool zero_points, cpukern_dtype output_type) {
  size_t features = data->large ? 1000 : 40;
  cpukern_linear_params params = {
      sizeof params,      features,   features,    CPUKERN_F32,  output_type,
      group_size ? 4 : 8, group_size, data->bytes, data->floats, zero_points ? (const uint8_t *)data->bytes : NULL,
      data->floats};
  cpukern_linear *linear = NULL;
  int status = cpukern_linear_create(&params, &linear);
  if (!status) status = cpukern_linear_run(linear, data->large ? 20 : 2, data->floats, data->out, NULL);
  cpukern_linear_free(linear);
  return status;
}

SAMPLE_THAT_ALLOCATES(cpukern_linear_create) { return sample(data, 0, false, CPUKERN_F32); }
SAMPLE_THAT_ALLOCATES(cpukern_linear_run) { return sample(data, 32, true, CPUKERN_F32); }
SAMPLE_THAT_ALLOCATES(cpukern_linear_free) { return sample(data, 128, false, CPUKERN_BF16); }
