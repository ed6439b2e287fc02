// The products of kernel_cblas.h.
#include <sys/mman.h>
#include <unistd.h>

#include "harness.h"

typedef enum { INT8, INT4, PLAIN } Weights;

// The arguments of one call. The flags are plain integers, so that they can hold bad values.
typedef struct {
  Weights weights;
  bool prefill;
  int layout, transa, transb, offsetc;
  size_t m, n, k, lda, ldb, ldc;
  float alpha, beta;
  int8_t oa, ob;
  const void *a, *b;
  int32_t *c;
  const int32_t *oc;
  // Keeps `check_product` from drawing `oc`.
  bool zero_offsets;
} Call;

#define ARGUMENTS(x)                                                                                                \
  x.layout, x.transa, x.transb, x.offsetc, x.m, x.n, x.k, x.alpha, x.a, x.lda, x.oa, x.b, x.ldb, x.ob, x.beta, x.c, \
      x.ldc, x.oc

static int run(Call call) {
  if (call.weights == PLAIN) return cpukern_cblas_gemm_s8s8s32(ARGUMENTS(call));
  if (call.weights == INT8)
    (call.prefill ? prefill_cblas_gemm_s8s8s32 : decode_cblas_gemm_s8s8s32)(ARGUMENTS(call));
  else
    (call.prefill ? prefill_int4_cblas_gemm_s8s8s32 : decode_int4_cblas_gemm_s8s8s32)(ARGUMENTS(call));
  return 0;
}

// The flags that the engine passes, with dense matrices still to be given.
static Call engine_call(Weights weights, size_t m, size_t n, size_t k) {
  return (Call){weights,
                m > 1,
                KernelCblasRowMajor,
                KernelCblasNoTrans,
                KernelCblasTrans,
                KernelCblasFixOffset,
                m,
                n,
                k,
                .lda = k,
                .ldb = k,
                .ldc = n,
                .alpha = 1,
                .zero_offsets = true};
}

static bool by_columns(int layout, int transpose) {
  return (layout == KernelCblasColMajor) != (transpose == KernelCblasTrans || transpose == KernelCblasConjTrans);
}

// A dense row-major matrix as CBLAS would store it, with poison between its lines and none after the last.
static void *stored(const void *dense, size_t rows, size_t columns, size_t size, bool transposed, size_t stride) {
  size_t lines = transposed ? columns : rows, length = transposed ? rows : columns;
  char *copy = new_buffer(lines && length ? ((lines - 1) * stride + length) * size : 0);
  for (size_t i = 0; i < rows; i++)
    for (size_t j = 0; j < columns; j++)
      memcpy(copy + (transposed ? j * stride + i : i * stride + j) * size,
             (const char *)dense + (i * columns + j) * size, size);
  return copy;
}

// Gives the call its weights. For int4, `b` is overwritten with what they stand for.
static void set_weights(Call *call, int8_t *b) {
  size_t n = call->n, k = call->k;
  if (call->weights == PLAIN) {
    bool transposed = by_columns(call->layout, call->transb);
    call->ldb = (transposed ? k : n) + PICK(0, 0, 1, 13);
    call->b = stored(b, k, n, 1, transposed, call->ldb);
  } else if (call->weights == INT8) {
    // The blocks in a checkpoint may lie at any address.
    size_t skew = PICK(0, 0, 1);
    uint8_t *buffer = NEW(uint8_t, ref_packed_int8_size(k, n) + skew);
    ref_pack_int8(k, n, b, buffer + skew);
    make_read_only(buffer);
    call->b = buffer + skew;
    return;
  } else {
    // Repeating one byte gives the largest sums.
    call->b = one_in(6) ? filled_buffer(PICK(0x77, 0x88), k * n / 2) : RANDOM(uint8_t, k * n / 2);
    ref_unpack_int4(k, n, call->b, b);
  }
  make_read_only(call->b);
}

