// native_fc_int8.
#include <sys/mman.h>

#include "harness.h"

typedef struct {
  int rows, depth, columns;
  const int8_t *left, *right;
  const int16_t *bias, *addend;
  int signed_left, signed_right, signed_bias, left_shift, right_shift, int8_result, relu;
} Call;

static int multiply(const Call *c, int *output) {
  return native_fc_int8(c->left, c->right, c->bias, c->addend, output, c->rows, c->depth, c->columns, c->signed_left,
                        c->signed_right, c->signed_bias, c->left_shift, c->right_shift, c->int8_result, c->relu);
}

// Compares a call with the reference, and returns its output.
static const int *check(const Call *c) {
  describe("%d x %d x %d, signs %d %d %d, shifts %d %d, int8 %d, relu %d, B %d, Y %d", c->rows, c->depth, c->columns,
           c->signed_left, c->signed_right, c->signed_bias, c->left_shift, c->right_shift, c->int8_result, c->relu,
           c->bias != NULL, c->addend != NULL);
  size_t count = (size_t)c->rows * c->columns;
  int *got = NEW(int, count), *want = NEW(int, count);
  const void *inputs[] = {c->left, c->right, c->bias, c->addend};
  for (size_t i = 0; i < COUNT_OF(inputs); i++) make_read_only(inputs[i]);
  WITH_BOUNDED_SCRATCH CHECK_OK(multiply(c, got));
  ref_native_fc_int8(c->left, c->right, c->bias, c->addend, want, c->rows, c->depth, c->columns, c->signed_left,
                     c->signed_right, c->signed_bias, c->left_shift, c->right_shift, c->int8_result, c->relu);
  CHECK_SAME(got, want, count);
  return got;
}

static Call random_call(int rows, int depth, int columns) {
  Call c = {rows, depth, columns, RANDOM(int8_t, rows * depth), .right = RANDOM(int8_t, depth * columns)};
  c.bias = one_in(3) ? NULL : RANDOM(int16_t, columns);
  c.addend = one_in(2) ? NULL : RANDOM(int16_t, rows * columns);
  c.signed_left = random_flag(), c.signed_right = random_flag(), c.signed_bias = random_flag();
  c.int8_result = random_flag(), c.relu = random_flag();
  // Saturation hides errors, so most shifts suit the size of the sums.
  int sum_bits = 14 + (int)log2(depth + 1) / (c.signed_left || c.signed_right ? 2 : 1);
  int spare_bits = sum_bits + random_int(0, 3) - (c.int8_result ? 8 : 16);
  c.right_shift = one_in(10) ? PICK(0, 1, 15, 16, 31, 32, 33, INT_MAX) : spare_bits > 0 ? spare_bits : 0;
  c.left_shift = one_in(10) ? PICK(15, 16, 17, 31, 32, 33, INT_MAX) : random_int(0, sum_bits - 14);
  return c;
}

// Draws each size from 1 up to its limit, with few enough products for the reference.
static void check_random(int most_rows, int most_depth, int most_columns) {
  int rows, depth, columns;
  do rows = random_size(1, most_rows), depth = random_size(1, most_depth), columns = random_size(1, most_columns);
  while ((double)rows * depth * columns > (scaled_down() ? 2e6 : 16e6) || (double)rows * columns > 1e6);
  Call call = random_call(rows, depth, columns);
  check(&call);
}

PROPERTY(small_shapes) { FOR_CASES(1000) check_random(20, 70, 140); }

PROPERTY(few_rows) { FOR_CASES(150) check_random(9, 20000, 20000); }

PROPERTY(many_rows) { FOR_CASES(150) check_random(5000, 5000, 2000); }

PROPERTY(any_arguments) {
  FOR_CASES(300) {
    Call c = {random_size(1, 20), random_size(1, 70), random_size(1, 140), NOWHERE(1),
              NOWHERE(2),         NOWHERE(3),         .addend = NOWHERE(4)};
    DISTORT(int, &c.rows, &c.depth, &c.columns, &c.left_shift, &c.right_shift);
    describe("%d x %d x %d, shifts %d %d", c.rows, c.depth, c.columns, c.left_shift, c.right_shift);
    double outputs = (double)c.rows * c.columns;
    Demand demand = {(c.rows | c.depth | c.columns | c.left_shift | c.right_shift) >= 0, outputs,
                     fmax(outputs, c.depth * fmax(c.rows, c.columns)), outputs * c.depth};
    CHECK_ANY_CALL(demand, (c = random_call(c.rows, c.depth, c.columns), check(&c)), multiply(&c, NOWHERE(5)));
  }
}

