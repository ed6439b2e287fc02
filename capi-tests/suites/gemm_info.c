// The kernel query, forcing, CPUKERN_VERBOSE, and what cpukern_gemm refuses.
#include <unistd.h>

#include "gemm_cases.h"

static cpukern_gemm_kernel info(cpukern_gemm_problem problem, bool packed, const char *isa, size_t threads) {
  cpukern_gemm_kernel kernel;
  CHECK_OK(cpukern_gemm_info(&problem, packed, isa, threads, &kernel));
  CHECK(kernel.chosen);
  return kernel;
}

static cpukern_gemm_problem f32(size_t m, size_t n, size_t k) { return dense_gemm(GEMM_F32, m, n, k, 1, 1); }

TEST(each_method_is_the_default_somewhere) {
  CHECK_EQ(info(dense_gemm(GEMM_F32, 1, 900, 900, 8, 1), false, NULL, 0).method, CPUKERN_GEMV_BATCHED);
  CHECK_EQ(info(f32(1, 900, 900), true, NULL, 0).method, CPUKERN_GEMV_PRETRANSPOSED);
  CHECK_EQ(info(f32(1, 900, 900), false, NULL, 0).method, CPUKERN_GEMV_NATIVE);
  CHECK_EQ(info(f32(32, 32, 32), false, NULL, 0).method, CPUKERN_GEMM_NATIVE);
  cpukern_gemm_problem large = f32(900, 900, 900);
  CHECK_EQ(info(large, false, NULL, 0).method, CPUKERN_GEMM_HYBRID);
  large.transpose_a = true;
  CHECK_EQ(info(large, false, NULL, 0).method, CPUKERN_GEMM_INTERLEAVED);
}

PROPERTY(the_list_agrees_with_the_query_and_with_forcing) {
  FOR_CASES(30) {
    cpukern_gemm_problem problem = random_gemm((size_t)random_size(0, 500), (size_t)random_size(0, 500),
                                               (size_t)random_size(0, 500), (size_t)PICK(1, 3), 1);
    bool packed = one_in(2);
    size_t count, again;
    cpukern_gemm_kernel *kernels = gemm_kernels(&problem, packed, &count);
    CHECK(strcmp(kernels[0].name, info(problem, packed, NULL, 0).name) == 0);
    CHECK_OK(cpukern_gemm_list_kernels(&problem, packed, NULL, 0, NEW(cpukern_gemm_kernel, 1), 1, &again));
    CHECK_EQ(again, count);
    for (size_t i = 0; i < count; i++) {
      CHECK_EQ(kernels[i].chosen, i == 0);
      for (size_t j = 0; j < count; j++) CHECK(i == j || !strstr(kernels[j].name, kernels[i].name));
    }
    size_t wanted = (size_t)random_int(0, (int)count - 1), first = 0;
    problem.kernel = kernels[wanted].name;
    CHECK(gemm_kernels(&problem, packed, &again)[wanted].chosen);
    problem.kernel = strchr(kernels[wanted].name, '_');
    while (!strstr(kernels[first].name, problem.kernel)) first++;
    CHECK(strcmp(info(problem, packed, NULL, 0).name, kernels[first].name) == 0);
    problem.kernel = NULL, problem.method = kernels[wanted].method;
    CHECK_EQ(info(problem, packed, NULL, 0).method, problem.method);
  }
}

TEST(the_query_takes_a_cap_a_thread_count_and_no_strides) {
  cpukern_gemm_problem problem = {.struct_size = sizeof problem,
                                  .a_type = CPUKERN_F32,
                                  .b_type = CPUKERN_F32,
                                  .c_type = CPUKERN_F32,
                                  .m = 1000,
                                  .n = 1000,
                                  .k = 1000,
                                  .batches = 2,
                                  .multis = 2};
  CHECK(strstr(info(problem, false, "portable", 0).name, "portable_"));
  CHECK(strcmp(info(problem, false, cpukern_isa(), 0).name, info(problem, false, NULL, 0).name) == 0);
  CHECK_EQ(info(problem, false, NULL, 0).threads, cpukern_num_threads());
  CHECK_EQ(info(problem, false, NULL, 7).threads, 7);
  CHECK_EQ(info(f32(8, 8, 8), false, NULL, 7).threads, 1);
}