// Runs the call on random matrices, with `gap` more elements in each leading dimension than it needs.
static void check_product(Call call, size_t gap) {
  size_t m = call.m, n = call.n, k = call.k;
  describe("weights %d, m %zu, n %zu, k %zu, flags %d %d %d %d, alpha %g, beta %g, oa %d, ob %d, gap %zu", call.weights,
           m, n, k, call.layout, call.transa, call.transb, call.offsetc, call.alpha, call.beta, call.oa, call.ob, gap);
  int8_t *a = one_in(8) ? filled_buffer(0x80, m * k) : RANDOM(int8_t, m * k), *b = RANDOM(int8_t, k * n);
  int32_t *c = RANDOM(int32_t, m * n);
  bool a_transposed = by_columns(call.layout, call.transa), c_transposed = call.layout == KernelCblasColMajor;
  bool per_column = call.offsetc == KernelCblasRowOffset, per_row = call.offsetc == KernelCblasColOffset;
  size_t offsets = per_column ? n : per_row ? m : 1;
  int32_t *oc = call.zero_offsets ? filled_buffer(0, 4 * offsets) : one_in(4) ? NULL : RANDOM(int32_t, offsets);
  // Small values let roundings show, where large ones saturate.
  int shift = PICK(0, 12);
  for (size_t i = 0; i < m * n; i++) c[i] >>= shift;
  for (size_t i = 0; oc && i < offsets; i++) oc[i] >>= shift;

  call.lda = (a_transposed ? m : k) + gap, call.ldc = (c_transposed ? m : n) + gap;
  call.a = stored(a, m, k, 1, a_transposed, call.lda);
  call.c = stored(c, m, n, 4, c_transposed, call.ldc);
  call.oc = oc;
  set_weights(&call, b);
  make_read_only(call.a), make_read_only(oc);
  CHECK_OK(run(call));

  ref_cblas_gemm(&(CblasProduct){m, n, k, call.alpha, call.beta, call.oa, call.ob, per_row, per_column}, a, b, c, oc);
  size_t extent = m && n ? (c_transposed ? (n - 1) * call.ldc + m : (m - 1) * call.ldc + n) : 0;
  CHECK_SAME(call.c, (int32_t *)stored(c, m, n, 4, c_transposed, call.ldc), extent);
}

static void check_with_random_flags(Weights weights, size_t m, size_t n, size_t k) {
  static const float SCALES[] = {1, 0, -1, 0.5f, -2.25f, 0.1f, 65536, 3e38f, 1e-30f};
  Call call = engine_call(weights, m, n, k);
  call.prefill = one_in(2), call.zero_offsets = false;
  call.layout = random_int(101, 102), call.offsetc = random_int(171, 173);
  call.transa = random_int(111, 114), call.transb = random_int(111, 114);
  call.alpha = SCALES[one_in(2) ? 0 : random_int(0, COUNT_OF(SCALES) - 1)];
  call.beta = SCALES[random_int(0, one_in(2) ? 1 : COUNT_OF(SCALES) - 1)];
  call.oa = PICK(0, 0, 0, -128, 127, 3), call.ob = PICK(0, 0, 0, -128, 127, -5);
  check_product(call, PICK(0, 1, 7));
}

PROPERTY(random_int8) {
  FOR_CASES(150) check_with_random_flags(INT8, random_size(0, 60), random_size(0, 200), random_size(0, 300));
}

PROPERTY(random_int4) {
  FOR_CASES(150) check_with_random_flags(INT4, random_size(0, 60), 8 * random_size(0, 40), 64 * random_size(0, 5));
}

PROPERTY(random_plain) {
  FOR_CASES(150) check_with_random_flags(PLAIN, random_size(0, 100), random_size(0, 200), random_size(0, 300));
}

PROPERTY(several_blocks_of_depth) {
  FOR_CASES(6) {
    check_with_random_flags(INT8, random_size(1, 14), random_int(1, 220), random_int(2040, 4200));
    check_with_random_flags(INT4, random_size(1, 14), 8 * random_int(1, 10), 64 * random_int(120, 140));
    check_with_random_flags(PLAIN, random_size(1, 60), random_int(1, 100), random_int(2040, 4200));
  }
}

// Elements from the first of a matrix to its last, or infinity if its lines overlap.
static double extent_of(size_t rows, size_t columns, bool transposed, size_t stride) {
  size_t lines = transposed ? columns : rows, length = transposed ? rows : columns;
  return !lines || !length ? 0 : stride < length ? INFINITY : (lines - 1.0) * stride + length;
}

