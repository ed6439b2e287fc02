#include "gemm_cases.h"

const GemmTypes GEMM_TYPES[] = {{CPUKERN_F32, CPUKERN_F32, CPUKERN_F32},   {CPUKERN_F16, CPUKERN_F16, CPUKERN_F16},
                                {CPUKERN_BF16, CPUKERN_BF16, CPUKERN_F32}, {CPUKERN_BF16, CPUKERN_BF16, CPUKERN_BF16},
                                {CPUKERN_U8, CPUKERN_U8, CPUKERN_U32},     {CPUKERN_I8, CPUKERN_I8, CPUKERN_I32},
                                {CPUKERN_U8, CPUKERN_I8, CPUKERN_I32}};
const GemmTypes GEMM_F32 = {CPUKERN_F32, CPUKERN_F32, CPUKERN_F32};

static bool is_half(cpukern_dtype type) { return type == CPUKERN_F16 || type == CPUKERN_BF16; }
static size_t bytes_of(cpukern_dtype type) {
  return type == CPUKERN_I8 || type == CPUKERN_U8 ? 1 : is_half(type) ? 2 : 4;
}

cpukern_gemm_problem dense_gemm(GemmTypes types, size_t m, size_t n, size_t k, size_t batches, size_t multis) {
  return (cpukern_gemm_problem){.struct_size = sizeof(cpukern_gemm_problem),
                                .a_type = types.a,
                                .b_type = types.b,
                                .c_type = types.c,
                                .m = m,
                                .n = n,
                                .k = k,
                                .batches = batches,
                                .multis = multis,
                                .lda = k,
                                .ldb = n,
                                .ldc = n,
                                .a_batch_stride = m * k,
                                .a_multi_stride = batches * m * k,
                                .b_multi_stride = k * n,
                                .c_batch_stride = m * n,
                                .c_multi_stride = batches * m * n,
                                .alpha = 1};
}

static size_t gap(void) { return one_in(2) ? 0 : (size_t)random_size(1, 20); }

// Nests lines, batches and multis, mostly in that order.
static void nest(size_t length, const size_t counts[3], size_t *strides[3]) {
  int first = one_in(4) ? random_int(0, 2) : 0;
  for (int i = 0; i < 3; i++) {
    int level = (first + i) % 3;
    *strides[level] = length + gap();
    length = *strides[level] * (counts[level] ? counts[level] : 1);
  }
}

cpukern_gemm_problem random_gemm(size_t m, size_t n, size_t k, size_t batches, size_t multis) {
  static const float SCALES[] = {0, 1, -1, 0.5f, -0.3f, 2.75f};
  cpukern_gemm_problem p = dense_gemm(GEMM_TYPES[random_int(0, GEMM_TYPE_COUNT - 1)], m, n, k, batches, multis);
  p.transpose_a = one_in(3), p.transpose_b = one_in(3);
  size_t unused;
  nest(p.transpose_a ? m : k, (size_t[]){p.transpose_a ? k : m, batches, multis},
       (size_t *[]){&p.lda, &p.a_batch_stride, &p.a_multi_stride});
  nest(p.transpose_b ? k : n, (size_t[]){p.transpose_b ? n : k, 1, multis},
       (size_t *[]){&p.ldb, &unused, &p.b_multi_stride});
  nest(n, (size_t[]){m, batches, multis}, (size_t *[]){&p.ldc, &p.c_batch_stride, &p.c_multi_stride});
  if (one_in(8)) p.a_multi_stride = 0;
  if (one_in(3)) p.alpha = SCALES[random_int(0, 5)];
  if (one_in(3)) p.beta = SCALES[random_int(1, 5)];
  return p;
}

static RefGemmMatrix matrix(const void *data, cpukern_dtype type, size_t start, size_t stride, bool transposed) {
  return (RefGemmMatrix){data, type, start, transposed ? 1 : stride, transposed ? stride : 1};
}

// Elements from the first to the last.
static size_t extent(RefGemmMatrix last, size_t rows, size_t columns, size_t count) {
  return rows && columns && count ? last.start + (rows - 1) * last.row_stride + (columns - 1) * last.column_stride + 1
                                  : 0;
}

static void *random_elements(cpukern_dtype type, size_t count) {
  if (type != CPUKERN_F32 && !is_half(type)) return random_integers(count, bytes_of(type));
  float *values = random_floats(count);
  if (type == CPUKERN_F32) return values;
  // Long sums must stay within f16's range.
  for (size_t i = 0; i < count; i++) values[i] /= 4;
  uint16_t *bits = NEW(uint16_t, count);
  ref_gemm_narrow(values, type, count, bits);
  return bits;
}

