// The packed int8 format of kernel_cblas.h. Users keep these bytes in checkpoints: no expected value here may change.
#include "harness.h"

static uint8_t *packed(size_t k, size_t n, const int8_t *row_major) {
  uint8_t *result = NEW(uint8_t, get_reorder_B_size(KernelCblasRowMajor, KernelCblasNoTrans, k, n));
  reorder_B_gemm(KernelCblasRowMajor, KernelCblasNoTrans, k, n, n, row_major, result);
  return result;
}

TEST(small_matrix_byte_for_byte) {
  const int8_t b[5][2] = {{1, -1}, {2, -2}, {3, -3}, {4, -4}, {5, -128}};
  const uint8_t want[192] = {
      [0] = 1,      2, 3, 4, 0xFF, 0xFE, 0xFD, 0xFC,  // p = 0 to 3
      [64] = 5,     0, 0, 0, 0x80, 0,    0,    0,     // p = 4
      [128] = 0x80, 7, 0, 0, 0,    0xBB, 0xFF, 0xFF,  // 128 * 15 and 128 * -138
  };
  CHECK_EQ(get_reorder_B_size(KernelCblasColMajor, KernelCblasTrans, 5, 2), sizeof want);
  CHECK_SAME(packed(5, 2, &b[0][0]), want, sizeof want);
}

// Three slices, each with two whole panels and a narrow one. The hash is 32-bit FNV-1a.
TEST(large_matrix_keeps_its_hash) {
  const size_t k = 4102, n = 150, size = 657280;
  int8_t *b = NEW(int8_t, k * n);
  for (uint32_t i = 0; i < k * n; i++) b[i] = (int8_t)(i * 2654435761u >> 24);
  CHECK_EQ(get_reorder_B_size(KernelCblasRowMajor, KernelCblasNoTrans, k, n), size);
  const uint8_t *bytes = packed(k, n, b);
  uint32_t hash = 2166136261u;
  for (size_t i = 0; i < size; i++) hash = (hash ^ bytes[i]) * 16777619u;
  CHECK_EQ(hash, 0x149D619F);
}

static bool by_columns(int layout, int transb) {
  return (layout == KernelCblasColMajor) != (transb == KernelCblasTrans || transb == KernelCblasConjTrans);
}

static void check_source(int layout, int transb, size_t k, size_t n, size_t ldb) {
  bool transposed = by_columns(layout, transb);
  size_t lines = transposed ? n : k, length = transposed ? k : n;
  int8_t *source = RANDOM(int8_t, k && n ? (lines - 1) * ldb + length : 0), *dense = NEW(int8_t, k * n);
  for (size_t p = 0; p < k; p++)
    for (size_t j = 0; j < n; j++) dense[p * n + j] = source[transposed ? j * ldb + p : p * ldb + j];
  make_read_only(source);

  size_t size = ref_packed_int8_size(k, n), skew = PICK(0, 0, 1);
  CHECK_EQ(get_reorder_B_size(layout, transb, k, n), size);
  uint8_t *got = NEW(uint8_t, size + skew) + skew, *want = NEW(uint8_t, size);
  reorder_B_gemm(layout, transb, k, n, ldb, source, got);
  ref_pack_int8(k, n, dense, want);
  CHECK_SAME(got, want, size);
}

PROPERTY(any_arguments) {
  FOR_CASES(300) {
    size_t k = one_in(8) ? random_int(2040, 4200) : random_size(0, 600), n = random_size(0, k > 600 ? 150 : 700);
    int layout = random_int(101, 102), transb = random_int(111, 114);
    size_t gap = PICK(0, 0, 1, 9);
    if (one_in(2)) DISTORT(size_t, &k, &n, &gap);
    if (one_in(8)) DISTORT(int, &layout, &transb);
    size_t lines = by_columns(layout, transb) ? n : k, length = by_columns(layout, transb) ? k : n, ldb = length + gap;
    describe("k %zu, n %zu, layout %d, transb %d, ldb %zu", k, n, layout, transb, ldb);
    bool valid = layout >= 101 && layout <= 102 && transb >= 111 && transb <= 114 && (ldb >= length || !k);
    double outputs = (k + 4.0) * n, largest = fmax(outputs, k && n ? (lines - 1.0) * ldb + length : 0);
    // Bytes are cheap, so a few times as many can be afforded.
    Demand demand = {valid, outputs, largest < 1e6 ? 0 : largest, outputs};
    CHECK_ANY_CALL(demand, check_source(layout, transb, k, n, ldb),
                   reorder_B_gemm(layout, transb, k, n, ldb, NOWHERE(1), NOWHERE(2)));
  }
}

TEST_ONCE(refusals) {
  const int by_rows = KernelCblasRowMajor, as_is = KernelCblasNoTrans;
  int8_t *b = RANDOM(int8_t, 8 * 16), *target = NEW(int8_t, 12 * 16);
  CHECK_REFUSED_ON_STDERR(reorder_B_gemm(0, as_is, 8, 16, 16, b, target), "layout is 0");
  CHECK_REFUSED_ON_STDERR(reorder_B_gemm(by_rows, 110, 8, 16, 16, b, target), "transb is 110");
  CHECK_REFUSED_ON_STDERR(reorder_B_gemm(by_rows, as_is, 8, 16, 15, b, target), "ldb is 15");
  CHECK_REFUSED_ON_STDERR(reorder_B_gemm(by_rows, KernelCblasTrans, 8, 16, 7, b, target), "ldb is 7");
  CHECK_REFUSED_ON_STDERR(reorder_B_gemm(by_rows, as_is, SIZE_MAX / 8, 16, 16, b, target), "overflow");
  CHECK_REFUSED_ON_STDERR(reorder_B_gemm(by_rows, as_is, 8, 16, 16, NULL, target), "b is null");
  CHECK_REFUSED_ON_STDERR(reorder_B_gemm(by_rows, as_is, 8, 16, 16, b, NULL), "b_reordered is null");
  CHECK_REFUSED_ON_STDERR(reorder_B_gemm(by_rows, as_is, 8, 16, 16, target, target), "overlaps b");
  CHECK_REFUSED_ON_STDERR(CHECK_EQ(get_reorder_B_size(0, as_is, 8, 16), 0), "layout is 0");
  CHECK_REFUSED_ON_STDERR(CHECK_EQ(get_reorder_B_size(by_rows, as_is, SIZE_MAX, 1), 0), "overflow");
}

SAMPLE(reorder_B_gemm) {
  size_t k = data->large ? 4096 : 64, n = data->large ? 768 : 32;
  if (get_reorder_B_size(KernelCblasColMajor, KernelCblasNoTrans, k, n) > SAMPLE_BYTES) return 1;
  reorder_B_gemm(KernelCblasColMajor, KernelCblasNoTrans, k, n, k, data->bytes, data->out);
  return 0;
}
