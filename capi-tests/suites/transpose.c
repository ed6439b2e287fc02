// cpukern_transpose.
#include "harness.h"

static void check_transpose(size_t size, size_t rows, size_t columns, bool in_place) {
  describe("size %zu, %zu by %zu, in place %d", size, rows, columns, in_place);
  // The bytes after the matrices move them off the alignment of their elements.
  size_t mark = buffer_mark(), bytes = rows * columns * size, spare = one_in(3) ? random_int(1, 63) : 0;
  char *input = NEW(char, bytes + spare), *want = NEW(char, bytes + spare);
  for (size_t i = 0; i < bytes; i += 8) memcpy(input + i, (uint64_t[]){random_bits()}, bytes - i < 8 ? bytes - i : 8);
  ref_transpose(size, input, want, rows, columns);
  char *got = in_place ? input : NEW(char, bytes + spare);
  if (!in_place) make_read_only(input);
  CHECK_OK(cpukern_transpose(size, input, got, rows, columns));
  CHECK_SAME(got, want, bytes + spare);
  release_buffers(mark);
}

TEST(every_short_side) {
  for (size_t size = 1; size <= 8; size *= 2)
    for (size_t side = 0; side <= 64 / size + 1; side++) {
      check_transpose(size, side, random_int(0, 70), false);
      check_transpose(size, random_int(0, 70), side, false);
      check_transpose(size, side, random_size(64, 20000 / (side + 1)), false);
      check_transpose(size, random_size(64, 20000 / (side + 1)), side, false);
    }
}

static size_t random_side(void) { return one_in(3) ? 64 * random_int(1, 10) : random_size(1, 700); }

PROPERTY(random_shapes) {
  FOR_CASES(150) check_transpose(1 << random_int(0, 3), random_side(), random_side(), one_in(4));
}

PROPERTY(any_arguments) {
  FOR_CASES(200) {
    size_t size = 1 << random_int(0, 3), rows = random_size(1, 100), columns = random_size(1, 100);
    DISTORT(size_t, &size, &rows, &columns);
    describe("size %zu, %zu by %zu", size, rows, columns);
    double count = (double)rows * columns;
    CHECK_ANY_CALL(((Demand){size == 1 || size == 2 || size == 4 || size == 8, count, count, count}),
                   check_transpose(size, rows, columns, one_in(4)),
                   cpukern_transpose(size, NOWHERE(1), one_in(4) ? NOWHERE(1) : NOWHERE(2), rows, columns));
  }
}

TEST(shared_between_threads) {
  FOR_CASES(12) {
    size_t size = 1 << random_int(0, 3), side = random_size(2, 1000), other = 1200000 / size / side;
    one_in(2) ? check_transpose(size, side, other, false) : check_transpose(size, other, side, false);
  }
}

TEST(past_the_caches) {
  FOR_CASES(4) {
    size_t size = 1 << random_int(0, 3), rows = one_in(2) ? 64 * random_int(8, 40) : random_size(520 / size, 3000);
    check_transpose(size, rows, 8 * MIB / size / rows + 1, false);
  }
}

TEST_ONCE(scratch_is_bounded) {
  char *input = sparse_buffer(16 * MIB), *output = sparse_buffer(16 * MIB);
  WITH_BOUNDED_SCRATCH {
    for (size_t rows = 2; rows <= 2 * MIB; rows *= 1024)
      CHECK_OK(cpukern_transpose(4, input, output, rows, 4 * MIB / rows));
  }
}

TEST_ONCE(refusals) {
  char *in = RANDOM(char, 256), *out = NEW(char, 256);
  CHECK_OK(cpukern_transpose(4, NULL, NULL, 0, SIZE_MAX));
  CHECK_REFUSED(cpukern_transpose(0, in, out, 2, 3), "element_size is 0");
  CHECK_REFUSED(cpukern_transpose(3, in, in, 2, 3), "element_size is 3");
  CHECK_REFUSED(cpukern_transpose(16, in, out, 2, 3), "element_size is 16");
  CHECK_REFUSED(cpukern_transpose(4, NULL, out, 2, 3), "input is null");
  CHECK_REFUSED(cpukern_transpose(4, in, NULL, 2, 3), "output is null");
  CHECK_REFUSED(cpukern_transpose(4, in + 20, in, 2, 3), "overlaps input");
  CHECK_REFUSED(cpukern_transpose(4, in, out, 1ull << 31, 1ull << 31), "overflows");
}

TEST_ONCE(no_memory_for_a_copy) {
  char *matrix = RANDOM(char, 60000), *before = COPY(matrix, 60000);
  fail_allocations_after(0);
  int status = cpukern_transpose(1, matrix, matrix, 200, 300);
  fail_allocations_after(SIZE_MAX);
  CHECK_EQ(status, CPUKERN_ERR_NOMEM);
  CHECK_SAME(matrix, before, 60000);
}

SAMPLE(cpukern_transpose) { return cpukern_transpose(2, data->bytes, data->out, data->large ? 2000 : 5, 1000); }