PROPERTY(any_arguments) {
  FOR_CASES(400) {
    Call c = engine_call(random_int(INT8, PLAIN), random_size(1, 20), 8 * random_size(1, 10), 64 * random_int(1, 2));
    size_t gap = 0;
    c.layout = random_int(101, 102), c.offsetc = random_int(171, 173);
    c.transa = random_int(111, 114), c.transb = random_int(111, 114), c.prefill = one_in(2);
    c.oa = random_int(-128, 127), c.ob = random_int(-128, 127), c.beta = 1;
    DISTORT(size_t, &c.m, &c.n, &c.k, &gap);
    if (one_in(4)) DISTORT(int, &c.layout, &c.transa, &c.transb, &c.offsetc);
    if (one_in(4)) DISTORT(float, &c.alpha, &c.beta);
    describe("weights %d, m %zu, n %zu, k %zu, flags %d %d %d %d, alpha %g, beta %g, gap %zu", c.weights, c.m, c.n, c.k,
             c.layout, c.transa, c.transb, c.offsetc, c.alpha, c.beta, gap);
    bool a_transposed = by_columns(c.layout, c.transa), c_transposed = c.layout == KernelCblasColMajor;
    c.lda = (a_transposed ? c.m : c.k) + gap, c.ldb = by_columns(c.layout, c.transb) ? c.k : c.n;
    c.ldc = (c_transposed ? c.m : c.n) + gap;
    c.a = NOWHERE(1), c.b = NOWHERE(2), c.c = NOWHERE(3), c.oc = NEW(int32_t, 1);
    bool valid = c.layout >= 101 && c.layout <= 102 && c.transa >= 111 && c.transa <= 114 && c.transb >= 111 &&
                 c.transb <= 114 && c.offsetc >= 171 && c.offsetc <= 173 && isfinite(c.alpha) && isfinite(c.beta) &&
                 (c.weights != INT4 || (c.k % 64 == 0 && c.n % 8 == 0));
    double outputs = (double)c.m * c.n;
    double largest = fmax(extent_of(c.m, c.k, a_transposed, c.lda), extent_of(c.m, c.n, c_transposed, c.ldc));
    CHECK_ANY_CALL(((Demand){valid, outputs, fmax(largest, 0.5 * c.k * c.n), outputs * c.k}), check_product(c, gap),
                   run(c));
  }
}

TEST(engine_calls) {
  size_t m = 0;
  FOR_CASES(20) {
    m += m < 16 ? 1 : 21;
    size_t k = 128 * random_size(3, m < 16 ? 56 : 8);
    check_product(engine_call(INT8, m, PICK(32, 64), k), -k % 4096);
    check_product(engine_call(INT4, m, 256, k / 2), 0);
  }
}

TEST(engine_calls_of_other_sizes) {
  FOR_CASES(60)
  check_product(engine_call(INT8, random_size(1, 110), 16 * random_int(1, 4), 8 * random_size(1, 200)), PICK(0, 3));
  FOR_CASES(30)
  check_product(engine_call(INT4, random_size(1, 60), 8 * random_int(1, 9), 64 * random_size(1, 30)), PICK(0, 3));
  // These weights do not stay in the cache from one block of rows to the next.
  if (!scaled_down()) check_product(engine_call(INT8, 51, 64, 8336), 0);
}

PROPERTY(engine_calls_of_one_row) {
  FOR_CASES(40) check_product(engine_call(INT8, 1, PICK(32, 64), 16 * random_int(1, one_in(2) ? 40 : 300)), 0);
}

// All of A, and all of B, are one value.
static void check_constants(size_t m, size_t k, int a, int b, int offset, int32_t want) {
  for (Weights weights = INT8; weights <= PLAIN; weights++) {
    if (weights == INT4 && (k % 64 || b % 16)) continue;
    describe("weights %d, m %zu, k %zu, a %d, b %d, offset %d", weights, m, k, a, b, offset);
    size_t n = weights == INT8 ? 32 : 8;
    Call call = engine_call(weights, m, n, k);
    call.a = filled_buffer(a, m * k), call.c = NEW(int32_t, m * n), call.oa = call.ob = offset;
    call.b = filled_buffer(weights == INT4 ? (b & 0xF0) / 16 * 17 : b, weights == INT4 ? n * k / 2 : n * k);
    if (weights == INT8) {
      void *packed = new_buffer(ref_packed_int8_size(k, n));
      reorder_B_gemm(KernelCblasColMajor, KernelCblasNoTrans, k, n, k, call.b, packed);
      call.b = packed;
    }
    CHECK_OK(run(call));
    for (size_t i = 0; i < m * n; i++) CHECK_EQ(call.c[i], want);
  }
}

TEST(known_traps) {
  check_constants(3, 64, -128, -128, 0, 1048576);
  size_t rows[] = {1, 2, 7, scaled_down() ? 13 : 320};
  for (size_t i = 0; i < COUNT_OF(rows); i++) check_constants(rows[i], 7168, 127, -128, 0, -116523008);
  check_constants(1, 7168, 127, 127, 0, 115612672);
  check_constants(2, 1041, 127, 127, 0, 16790289);
  check_constants(1, 1, -128, -128, -128, 65536);
  // The stored column sums have wrapped at this depth, and the product wraps too.
  check_constants(1, 131136, 2, -128, 1, 3 * -127 * 131136);
  check_constants(1, 131136, -128, -128, 0, (int32_t)(16384u * 131136));
}