TEST(whole_layers) {
  if (scaled_down()) skip("too slow for an emulator");
  Call few = random_call(random_int(1, 6), random_int(2100, 3000), random_int(3000, 5000));
  Call many = random_call(random_int(25, 60), random_int(2100, 2500), random_int(520, 600));
  check(&few);
  check(&many);
}

// Every output has this sum, to the last bit: B and Y take it away again, all but 7.
static void check_sum(int rows, int depth, int left, int right, int sum) {
  for (int columns = 1; columns <= (rows * depth < 100000 ? 67 : 1); columns += 33) {
    uint32_t rest = 7 - (uint32_t)sum;
    int16_t *bias = NEW(int16_t, columns), *addend = NEW(int16_t, rows * columns);
    for (int i = 0; i < columns; i++) bias[i] = (int16_t)rest;
    for (int i = 0; i < rows * columns; i++) addend[i] = (int16_t)(rest >> 16);
    Call call = {rows, depth, columns, .bias = bias, .addend = addend, .left_shift = 16};
    call.left = filled_buffer(left, (size_t)rows * depth), call.signed_left = left < 128;
    call.right = filled_buffer(right, (size_t)depth * columns), call.signed_right = right < 128;
    CHECK_EQ(check(&call)[0], 7);
  }
}

TEST(sums_are_exact) {
  const int rows[] = {1, 2, 7, 320};
  for (size_t i = 0; i < COUNT_OF(rows) - scaled_down(); i++) {
    check_sum(rows[i], 2, 255, 127, 64770);
    check_sum(rows[i], 2, 255, -128, -65280);
    check_sum(rows[i], 2, -128, 255, -65280);
    check_sum(rows[i], 2, 255, 255, 130050);
    check_sum(rows[i], 64, -128, -128, 1048576);
    check_sum(rows[i], 1041, 127, 127, 16790289);
    check_sum(rows[i], 7168, 127, -128, -116523008);
  }
}

TEST(sums_wrap_at_32_bits) {
  check_sum(1, 40000, 255, 255, -1693967296);
  check_sum(9, 140000, -128, -128, -2001207296);
}

TEST(rounding_does_not_overflow) {
  // B and Y make INT_MAX.
  Call call = {1, 0, 1, .bias = COPY(((int16_t[]){-1}), 1), .addend = COPY(((int16_t[]){INT16_MAX}), 1)};
  call.left_shift = 16, call.right_shift = 1;
  CHECK_EQ(*check(&call), 32767);
  call.int8_result = 1;
  CHECK_EQ(*check(&call), 127);
}

TEST(unsigned_results_are_extended_by_their_sign) {
  Call call = {1, 1, 1, filled_buffer(200, 1), filled_buffer(1, 1), .int8_result = 1, .relu = 1};
  CHECK_EQ(*check(&call), -56);
  call.right = call.left, call.int8_result = 0;
  CHECK_EQ(*check(&call), 40000 - 65536);
}

TEST(empty_dimensions) {
  CHECK_OK(multiply(&(Call){0}, NULL));
  CHECK_OK(multiply(&(Call){0, 3, 4, .right = NEW(int8_t, 12)}, NULL));
  CHECK_OK(multiply(&(Call){2, 3, 0, .left = NEW(int8_t, 6)}, NULL));
  FOR_CASES(40) {
    Call call = random_call(random_size(1, 60), 0, random_size(1, 700));
    call.left = call.right = NULL;
    check(&call);
  }
}

// Zeros, but for a last line of ones.
static int8_t *huge_matrix(size_t lines, size_t length) {
  int8_t *matrix = sparse_buffer(lines * length);
  // Makes reading them quicker, where the system allows it.
  madvise(matrix, lines * length, MADV_HUGEPAGE);
  memset(matrix + (lines - 1) * length, 1, length);
  return matrix;
}

