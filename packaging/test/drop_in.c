// A program as a user of the original bm_native_ref.h writes it: valid as C and as C++, with no cpukern name in it.
#define BM_SUCCESS 0
#include <bm_native_ref.h>
#define BM_ERR_INVALID_ARGUMENT 5
#include <stdio.h>

#ifndef _BM_NATIVE_REF_H_
#error the include guard has another name
#endif

#ifdef OWN_GEOMETRY
// Wrong on purpose: the library must not pick these up.
int calc_output_hw(int size, int kernel, int stride) { return size + kernel + stride; }
int calc_dilute_hw(int size, int ins, int last, int before, int after) { return size + ins + last + before + after + 9; }
#endif

static int convolve(int8_t *output, int stride) {
  const int8_t input[9] = {1, 2, 3, 4, 5, 6, 7, 8, 9}, weights[4] = {1, 0, 0, -2};
  const int16_t bias[1] = {100};
  return native_conv_int8(input, weights, bias, output, 1, 1, 3, 3, 1, 2, 2, 1, 1, 0, 0, 0, 0, stride, stride, 0, 0, 0, 0,
                          1, 0, 0);
}

int main(void) {
  IF_VAL one;
  one.fval = 1;
  int8_t output[4];
  bool right = one.ival == 0x3F800000u && convolve(output, 0) == BM_ERR_INVALID_ARGUMENT &&
               convolve(output, 1) == BM_SUCCESS && output[0] == 91 && output[1] == 90 && output[2] == 88 &&
               output[3] == 87;
  if (!right) puts("wrong result");
  return !right;
}