TEST(verbose_names_the_kernel_that_the_query_does) {
  setenv("CPUKERN_VERBOSE", "1", true);
  FOR_CASES(30) {
    GemmCase test = gemm_case(
        random_gemm((size_t)random_size(0, 99), (size_t)random_size(1, 300), (size_t)random_size(1, 300), 1, 1));
    bool packed = one_in(2);
    char shape[64], kernel[96];
    snprintf(shape, sizeof shape, " m=%zu n=%zu k=%zu ", test.problem.m, test.problem.n, test.problem.k);
    snprintf(kernel, sizeof kernel, " kernel=%s threads=1 time=", info(test.problem, packed, NULL, 0).name);
    begin_capture(STDERR_FILENO);
    run_gemm_case(&test, packed, cpukern_calling_thread());
    const char *line = end_capture();
    CHECK(strstr(line, shape) && strstr(line, kernel) && strchr(line, '\n') == line + strlen(line) - 1);
  }
}

TEST_ONCE(it_is_silent_by_default) {
  unsetenv("CPUKERN_VERBOSE");
  GemmCase test = gemm_case(f32(3, 4, 5));
  begin_capture(STDERR_FILENO);
  run_gemm_case(&test, false, NULL);
  CHECK_EQ(strlen(end_capture()), 0);
}

// Changes a good problem, and expects both the product and the query to refuse it.
#define CHECK_BAD_PROBLEM(status, change, message)                                      \
  do {                                                                                  \
    cpukern_gemm_problem p = good;                                                      \
    change;                                                                             \
    CHECK_REFUSED_WITH(status, cpukern_gemm(&p, a, b, c, NULL), message);               \
    CHECK_REFUSED_WITH(status, cpukern_gemm_info(&p, false, NULL, 0, kernel), message); \
  } while (0)

TEST_ONCE(bad_problems) {
  cpukern_gemm_problem good = dense_gemm(GEMM_F32, 3, 4, 5, 2, 2);
  float *a = random_floats(60), *b = random_floats(40), *c = NEW(float, 48);
  cpukern_gemm_kernel *kernel = NEW(cpukern_gemm_kernel, 1);
  size_t count;
  CHECK_BAD_PROBLEM(5, p.struct_size = 0, "struct_size is 0");
  CHECK_BAD_PROBLEM(5, p.b_type = 77, "b_type is 77");
  CHECK_BAD_PROBLEM(CPUKERN_ERR_UNSUPPORTED, p.a_type = p.b_type = p.c_type = CPUKERN_F64, "f64");
  CHECK_BAD_PROBLEM(CPUKERN_ERR_UNSUPPORTED, p.c_type = CPUKERN_I32, "c_type");
  CHECK_BAD_PROBLEM(5, p.lda = 4, "lda is 4");
  CHECK_BAD_PROBLEM(5, (p.transpose_a = true, p.lda = 2), "lda is 2");
  CHECK_BAD_PROBLEM(5, p.ldb = 3, "ldb is 3");
  CHECK_BAD_PROBLEM(5, p.transpose_b = true, "ldb is 4");
  CHECK_BAD_PROBLEM(5, p.ldc = 3, "ldc is 3");
  CHECK_BAD_PROBLEM(5, p.c_batch_stride = 11, "c_batch_stride is 11");
  CHECK_BAD_PROBLEM(5, p.c_multi_stride = 0, "c_multi_stride is 0");
  CHECK_BAD_PROBLEM(5, (p.a_type = p.b_type = CPUKERN_I8, p.c_type = CPUKERN_I32, p.alpha = NAN), "alpha is NaN");
  CHECK_BAD_PROBLEM(5, (p.a_type = p.b_type = CPUKERN_U8, p.c_type = CPUKERN_U32, p.beta = INFINITY), "beta is inf");
  CHECK_BAD_PROBLEM(5, p.method = 7, "method is 7");
  CHECK_BAD_PROBLEM(CPUKERN_ERR_NO_KERNEL, p.method = CPUKERN_GEMV_NATIVE, "method is 3");
  CHECK_BAD_PROBLEM(CPUKERN_ERR_NO_KERNEL, p.kernel = "s8_widened", "s8_widened");
  CHECK_REFUSED(cpukern_gemm_info(&good, false, "sparc", 0, kernel), "sparc");
  CHECK_REFUSED(cpukern_gemm_info(&good, false, NULL, 0, NULL), "info is null");
  CHECK_REFUSED(cpukern_gemm_list_kernels(&good, false, NULL, 0, kernel, 1, NULL), "count is null");
  CHECK_REFUSED(cpukern_gemm_list_kernels(&good, false, NULL, 0, NULL, 1, &count), "kernels is null");
}

