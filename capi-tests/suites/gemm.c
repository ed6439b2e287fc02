// cpukern_gemm and its packed form: results.
#include "gemm_cases.h"

static bool starts_with(const char *text, const char *start) { return strncmp(text, start, strlen(start)) == 0; }

// Checks the default kernel, packed and not, against the reference. Each other kernel of the same instruction set must
// give the same bits. Older ones are checked against the reference.
static void check_every_route(cpukern_gemm_problem problem) {
  GemmCase test = gemm_case(problem);
  char *first = run_gemm_case(&test, false, NULL), level[32];
  check_gemm_case(&test, first);
  for (int packed = 0; packed < 2; packed++) {
    size_t count;
    cpukern_gemm_kernel *kernels = gemm_kernels(&problem, packed, &count);
    snprintf(level, sizeof level, "%.*s", (int)strcspn(kernels[0].name, "_") + 1, kernels[0].name);
    for (size_t i = 0; i < count; i++) {
      size_t mark = buffer_mark();
      test.problem.kernel = kernels[i].name;
      char *got = run_gemm_case(&test, packed, NULL);
      if (starts_with(kernels[i].name, level))
        CHECK_SAME(got, first, test.c_bytes);
      else
        check_gemm_case(&test, got);
      release_buffers(mark);
    }
  }
}

static size_t some(int most) { return (size_t)random_size(1, most); }
static size_t repeats(void) { return one_in(3) ? some(5) : 1; }

PROPERTY(small_problems) {
  FOR_CASES(250) {
    size_t n = one_in(3) ? 16 * some(8) : some(140), k = one_in(2) ? 4 * some(20) : some(80);
    check_every_route(random_gemm(some(40), n, k, repeats(), repeats()));
  }
}

PROPERTY(one_long_dimension) {
  FOR_CASES(15) check_every_route(random_gemm(some(18), some(90), (size_t)random_int(400, 4500), 1, some(2)));
  FOR_CASES(15) check_every_route(random_gemm(some(18), (size_t)random_int(400, 4500), some(90), 1, some(2)));
  FOR_CASES(15) check_every_route(random_gemm((size_t)random_int(100, 2500), some(40), some(40), some(2), 1));
}

TEST(many_blocks) {
  if (scaled_down()) skip("too slow for an emulator");
  FOR_CASES(3)
  check_every_route(
      random_gemm((size_t)random_int(7, 70), (size_t)random_int(520, 600), (size_t)random_int(1030, 2100), 1, 1));
  FOR_CASES(3)
  check_every_route(random_gemm((size_t)random_int(520, 600), (size_t)random_int(520, 600), some(60), 1, 1));
}

// Plain products, which the tiles sum straight into C: several blocks each way, with rows that share a copy of A.
TEST(many_blocks_summed_in_c) {
  if (scaled_down()) skip("too slow for an emulator");
  FOR_CASES(3) {
    cpukern_gemm_problem problem =
        random_gemm((size_t)random_int(49, 64), (size_t)random_int(270, 330), (size_t)random_int(2050, 2200), 1, 1);
    problem.alpha = 1, problem.beta = 0;
    check_every_route(problem);
  }
}

PROPERTY(few_rows_by_a_transposed_b) {
  FOR_GEMM_TYPES(types) FOR_CASES(4) {
    size_t k = one_in(3) ? some(9000) : 4 * some(2300);
    cpukern_gemm_problem problem = dense_gemm(*types, some(14), some(150), k, 1, 1);
    problem.transpose_b = true, problem.ldb = k + (size_t)PICK(0, 100);
    check_every_route(problem);
  }
}

// With AVX2 these sweep B, over one or several slices of the depth and parts of the columns.
PROPERTY(few_rows_by_a_wide_b) {
  FOR_GEMM_TYPES(types) FOR_CASES(3) {
    size_t m = some(100), n = 127 + some(700), k = 31 + some(4000);
    while (m * n * k > (scaled_down() ? 1e6 : 12e6)) one_in(2) ? (m = m / 2 + 1) : (k = k / 2 + 1);
    cpukern_gemm_problem problem = dense_gemm(*types, m, n, k, 1, some(2));
    if (one_in(3)) problem.transpose_a = true, problem.lda = m;
    check_every_route(problem);
  }
}