TEST(ties_round_away_from_zero) {
  Call call = engine_call(PLAIN, 1, 6, 1);
  call.a = (int8_t[]){1}, call.b = (int8_t[]){1, 3, 5, -1, -3, -5}, call.c = NEW(int32_t, 6), call.alpha = 0.5f;
  CHECK_OK(run(call));
  CHECK_SAME(call.c, ((int32_t[]){1, 2, 3, -1, -2, -3}), 6);
}

TEST(empty_dimensions_take_null) {
  for (Weights weights = INT8; weights <= PLAIN; weights++) {
    begin_capture(STDERR_FILENO);
    CHECK_OK(run(engine_call(weights, 0, 8, 64)));
    CHECK_OK(run(engine_call(weights, 3, 0, 64)));
    Call call = engine_call(weights, 1, 8, 0);
    call.c = filled_buffer(1, 32), call.beta = 2, call.oc = &(int32_t){3}, call.oa = call.ob = 5;
    CHECK_OK(run(call));
    CHECK_EQ(strlen(end_capture()), 0);
    for (int j = 0; j < 8; j++) CHECK_EQ(call.c[j], 2 * 0x01010101 + 3);
  }
}

// Every row of C ends, or starts, at a page that may be neither read nor written.
PROPERTY(neighbouring_columns_are_left_alone) {
  size_t page = (size_t)getpagesize();
  FOR_CASES(30) {
    Call call = engine_call(random_int(INT8, PLAIN), random_int(1, 9), 8 * random_int(1, 9), 64);
    if (call.weights != INT4) call.n -= random_int(0, 7);
    if (one_in(2)) call.n = PICK(32, 64);
    size_t m = call.m, n = call.n;
    describe("weights %d, m %zu, n %zu", call.weights, m, n);
    char *pages = sparse_buffer((2 * m + 1) * page);
    for (size_t row = 0; row <= m; row++) CHECK_EQ(mprotect(pages + 2 * row * page, page, PROT_NONE), 0);
    call.c = (int32_t *)(pages + page) + (one_in(2) ? 0 : page / 4 - n), call.ldc = page / 2;
    call.a = RANDOM(int8_t, m * 64), call.beta = PICK(0, 0, 0, 1, 2);
    int8_t *b = RANDOM(int8_t, 64 * n);
    set_weights(&call, b);
    CHECK_OK(run(call));
    int32_t *want = filled_buffer(0, 4 * m * n);
    ref_cblas_gemm(&(CblasProduct){m, n, 64, .alpha = 1}, call.a, b, want, NULL);
    for (size_t row = 0; row < m; row++) CHECK_SAME(call.c + row * call.ldc, want + row * n, n);
  }
}

TEST(leading_dimensions_past_32_bits) {
  const size_t m = 3, n = 32, k = 64, far = (size_t)1 << 31;
  int8_t *a = RANDOM(int8_t, m * k), *b = RANDOM(int8_t, k * n), *far_a = sparse_buffer(2 * far + k);
  int32_t *want = NEW(int32_t, m * n), *far_c = sparse_buffer(4 * (2 * far + n));
  for (size_t row = 0; row < m; row++) memcpy(far_a + row * far, a + row * k, k);
  for (Weights weights = INT8; weights <= PLAIN; weights++) {
    Call call = engine_call(weights, m, n, k);
    call.a = far_a, call.c = far_c, call.lda = call.ldc = far;
    set_weights(&call, b);
    CHECK_OK(run(call));
    ref_cblas_gemm(&(CblasProduct){m, n, k, .alpha = 1}, a, b, want, NULL);
    for (size_t row = 0; row < m; row++) CHECK_SAME(far_c + row * far, want + row * n, n);
  }
}

TEST(engine_symbols_start_no_thread_and_stop_allocating) {
  const size_t n = 256, k = scaled_down() ? 128 : 2048;
  int8_t *a = RANDOM(int8_t, 64 * k), *b = RANDOM(int8_t, k * n), *packed = NEW(int8_t, ref_packed_int8_size(k, n));
  int32_t *c = NEW(int32_t, 64 * n);
  size_t before = 0;
  for (int round = 0; round < 2; round++) {
    before = allocations();
    CHECK_EQ(get_reorder_B_size(KernelCblasRowMajor, KernelCblasNoTrans, k, n), ref_packed_int8_size(k, n));
    reorder_B_gemm(KernelCblasColMajor, KernelCblasNoTrans, k, n, k, b, packed);
    for (int variant = 0; variant < 16; variant++) {
      Call call = engine_call(variant & 1 ? INT4 : INT8, variant & 2 ? 64 : 1, variant & 8 ? 64 : n, k);
      call.a = a, call.b = packed, call.c = c, call.prefill = variant & 4;
      run(call);
    }
  }
  CHECK_EQ(allocations(), before);
  CHECK_EQ(threads_started(), 0);
}