TEST_ONCE(bad_operands) {
  cpukern_gemm_problem good = f32(3, 4, 5), huge = good;
  float *a = random_floats(40), *b = random_floats(40), *c = NEW(float, 12);
  CHECK_REFUSED(cpukern_gemm(NULL, a, b, c, NULL), "problem is null");
  CHECK_REFUSED(cpukern_gemm(&good, NULL, b, c, NULL), "a is null");
  CHECK_REFUSED(cpukern_gemm(&good, a, NULL, c, NULL), "b is null");
  CHECK_REFUSED(cpukern_gemm(&good, a, b, NULL, NULL), "c is null");
  CHECK_REFUSED(cpukern_gemm(&good, (char *)a + 2, b, c, NULL), "aligned");
  CHECK_REFUSED(cpukern_gemm(&good, a, b, a + 14, NULL), "overlaps a");
  CHECK_REFUSED(cpukern_gemm(&good, a, b + 11, b, NULL), "overlaps b");
  CHECK_OK(cpukern_gemm(&good, a, b, a + 15, NULL));
  huge.lda = SIZE_MAX / 2;
  CHECK_REFUSED(cpukern_gemm(&huge, a, b, c, NULL), "overflows");
  huge = dense_gemm(GEMM_F32, (size_t)1 << 32, 4, 5, (size_t)1 << 32, 1);
  CHECK_REFUSED(cpukern_gemm(&huge, a, b, c, NULL), "overflows");
}

TEST_ONCE(bad_packed_operands) {
  cpukern_gemm_problem good = f32(3, 4, 5), other[] = {f32(3, 3, 5), f32(3, 4, 4), dense_gemm(GEMM_F32, 1, 4, 5, 1, 2),
                                                       dense_gemm(GEMM_TYPES[1], 3, 4, 5, 1, 1)};
  float *a = random_floats(15), *b = random_floats(20), *c = NEW(float, 12);
  cpukern_packed_b **packed = NEW(cpukern_packed_b *, 1);
  CHECK_REFUSED(cpukern_gemm_pack_b(&good, NULL, packed), "b is null");
  CHECK_REFUSED(cpukern_gemm_pack_b(&good, b, NULL), "packed is null");
  CHECK_REFUSED(cpukern_gemm_packed(&good, a, NULL, c, NULL), "b is null");
  CHECK_OK(cpukern_gemm_pack_b(&good, b, packed));
  for (size_t i = 0; i < COUNT_OF(other); i++)
    CHECK_REFUSED(cpukern_gemm_packed(&other[i], a, *packed, c, NULL), "packed for f32 x f32 with k 5, n 4");
  good.kernel = "native";
  CHECK_REFUSED_WITH(CPUKERN_ERR_NO_KERNEL, cpukern_gemm_packed(&good, a, *packed, c, NULL), "native");
  cpukern_packed_b_free(*packed);
}

SAMPLE(cpukern_gemm_info) {
  cpukern_gemm_problem problem = dense_gemm(GEMM_F32, data->large ? 500 : 5, 40, 30, 1, 1);
  cpukern_gemm_kernel kernel;
  int status = cpukern_gemm_info(&problem, false, NULL, 1, &kernel);
  return status ? status : cpukern_gemm_list_kernels(&problem, false, NULL, 1, &kernel, 1, data->out);
}