// So large a B is swept by twice as many rows.
TEST(many_rows_by_a_distant_b) {
  if (scaled_down()) skip("too slow for an emulator");
  GemmCase test = gemm_case(dense_gemm(GEMM_F32, (size_t)random_int(90, 96), 1000 + some(30), 1600 + some(30), 1, 1));
  check_gemm_case(&test, run_gemm_case(&test, false, NULL));
}

PROPERTY(many_small_products) {
  FOR_CASES(8)
  check_every_route(random_gemm(some(9), some(20), some(20), (size_t)random_int(20, 40), (size_t)random_int(20, 40)));
}

// Elements from the first of an operand to its last, or infinity if its lines overlap.
static double extent_of(size_t lines, size_t length, size_t stride, double steps) {
  return !lines || !length ? 0 : stride < length ? INFINITY : steps + (lines - 1.0) * stride + length;
}

// In some order of rows, batches and multis, each stride clears all that is nested inside it.
static bool outputs_differ(const cpukern_gemm_problem *p) {
  const double counts[] = {p->m, p->batches, p->multis}, strides[] = {p->ldc, p->c_batch_stride, p->c_multi_stride};
  for (int order = 0; order < 6; order++) {
    double extent = p->n;
    for (int i = 0; i < 3; i++) {
      int level = (order + (order < 3 ? i : 2 * i)) % 3;
      if (counts[level] > 1)
        extent = strides[level] < extent ? INFINITY : extent + (counts[level] - 1) * strides[level];
    }
    if (isfinite(extent)) return true;
  }
  return false;
}

static Demand demand_of(const cpukern_gemm_problem *p) {
  bool known = false;
  FOR_GEMM_TYPES(types) known |= types->a == p->a_type && types->b == p->b_type && types->c == p->c_type;
  double batch = p->batches - 1.0, multi = p->multis - 1.0, outputs = (double)p->m * p->n * p->batches * p->multis;
  double a = extent_of(p->transpose_a ? p->k : p->m, p->transpose_a ? p->m : p->k, p->lda,
                       batch * p->a_batch_stride + multi * p->a_multi_stride);
  double b = extent_of(p->transpose_b ? p->n : p->k, p->transpose_b ? p->k : p->n, p->ldb, multi * p->b_multi_stride);
  double c = extent_of(p->m, p->n, p->ldc, batch * p->c_batch_stride + multi * p->c_multi_stride);
  return (Demand){known && outputs_differ(p), outputs, fmax(fmax(a, b), c), 4 * outputs * (p->k + 10.0)};
}

// The query and the packing of an empty B touch no operand, so they can be asked anything.
static void call_without_operands(const cpukern_gemm_problem *p) {
  cpukern_gemm_kernel kernel;
  cpukern_packed_b *packed = NULL;
  size_t threads = 2;
  DISTORT(size_t, &threads);
  CHECK(cpukern_gemm_info(p, one_in(2), NULL, threads, &kernel) != CPUKERN_ERR_FAILURE);
  CHECK(cpukern_gemm_list_kernels(p, one_in(2), NULL, threads, &kernel, 1, &(size_t){0}) != CPUKERN_ERR_FAILURE);
  if (!p->k || !p->n || !p->multis) CHECK(cpukern_gemm_pack_b(p, NOWHERE(1), &packed) != CPUKERN_ERR_FAILURE);
  cpukern_packed_b_free(packed);
}

PROPERTY(any_arguments) {
  FOR_CASES(300) {
    size_t sizes[] = {some(20), some(70), some(40), repeats(), repeats()};
    if (one_in(2)) DISTORT(size_t, sizes, sizes + 1, sizes + 2, sizes + 3, sizes + 4);
    cpukern_gemm_problem p = random_gemm(sizes[0], sizes[1], sizes[2], sizes[3], sizes[4]);
    DISTORT(size_t, &p.m, &p.n, &p.k, &p.batches, &p.multis, &p.lda, &p.ldb, &p.ldc, &p.a_batch_stride,
            &p.a_multi_stride, &p.b_multi_stride, &p.c_batch_stride, &p.c_multi_stride);
    if (one_in(8)) DISTORT(int, (int *)&p.a_type, (int *)&p.b_type, (int *)&p.c_type);
    describe(
        "types %d %d %d, m %zu n %zu k %zu, batches %zu multis %zu, transposed %d %d, ld %zu %zu %zu, strides %zu %zu "
        "%zu %zu %zu",
        p.a_type, p.b_type, p.c_type, p.m, p.n, p.k, p.batches, p.multis, p.transpose_a, p.transpose_b, p.lda, p.ldb,
        p.ldc, p.a_batch_stride, p.a_multi_stride, p.b_multi_stride, p.c_batch_stride, p.c_multi_stride);
    call_without_operands(&p);
    CHECK_ANY_CALL(demand_of(&p), check_every_route(p), cpukern_gemm(&p, NOWHERE(1), NOWHERE(2), NOWHERE(3), NULL));
  }
}