TEST_ONCE(operands_past_2_gib) {
  if (scaled_down()) skip("too slow for an emulator");
  enum { LINES = 131072 + 3, LENGTH = 16384 };
  const int8_t *huge = huge_matrix(LINES, LENGTH), *ones = filled_buffer(1, LINES);
  int *output = NEW(int, LINES);
  CHECK_OK(multiply(&(Call){1, LINES, LENGTH, ones, .right = huge}, output));
  for (int column = 0; column < LENGTH; column++) CHECK_EQ(output[column], 1);
  CHECK_OK(multiply(&(Call){LINES, LENGTH, 1, huge, .right = ones}, output));
  for (int row = 0; row < LINES; row++) CHECK_EQ(output[row], row == LINES - 1 ? LENGTH : 0);
}

TEST(scratch_is_bounded) {
  if (scaled_down()) skip("too slow for an emulator");
  const size_t sizes[][3] = {{1, 4096, 4096}, {4, 2, 1000000}, {300000, 20, 9}, {9, 1000000, 9}, {1500, 40, 1500}};
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    size_t rows = sizes[i][0], depth = sizes[i][1], columns = sizes[i][2], mark = buffer_mark();
    describe("%zu x %zu x %zu", rows, depth, columns);
    Call call = {(int)rows,       (int)depth, (int)columns, sparse_buffer(rows * depth), sparse_buffer(depth * columns),
                 .signed_left = 1};
    CHECK_OK(multiply(&call, sparse_buffer(rows * columns * sizeof(int))));
    CHECK_AT_MOST(take_peak_heap_bytes(), 4 * MIB * (size_t)cpukern_num_threads());
    release_buffers(mark);
  }
}

TEST_ONCE(refusals) {
  int8_t *left = (int8_t *)RANDOM(int, 16), *right = (int8_t *)RANDOM(int, 16);
  int16_t *bias = (int16_t *)RANDOM(int, 16), *addend = (int16_t *)RANDOM(int, 16);
  int *output = NEW(int, 16);
  Call call = {4, 4, 4, left, right, bias, .addend = addend};
  WITH_BAD(call.rows, "L_row_num", -1) CHECK_REFUSED(multiply(&call, output), BAD_ARGUMENT);
  WITH_BAD(call.depth, "L_col_num", -1) CHECK_REFUSED(multiply(&call, output), BAD_ARGUMENT);
  WITH_BAD(call.columns, "R_col_num", INT_MIN) CHECK_REFUSED(multiply(&call, output), BAD_ARGUMENT);
  WITH_BAD(call.left_shift, "l_shift_width", -1) CHECK_REFUSED(multiply(&call, output), BAD_ARGUMENT);
  WITH_BAD(call.right_shift, "r_shift_width", -1) CHECK_REFUSED(multiply(&call, output), BAD_ARGUMENT);
  CHECK_REFUSED(multiply(&(Call){4, 4, 4, .right = right}, output), "L is null");
  CHECK_REFUSED(multiply(&(Call){4, 4, 4, .left = left}, output), "R is null");
  CHECK_REFUSED(multiply(&call, NULL), "Y_ref is null");
  CHECK_REFUSED(multiply(&call, (int *)left), "overlaps L");
  CHECK_REFUSED(multiply(&call, (int *)right), "overlaps R");
  CHECK_REFUSED(multiply(&call, (int *)bias), "overlaps B");
  CHECK_REFUSED(multiply(&call, (int *)addend), "overlaps Y");
  CHECK_REFUSED(multiply(&(Call){.rows = INT_MAX, .columns = INT_MAX}, output), "overflows");
}

SAMPLE(native_fc_int8) {
  Call call = data->large ? (Call){300, 1024, .columns = 1024} : (Call){2, 30, .columns = 20};
  call.left = data->bytes, call.right = data->bytes + MIB, call.bias = call.addend = (const int16_t *)data->bytes;
  call.signed_right = 1, call.right_shift = 6;
  return multiply(&call, data->out);
}