TEST_ONCE(scratch_is_bounded) {
  const size_t m = scaled_down() ? 40 : 6000, n = 512, k = 4160;
  for (Weights weights = INT8; weights <= PLAIN; weights++) {
    Call call = engine_call(weights, m, n, k);
    call.a = sparse_buffer(m * k), call.b = sparse_buffer((k + 4) * n), call.c = sparse_buffer(4 * m * n);
    WITH_BOUNDED_SCRATCH CHECK_OK(run(call));
  }
}

static void check_refused(Call call, const char *message) {
  describe("weights %d, prefill %d: %s", call.weights, call.prefill, message);
  if (call.weights == PLAIN)
    CHECK_REFUSED(run(call), message);
  else
    CHECK_REFUSED_ON_STDERR(run(call), message);
}

#define REFUSED(change, message)  \
  do {                            \
    Call call = good;             \
    change;                       \
    check_refused(call, message); \
  } while (0)

TEST_ONCE(refusals) {
  for (int variant = 0; variant < 5; variant++) {
    Call good = engine_call(variant / 2, 3, 16, 64);
    good.prefill = variant % 2;
    good.a = RANDOM(int8_t, 3 * 64), good.b = RANDOM(int8_t, 68 * 16), good.c = NEW(int32_t, 3 * 16);
    REFUSED(call.layout = 103, "layout is 103");
    REFUSED(call.transa = -1, "transa is -1");
    REFUSED(call.transb = 115, "transb is 115");
    REFUSED(call.offsetc = 0, "offsetc is 0");
    REFUSED(call.lda = 63, "lda is 63");
    REFUSED((call.transa = KernelCblasTrans, call.lda = 2), "lda is 2");
    REFUSED(call.ldc = 15, "ldc is 15");
    REFUSED(call.lda = SIZE_MAX, "overflow");
    REFUSED(call.ldc = SIZE_MAX / 4, "overflow");
    REFUSED(call.n = call.ldc = SIZE_MAX - 7, "overflow");
    REFUSED(call.alpha = NAN, "alpha is NaN");
    REFUSED(call.beta = -INFINITY, "beta is -inf");
    REFUSED(call.a = NULL, "a is null");
    REFUSED(call.b = NULL, "b is null");
    REFUSED(call.c = NULL, "c is null");
    REFUSED(call.c = (int32_t *)((char *)call.c + 1), "aligned");
    REFUSED(call.a = call.c, "overlaps");
    REFUSED(call.oc = call.c + 1, "overlaps");
    if (good.weights == PLAIN) REFUSED(call.ldb = 63, "ldb is 63");
    if (good.weights == INT4) REFUSED(call.k = 32, "k is 32");
    if (good.weights == INT4) REFUSED(call.n = 12, "n is 12");
  }
}

static int run_sample_call(Weights weights, bool prefill, const SampleData *data) {
  Call call = data->large ? engine_call(weights, 200, 256, 2048) : engine_call(weights, 2, 32, 128);
  call.a = data->bytes, call.b = data->bytes + MIB, call.c = data->out, call.prefill = prefill;
  if (weights != INT8) return run(call);
  // The output lends room for the packed weights, which are no part of the result.
  int8_t *packed = (int8_t *)data->out + MIB;
  reorder_B_gemm(KernelCblasColMajor, KernelCblasNoTrans, call.k, call.n, call.k, call.b, packed);
  call.b = packed;
  int status = run(call);
  memset(packed, 0, ref_packed_int8_size(call.k, call.n));
  return status;
}

SAMPLE(cpukern_cblas_gemm_s8s8s32) { return run_sample_call(PLAIN, false, data); }
SAMPLE(decode_cblas_gemm_s8s8s32) { return run_sample_call(INT8, false, data); }
SAMPLE(prefill_cblas_gemm_s8s8s32) { return run_sample_call(INT8, true, data); }
SAMPLE(decode_int4_cblas_gemm_s8s8s32) { return run_sample_call(INT4, false, data); }
SAMPLE(prefill_int4_cblas_gemm_s8s8s32) { return run_sample_call(INT4, true, data); }