TEST(empty_dimensions) {
  for (int empty = 0; empty < 5; empty++) {
    FOR_CASES(10)
    check_every_route(random_gemm(empty == 0 ? 0 : 7, empty == 1 ? 0 : 19, empty == 2 ? 0 : 5, empty == 3 ? 0 : 2,
                                  empty == 4 ? 0 : 2));
  }
  cpukern_gemm_problem problem = dense_gemm(GEMM_F32, 0, 3, 4, 1, 1);
  CHECK_OK(cpukern_gemm(&problem, NULL, NULL, NULL, NULL));
  problem = dense_gemm(GEMM_F32, 1, 2, 0, 1, 1);
  problem.alpha = INFINITY, problem.beta = 3;
  float c[] = {1, -2}, want[] = {3, -6};
  CHECK_OK(cpukern_gemm(&problem, NULL, NULL, c, NULL));
  CHECK_SAME(c, want, 2);
}

// Every element of A is `a`, and of B `b`.
static void check_constant(GemmTypes types, size_t m, size_t k, int a, int b, uint32_t want) {
  enum { N = 70 };
  size_t mark = buffer_mark();
  GemmCase test = {dense_gemm(types, m, N, k, 1, 1),
                   filled_buffer(a, m * k),
                   filled_buffer(b, k * N),
                   NEW(int, m *N),
                   4 * m * N,
                   NULL,
                   NULL};
  for (int packed = 0; packed < 2; packed++) {
    uint32_t *got = run_gemm_case(&test, packed, NULL);
    for (size_t i = 0; i < m * N; i++) CHECK_EQ(got[i], want);
  }
  release_buffers(mark);
}

TEST(extreme_bytes) {
  GemmTypes u8s8 = {CPUKERN_U8, CPUKERN_I8, CPUKERN_I32}, s8s8 = {CPUKERN_I8, CPUKERN_I8, CPUKERN_I32},
            u8u8 = {CPUKERN_U8, CPUKERN_U8, CPUKERN_U32};
  for (size_t m = 1; m < 30; m = 3 * m - 1) {
    check_constant(u8s8, m, 2, 255, 127, 64770);
    check_constant(u8s8, m, 2, 255, -128, (uint32_t)-65280);
    check_constant(s8s8, m, 64, -128, -128, 1048576);
    check_constant(s8s8, m, 7168, 127, -128, (uint32_t)-116523008);
    check_constant(s8s8, m, 1041, 127, 127, 16790289);
  }
  check_constant(u8u8, 2, 40000, 255, 255, 2601000000u);
  check_constant(u8u8, 2, 70000, 255, 255, 256782704);
}

static void run_backwards(void *calls, size_t count, cpukern_task task, void *argument) {
  ++*(int *)calls;
  while (count > 0) task(argument, --count);
}

TEST(threads_change_no_bit) {
  int calls = 0;
  cpukern_threads host = {sizeof host, 65, run_backwards, &calls};
  FOR_CASES(6) {
    GemmCase test =
        gemm_case(random_gemm(some(50) + 10, (size_t)random_int(250, 400), (size_t)random_int(600, 1100), 1, 1));
    bool packed = one_in(2);
    char *alone = run_gemm_case(&test, packed, cpukern_calling_thread());
    check_gemm_case(&test, alone);
    CHECK_SAME((char *)run_gemm_case(&test, packed, NULL), alone, test.c_bytes);
    CHECK_SAME((char *)run_gemm_case(&test, packed, &host), alone, test.c_bytes);
  }
  CHECK(calls > 0 || scaled_down());
}

TEST(a_row_does_not_depend_on_the_others) {
  FOR_GEMM_TYPES(types) FOR_CASES(2) {
    cpukern_gemm_problem problem = dense_gemm(*types, 1, some(200), some(700), 37, 1);
    if (one_in(2)) problem.transpose_b = true, problem.ldb = problem.k;
    GemmCase test = gemm_case(problem);
    char *all = run_gemm_case(&test, false, NULL);
    test.problem.batches = 1;
    CHECK_SAME((char *)run_gemm_case(&test, one_in(2), NULL), all, test.c_bytes / 37);
  }
}

