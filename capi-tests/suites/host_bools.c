// A bool may hold any byte. C would turn it into 1, so these tests go behind the compiler's back.
#include <dlfcn.h>

#include "gemm_cases.h"
#include "layer_cases.h"

static void set_byte(bool *flag, int byte) { memset(flag, byte, 1); }

// The function, as one that takes these parameters.
#define RETYPED(function, result, ...) ((result(*)(__VA_ARGS__))dlsym(RTLD_DEFAULT, #function))

static void use_flags(int byte, float *input, float *output) {
  RETYPED(native_md_scalar, void, void *, void *, void *, int, int, int, int, int, uint8_t)
  (input, input, output, 1, 1, 1, 9, 2, byte);
  RETYPED(native_md_scalar_int8, void, void *, void *, void *, int, int, int, int, int, uint8_t)
  (input, input, output + 10, 1, 1, 1, 9, 2, byte);

  cpukern_weights w = {sizeof w, input, 3, 4, CPUKERN_F32, false, output + 20, output + 30, 1, output + 31};
  set_byte(&w.transpose, byte);
  CHECK_OK(RETYPED(cpukern_quantize_weights, int, void *, cpukern_dtype, uint8_t)(&w, CPUKERN_I8, byte));

  cpukern_gemm_problem p = dense_gemm(GEMM_F32, 3, 3, 3, 1, 1);
  set_byte(&p.transpose_a, byte), set_byte(&p.transpose_b, byte);
  CHECK_OK(cpukern_gemm(&p, input, input + 9, output + 40, NULL));
  cpukern_gemm_kernel kernel;
  CHECK_OK(RETYPED(cpukern_gemm_info, int, void *, uint8_t, char *, size_t, void *)(&p, byte, NULL, 1, &kernel));
  strcpy((char *)(output + 50), kernel.name);

  ConvShape shape = plain_conv(1, 2, 3, 2, 3, 1);
  cpukern_conv_params params = conv_params(&shape, CPUKERN_NCHW);
  params.input = params.output = FLOATS, params.weights = input, params.output_max = 1;
  set_byte(&params.clamp, byte), set_byte(&params.direct, byte);
  memcpy(output + 70, run_conv(&params, &shape, input, NULL), 18 * sizeof(float));
}

TEST_ONCE(every_byte_but_zero_is_true) {
  enum { COUNT = 100 };
  float *input = random_floats(COUNT), *old = random_floats(COUNT), *want = COPY(old, COUNT);
  use_flags(1, input, want);
  for (int byte = 2; byte <= UINT8_MAX; byte++) FOR_CASES(1) {
      describe("byte %d", byte);
      float *got = COPY(old, COUNT);
      use_flags(byte, input, got);
      CHECK_SAME(got, want, COUNT);
    }
}