typedef struct {
  RefGemmMatrix a, b, c;
} Product;

static Product product(const GemmCase *test, size_t multi, size_t batch) {
  const cpukern_gemm_problem *p = &test->problem;
  return (Product){
      matrix(test->a, p->a_type, multi * p->a_multi_stride + batch * p->a_batch_stride, p->lda, p->transpose_a),
      matrix(test->b, p->b_type, multi * p->b_multi_stride, p->ldb, p->transpose_b),
      matrix(test->c, p->c_type, multi * p->c_multi_stride + batch * p->c_batch_stride, p->ldc, false)};
}

GemmCase gemm_case(cpukern_gemm_problem p) {
  GemmCase test = {.problem = p};
  size_t count = p.batches * p.multis, each = p.m * p.n;
  Product last = product(&test, p.multis - 1, p.batches - 1);
  size_t outputs = extent(last.c, p.m, p.n, count);
  test.a = random_elements(p.a_type, extent(last.a, p.m, p.k, count));
  test.b = random_elements(p.b_type, extent(last.b, p.k, p.n, p.multis));
  test.c_bytes = outputs * bytes_of(p.c_type);
  // All ones are a NaN in every float type, which a beta of 0 must not let through.
  test.c = p.beta == 0 ? filled_buffer(0xFF, test.c_bytes) : random_elements(p.c_type, outputs);
  make_read_only(test.a), make_read_only(test.b);
  test.want = NEW(double, count *each), test.tolerance = NEW(double, count *each);
  for (size_t i = 0; i < count; i++) {
    Product one = product(&test, i / p.batches, i % p.batches);
    ref_gemm(p.m, p.n, p.k, p.alpha, one.a, one.b, p.beta, one.c, test.want + i * each, test.tolerance + i * each);
  }
  return test;
}

void *run_gemm_case(const GemmCase *test, bool packed, const cpukern_threads *threads) {
  const cpukern_gemm_problem *p = &test->problem;
  describe(
      "types %d %d %d, m %zu n %zu k %zu, batches %zu multis %zu, transposed %d %d, ld %zu %zu %zu, alpha %g beta %g, "
      "packed %d, kernel %s",
      p->a_type, p->b_type, p->c_type, p->m, p->n, p->k, p->batches, p->multis, p->transpose_a, p->transpose_b, p->lda,
      p->ldb, p->ldc, p->alpha, p->beta, packed, p->kernel ? p->kernel : "any");
  void *c = copy_buffer(test->c, test->c_bytes);
  if (packed) {
    cpukern_packed_b *b;
    CHECK_OK(cpukern_gemm_pack_b(p, test->b, &b));
    CHECK_OK(cpukern_gemm_packed(p, test->a, b, c, threads));
    cpukern_packed_b_free(b);
  } else {
    CHECK_OK(cpukern_gemm(p, test->a, test->b, c, threads));
  }
  return c;
}

void check_gemm_case(const GemmCase *test, const void *got) {
  const cpukern_gemm_problem *p = &test->problem;
  size_t mark = buffer_mark(), size = bytes_of(p->c_type);
  char *only_elements = copy_buffer(test->c, test->c_bytes);
  for (size_t row = 0, next = 0; p->n && row < p->multis * p->batches * p->m; row++) {
    size_t index = row / p->m,
           start = product(test, index / p->batches, index % p->batches).c.start + row % p->m * p->ldc;
    for (size_t column = 0; column < p->n; column++, next++) {
      double value = ref_gemm_get(got, p->c_type, start + column);
      if (!(fabs(value - test->want[next]) <= test->tolerance[next]))
        FAIL("row %zu, column %zu is %.10g, not %.10g within %g", row, column, value, test->want[next],
             test->tolerance[next]);
    }
    memcpy(only_elements + start * size, (const char *)got + start * size, p->n * size);
  }
  CHECK_SAME((const char *)got, only_elements, test->c_bytes);
  release_buffers(mark);
}

cpukern_gemm_kernel *gemm_kernels(const cpukern_gemm_problem *problem, bool packed, size_t *count) {
  cpukern_gemm_kernel *kernels = NEW(cpukern_gemm_kernel, MOST_GEMM_KERNELS);
  CHECK_OK(cpukern_gemm_list_kernels(problem, packed, NULL, 0, kernels, MOST_GEMM_KERNELS, count));
  CHECK(*count >= 1 && *count <= MOST_GEMM_KERNELS);
  return kernels;
}