TEST(a_packed_b_serves_any_rows_and_outlives_its_source) {
  FOR_GEMM_TYPES(types) FOR_CASES(1) {
    GemmCase test = gemm_case(dense_gemm(*types, 61, 75, 130, 1, 1));
    char *want = run_gemm_case(&test, false, NULL);
    cpukern_packed_b *packed;
    size_t mark = buffer_mark(), b_bytes = 75 * 130 *
                                           (types->b == CPUKERN_F32                              ? 4
                                            : types->c == CPUKERN_I32 || types->c == CPUKERN_U32 ? 1
                                                                                                 : 2);
    test.problem.m = some(61);
    CHECK_OK(cpukern_gemm_pack_b(&test.problem, copy_buffer(test.b, b_bytes), &packed));
    release_buffers(mark);
    for (test.problem.m = 1; test.problem.m <= 61; test.problem.m += 5) {
      size_t bytes = test.c_bytes / 61 * test.problem.m;
      char *got = NEW(char, bytes);
      CHECK_OK(cpukern_gemm_packed(&test.problem, test.a, packed, got, NULL));
      CHECK_SAME(got, want, bytes);
    }
    cpukern_packed_b_free(packed);
  }
  cpukern_packed_b_free(NULL);
}

TEST_ONCE(strides_past_32_bits) {
  if (scaled_down()) skip("an emulator may lack the address space");
  size_t far = (size_t)1 << 31, count;
  float *a = sparse_buffer(4 * (far + 2)), *b = sparse_buffer(4 * (far + 2)), *c = sparse_buffer(4 * (far + 2));
  a[0] = 1, a[1] = a[far] = 2, a[far + 1] = 3, b[0] = 4, b[1] = b[far] = 5, b[far + 1] = 6;
  cpukern_gemm_problem problem = dense_gemm(GEMM_F32, 2, 2, 2, 1, 1);
  problem.lda = problem.ldb = problem.ldc = far;
  for (int transposes = 0; transposes < 4; transposes++) {
    problem.transpose_a = transposes & 1, problem.transpose_b = transposes & 2, problem.kernel = NULL;
    cpukern_gemm_kernel *kernels = gemm_kernels(&problem, false, &count);
    for (size_t i = 0; i < count; i++) {
      problem.kernel = kernels[i].name, c[0] = c[1] = c[far] = c[far + 1] = 0;
      CHECK_OK(cpukern_gemm(&problem, a, b, c, NULL));
      CHECK(c[0] == 14 && c[1] == 17 && c[far] == 23 && c[far + 1] == 28);
    }
  }
}

TEST_ONCE(scratch_is_bounded) {
  size_t size = scaled_down() ? 200 : 1500;
  float *a = sparse_buffer(4 * size * size), *c = sparse_buffer(4 * size * size);
  cpukern_gemm_problem problem = dense_gemm(GEMM_F32, size, size, size, 1, 1);
  problem.transpose_a = problem.transpose_b = true, problem.beta = 2;
  WITH_BOUNDED_SCRATCH CHECK_OK(cpukern_gemm(&problem, a, a, c, NULL));
}

TEST_ONCE(small_products_start_no_thread) {
  GemmCase test = gemm_case(dense_gemm(GEMM_F32, 64, 64, 64, 1, 1));
  for (int i = 0; i < 50; i++) run_gemm_case(&test, false, NULL);
  CHECK_EQ(threads_started(), 0);
}

static cpukern_gemm_problem sample_problem(GemmTypes types, const SampleData *data) {
  return data->large ? dense_gemm(types, 150, 500, 600, 1, 1) : dense_gemm(types, 9, 21, 30, 1, 1);
}

SAMPLE(cpukern_gemm) {
  cpukern_gemm_problem problem = sample_problem(GEMM_F32, data);
  return cpukern_gemm(&problem, data->floats, data->floats + 1, data->out, NULL);
}

SAMPLE_THAT_ALLOCATES(cpukern_gemm_packed) {
  cpukern_gemm_problem problem = sample_problem((GemmTypes){CPUKERN_I8, CPUKERN_I8, CPUKERN_I32}, data);
  cpukern_packed_b *packed = NULL;
  int status = cpukern_gemm_pack_b(&problem, data->bytes + 1, &packed);
  if (status == 0) status = cpukern_gemm_packed(&problem, data->bytes, packed, data->out, NULL);
  cpukern_packed_b_free(packed);
  return status;
}
