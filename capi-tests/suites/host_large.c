// Offsets past 2^32 bytes, with bounded scratch. Convolutions and products have theirs in their own suites.
//
// Inputs are zeros but for their last element. An offset that wrapped would miss it, or leave the last output alone.
#include <sys/mman.h>
#include <unistd.h>

#include "layer_cases.h"
#include "window_shapes.h"

#define FOUR_GIB ((size_t)1 << 32)

static void *ending_in(const void *last, size_t size, size_t count) {
  char *zeros = sparse_buffer(count * size);
  // Makes reading them quicker, where the system allows it.
  madvise(zeros - (uintptr_t)zeros % (size_t)getpagesize(), count * size, MADV_HUGEPAGE);
  memcpy(zeros + (count - 1) * size, last, size);
  return zeros;
}

#define ENDING_IN(type, last, count) ((type *)ending_in(&(type){last}, sizeof(type), count))

// Makes the call, and checks that the last of `count` outputs is `last` and that the one before it is zero.
#define CHECK_LAST(type, count, call, last)                 \
  do {                                                      \
    describe(#call);                                        \
    size_t mark = buffer_mark();                            \
    type *output = folded_buffer((count) * sizeof(type));   \
    memset(output + (count)-2, POISON, 2 * sizeof(type));   \
    WITH_BOUNDED_SCRATCH call;                              \
    CHECK_SAME(output + (count)-2, ((type[]){0, last}), 2); \
    release_buffers(mark);                                  \
  } while (0)

TEST_ONCE(elements) {
  if (scaled_down()) skip("too slow for an emulator");
  const size_t count = FOUR_GIB + 100;
  const int ints = (1 << 30) + 100;
  int8_t *bytes = ENDING_IN(int8_t, 7, count);
  int *words = ENDING_IN(int, 7, ints);
  const void *both[] = {bytes, bytes};
  CHECK_LAST(int8_t, count, CHECK_OK(cpukern_reduce_many(CPUKERN_REDUCE_SUM, CPUKERN_I8, both, 2, output, count)), 14);
  CHECK_LAST(int8_t, count, native_md_scalar_int8(bytes, bytes, output, 4, 1, 1, (int)(count / 4), 0, false), 14);
  CHECK_LAST(int, ints, fill_int_with_int8(output, bytes + count - ints, ints), 7);
  CHECK_LAST(int8_t, ints, CHECK_OK(satu_2_8bit(words, ints, output, 0, 1, 1)), 7);
  CHECK_LAST(int, 2, (output[0] = 0, inner_product(words, words, ints, output + 1)), 49);
  begin_capture(1);
  CHECK_EQ(array_cmp_int("x", words, (int *)bytes, ints - 75), -1);
  CHECK(strstr(end_capture(), "index 1073741848 "));
}

TEST_ONCE(weights_and_tensors) {
  if (scaled_down()) skip("too slow for an emulator");
  enum { SIDE = 46400 };
  const size_t count = (size_t)SIDE * SIDE;
  // 2.0 as an f16.
  const uint16_t *halves = ENDING_IN(uint16_t, 0x4000, count);
  CHECK_LAST(int8_t, count, CHECK_OK(cpukern_cast(CPUKERN_F16, halves, CPUKERN_I8, output, count)), 2);
  CHECK_LAST(uint64_t, count / 4, CHECK_OK(cpukern_transpose(8, halves, output, SIDE / 2, SIDE / 2)), 1ull << 62);
  cpukern_weights w = {sizeof w, halves, SIDE, SIDE, CPUKERN_F16, .weight_max = NEW(float, 1), 1, NEW(float, SIDE)};
  CHECK_LAST(int8_t, count, CHECK_OK((w.output = output, cpukern_quantize_weights(&w, CPUKERN_I8, true))), 127);

  // The first output has weights of 0, and the second of 1.
  int8_t *weights = filled_buffer(1, 2 * SIDE);
  cpukern_linear_params params = {
      sizeof params, SIDE, 2, CPUKERN_F16, CPUKERN_F16, 8, .weights = memset(weights, 0, SIDE), (float[]){1, 1}};
  cpukern_linear *linear;
  CHECK_OK(cpukern_linear_create(&params, &linear));
  CHECK_LAST(uint16_t, 2 * SIDE, CHECK_OK(cpukern_linear_run(linear, SIDE, halves, output, NULL)), 0x4000);

  const cpukern_encoding plain = {CPUKERN_U8, 1, 0}, fine = {CPUKERN_U8, 0x1p-12f, 0};
  cpukern_convert_tensor_params convert = {sizeof convert, SIDE, SIDE, 2, CPUKERN_NCHW, CPUKERN_NHWC, plain, plain};
  CHECK_LAST(uint8_t, 2 * count, CHECK_OK(cpukern_convert_tensor(&convert, 1, halves, output, NULL)), 0x40);
  for (cpukern_layout layout = CPUKERN_NHWC; layout <= CPUKERN_NCHW; layout++) {
    cpukern_global_average_pool_params average = {sizeof average, layout, 64, 64, 725, plain, fine};
    CHECK_LAST(uint8_t, 725 * 1450, CHECK_OK(cpukern_global_average_pool(&average, 1450, halves, output, NULL)), 0x40);
  }
}

// Only the corners of each map are read.
TEST_ONCE(windows) {
  enum { SIDE = 40002, OUTPUTS = 3 * 4 };
  ConvShape s = plain_window(3, SIDE, 2, SIDE - 2, 0);
  const int8_t *bytes = ENDING_IN(int8_t, 7, conv_sizes(&s).input), one = 1;
  const float *floats = ENDING_IN(float, 7, conv_sizes(&s).input), ones[12] = {[8] = 1, 1, 1, 1};
#define MAPS WINDOW_SIZES(s), WINDOW_STEPS(s)
  CHECK_LAST(int8_t, OUTPUTS, CHECK_OK(native_pooling_ave_int8(bytes, &one, NULL, output, MAPS, 1, 1, 0, 1)), 7);
  CHECK_LAST(float, OUTPUTS, CHECK_OK(native_pooling_max_fp32(floats, output, MAPS)), 7);
  CHECK_LAST(float, OUTPUTS, CHECK_OK(native_pooling_avg_fp32(floats, output, MAPS, 1)), 7);
  CHECK_LAST(float, OUTPUTS,
             CHECK_OK(native_depthwise_fp32(floats, ones, NULL, output, WINDOW_SIZES(s), 1, 1, WINDOW_STEPS(s))), 7);
#define CLIPPED OUTPUTS, 1, 3, SIDE, SIDE, 2, 2, 2, 2, SIDE - 2, SIDE - 2, 0, 0
  CHECK_LAST(float, OUTPUTS, native_pooling_forward_max(floats, output, NULL, CLIPPED), 7);
  CHECK_LAST(float, OUTPUTS, native_pooling_forward_ave(floats, output, CLIPPED), 1.75f);
  for (cpukern_layout layout = CPUKERN_NHWC; layout <= CPUKERN_NCHW; layout++) {
    cpukern_max_pool_params max = {sizeof max, SIDE, SIDE, 3, window_of(&s), layout, CPUKERN_F32};
    CHECK_LAST(float, OUTPUTS, CHECK_OK(cpukern_max_pool(&max, 1, floats, output, NULL)), 7);
  }
}

TEST_ONCE(padding) {
  if (scaled_down()) skip("too slow for an emulator");
  enum { PAD = 65600 };
  CHECK_LAST(int8_t, (size_t)(PAD + 1) * (PAD + 1),
             CHECK_OK(fill_pad_fmap_int8(&(int8_t){7}, &output, 0, PAD, 0, PAD, 0, 0, 0, 0, 0, 1, 1)), 7);
}

TEST_ONCE(packing) {
  const size_t stride = (size_t)1 << 31;
  uint8_t *got = NEW(uint8_t, 128), *want = NEW(uint8_t, 128);
  reorder_B_gemm(KernelCblasRowMajor, KernelCblasNoTrans, 3, 1, stride, ENDING_IN(int8_t, 7, 2 * stride + 1), got);
  ref_pack_int8(3, 1, (int8_t[]){0, 0, 7}, want);
  CHECK_SAME(got, want, 128);
}
