// The bm_native_ref interface of libcpukern, whose results are those of the original library, bit for bit.
//
// Tensors are dense NCHW, flags mean "non-zero" unless a value is named, and integer sums wrap at 32 bits. A refused call
// writes nothing, and `cpukern_last_error`, in `cpukern.h`, says why; a function with no status to return also prints
// that to `stderr`.

#ifndef _BM_NATIVE_REF_H_
#define _BM_NATIVE_REF_H_

// Generated from src/capi by `make headers`. Do not edit.

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Statuses. Callers often define these themselves, before or after this header.
#ifndef BM_SUCCESS
#define BM_SUCCESS 0
#endif
#ifndef BM_ERR_FAILURE
#define BM_ERR_FAILURE 2
#endif
#ifndef BM_ERR_INVALID_ARGUMENT
#define BM_ERR_INVALID_ARGUMENT 5
#endif
#ifndef BM_ERR_NOMEM
#define BM_ERR_NOMEM 6
#endif

// A float and its bits.
typedef union {
  uint32_t ival;
  float fval;
} IF_VAL;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// `r = a op b` on N * C * H * W elements, where `op` 0 adds, 1 subtracts, 2 multiplies and 3 divides.
//
// `result_add` adds the old `r` to a product, and does nothing for the other operations. `r` may be `a` or `b`, but may
// not overlap them otherwise.
void native_md_scalar(float *a, float *b, float *r, int N, int C, int H, int W, int op, bool result_add);

// As `native_md_scalar`. Results wrap, and quotients round toward zero. A zero divisor anywhere refuses the call.
void native_md_scalar_int8(int8_t *a, int8_t *b, int8_t *r, int N, int C, int H, int W, int op, bool result_add);

// Stores the sum of `a[i] * b[i]` over `len` elements in `*c`. It wraps at 32 bits.
void inner_product(const int *a, const int *b, int len, int *c);

// Stores the sum of `a[i] * b[i]` over `len` elements in `*c`: one running sum, with each product rounded first.
void inner_float_product(const float *a, const float *b, int len, float *c);

// Writes the first `count` maxima of the `height` x `width` planes of `bottom_data`; `num` is unused.
//
// An output plane is `pooled_height` x `pooled_width`, which the caller may round up. Output (y, x) has its window at
// (y * stride_h - pad_h, x * stride_w - pad_w), clipped to the image. It starts as -FLT_MAX and takes a cell only if that is
// greater, row by row, so NaN is skipped. Unless `mask_data` is null, it gets `row * width + column` of the cell taken last,
// or -1 if none was. No two arrays may overlap.
void native_pooling_forward_max(const float *bottom_data,
                                float *top_data,
                                int *mask_data,
                                int count,
                                int num,
                                int channels,
                                int height,
                                int width,
                                int pooled_height,
                                int pooled_width,
                                int kernel_h,
                                int kernel_w,
                                int stride_h,
                                int stride_w,
                                int pad_h,
                                int pad_w);

// Writes the first `count` averages, with the windows of `native_pooling_forward_max`.
//
// Each is one running sum, row by row, over the window clipped to the image, divided by the area of the window clipped to
// the padded image. A window wholly outside that gives 0.
void native_pooling_forward_ave(const float *bottom_data,
                                float *top_data,
                                int count,
                                int num,
                                int channels,
                                int height,
                                int width,
                                int pooled_height,
                                int pooled_width,
                                int kernel_h,
                                int kernel_w,
                                int stride_h,
                                int stride_w,
                                int pad_h,
                                int pad_w);

// Returns 0 if the `count` elements are equal. Otherwise prints "INFO error at index I exp E got G" for the first
// difference to `stdout`, and returns -1. A refused call returns -1 too.
int array_cmp_int(const char *info, int *p_exp, int *p_got, int count);

// As `array_cmp_int`, for signed bytes.
int array_cmp_int8(const char *info, const int8_t *p_exp, const int8_t *p_got, int count);

// As `array_cmp_int`, for floats. Equal values match, and so do two NaNs.
//
// If `delta` is not 0, finite values may also differ by `delta`, or by `delta` times the smaller magnitude where the
// larger exceeds 1. The line then says "abs error" or "rel error", and an unexpected NaN in `p_got` returns -2.
int array_cmp_float(const char *info, float *p_exp, float *p_got, int count, float delta);

// int8 convolution of `ifmap`, [n][ic][ih][iw], with signed weights, [oc][ic][kh][kw].
//
// A non-zero `input_sign` means signed input. `ins_h` and `ins_w` zeros go between input elements, and `ins_h_last` and
// `ins_w_last` after the last; padding is 0 too. `dh` and `dw` are dilations, where 1 is dense. The output's height is
// `calc_output_hw(calc_dilute_hw(ih, ins_h, ins_h_last, pad_h_b, pad_h_t), (kh - 1) * dh + 1, stride_h)`, and its width
// likewise.
//
// Each output is `sum + bias[channel]`, shifted right by `r_shift_width` with rounding to nearest, ties up, and clamped
// to -128..127 or, with `do_relu`, to an **unsigned** 0..255. `bias` may be null. `ofmap` may overlap no input. Returns a
// status.
int native_conv_int8(const int8_t *ifmap,
                     const int8_t *weight,
                     const int16_t *bias,
                     int8_t *ofmap,
                     int n,
                     int ic,
                     int ih,
                     int iw,
                     int oc,
                     int kh,
                     int kw,
                     int dh,
                     int dw,
                     int pad_h_t,
                     int pad_h_b,
                     int pad_w_l,
                     int pad_w_r,
                     int stride_h,
                     int stride_w,
                     int ins_h,
                     int ins_w,
                     int ins_h_last,
                     int ins_w_last,
                     int input_sign,
                     int r_shift_width,
                     int do_relu);

// float convolution of `ifmap`, [input_n][input_c][input_h][input_w], with weights [output_c][input_c / groups][kh][kw].
//
// `flip` mirrors the weights in both axes. Padding is the same on both sides. `output_h` and `output_w` must be what
// `calc_output_hw` gives for the padded input and the dilated kernel.
//
// Each output is one running sum over input channel, kernel row and kernel column, with every product and addition
// rounded; then `+ bias[channel]` if `using_bias`; then `+` the old output if `result_add`. `ofmap` may overlap no input.
void native_conv_ref(const void *ifmap,
                     void *ofmap,
                     const void *weight,
                     int input_n,
                     int input_c,
                     int input_h,
                     int input_w,
                     int output_c,
                     int output_h,
                     int output_w,
                     int groups,
                     int kh,
                     int kw,
                     int dilation_h,
                     int dilation_w,
                     int pad_h,
                     int pad_w,
                     int stride_h,
                     int stride_w,
                     int flip,
                     int using_bias,
                     const void *bias,
                     int result_add);

// Despite its name, an int8 depthwise convolution of `i_fmap`, [input_n][input_c][input_h][input_w].
//
// With `const_weight`, every tap is the one **unsigned** byte at `weight`; otherwise the weights are signed bytes,
// [input_c][kh][kw]. A non-zero `input_sign` means signed input. Padding and inserted cells are 0, and the output's size
// is that of `native_conv_int8` with no dilation. The insertions come as **ins_h, ins_w, ins_h_last, ins_w_last**.
//
// Each output is `sum + bias[channel]`, shifted right by `r_shift_width` with rounding to nearest, ties up, and clamped to
// -128..127 or, if `satu_sign` is 0, to 0..255. `bias` may be null. `o_fmap` may overlap no input. Returns a status.
int native_pooling_ave_int8(const int8_t *i_fmap,
                            const void *weight,
                            const int16_t *bias,
                            int8_t *o_fmap,
                            int input_n,
                            int input_c,
                            int input_h,
                            int input_w,
                            int kh,
                            int kw,
                            int pad_h_t,
                            int pad_h_b,
                            int pad_w_l,
                            int pad_w_r,
                            int stride_h,
                            int stride_w,
                            int ins_h,
                            int ins_w,
                            int ins_h_last,
                            int ins_w_last,
                            int input_sign,
                            int satu_sign,
                            int r_shift_width,
                            int const_weight);

// float depthwise convolution of `ifmap`, [n][ic][ih][iw], with weights [ic][kh][kw].
//
// Padding and inserted cells are 0, and the output's size is that of `native_conv_int8`. A kernel that overhangs the
// extended map by less than a stride gives one output, and is clipped.
//
// Number the cells of the dilated and clipped window row by row, holes included. The products with even numbers go into one
// running sum and the others into a second, with every product and addition rounded. The output is the two sums added,
// then `+ bias[channel]` unless `bias` is null. `ofmap` may overlap no input. Returns a status.
int native_depthwise_fp32(const float *ifmap,
                          const float *weight,
                          const float *bias,
                          float *ofmap,
                          int n,
                          int ic,
                          int ih,
                          int iw,
                          int kh,
                          int kw,
                          int dh,
                          int dw,
                          int pad_h_t,
                          int pad_h_b,
                          int pad_w_l,
                          int pad_w_r,
                          int stride_h,
                          int stride_w,
                          int ins_h,
                          int ins_w,
                          int ins_h_last,
                          int ins_w_last);

// `native_depthwise_fp32` with `avg_pooling_const` for every weight, no dilation and no bias. Returns a status.
int native_pooling_avg_fp32(const float *i_fmap,
                            float *o_fmap,
                            int input_n,
                            int input_c,
                            int input_h,
                            int input_w,
                            int kh,
                            int kw,
                            int pad_h_t,
                            int pad_h_b,
                            int pad_w_l,
                            int pad_w_r,
                            int stride_h,
                            int stride_w,
                            int ins_h,
                            int ins_w,
                            int ins_h_last,
                            int ins_w_last,
                            float avg_pooling_const);

// `L * R + B[column] + (Y << l_shift_width)`, where `L` is `L_row_num` x `L_col_num` and `R` is `L_col_num` x `R_col_num`,
// both row-major.
//
// A non-zero `L_sign`, `R_sign` or `B_sign` means signed; `Y` is always signed. `B` and `Y` may be null. The value is
// shifted right by `r_shift_width` with rounding to nearest, ties up, and clamped to 8 bits or, if `is_result_int8` is 0,
// to 16; `do_relu` makes the range unsigned. `Y_ref` gets those bits **sign-extended**, so 200 after ReLU is stored as
// -56. It may overlap no input. Returns a status.
int native_fc_int8(const int8_t *L,
                   const int8_t *R,
                   const int16_t *B,
                   const int16_t *Y,
                   int *Y_ref,
                   int L_row_num,
                   int L_col_num,
                   int R_col_num,
                   int L_sign,
                   int R_sign,
                   int B_sign,
                   int l_shift_width,
                   int r_shift_width,
                   int is_result_int8,
                   int do_relu);

// The cells along one axis of an extended map: `h` elements with `ins_h` cells between neighbours, `ins_h_l` after the
// last, and both pads.
int calc_dilute_hw(int h, int ins_h, int ins_h_l, int pad_h_b, int pad_h_t);

// The windows of `khw` cells along `hw`: `(hw - khw) / stride + 1`, dividing toward zero. A stride below 1 is refused,
// and gives 0.
int calc_output_hw(int hw, int khw, int stride);

// Writes the extended map of one plane of `h_before` x `w_before` to `*pafter`; `calc_dilute_hw` gives its sides.
//
// The pads come as left, right, top, bottom. Padding and inserted cells get the low bits of `pad_val`. If `*pafter` is
// null, the map is allocated with `malloc`, and the caller frees it. Returns a status.
int fill_pad_fmap_int8(const int8_t *before,
                       int8_t **pafter,
                       int pad_val,
                       int pad_l,
                       int pad_r,
                       int pad_t,
                       int pad_b,
                       int ins_h,
                       int ins_w,
                       int ins_h_last,
                       int ins_w_last,
                       int h_before,
                       int w_before);

// As `fill_pad_fmap_int8`, for 16-bit elements. `pad_val` holds bits, and is not converted.
int fill_pad_fmap_bf16(const unsigned short *before,
                       unsigned short **pafter,
                       int pad_val,
                       int pad_l,
                       int pad_r,
                       int pad_t,
                       int pad_b,
                       int ins_h,
                       int ins_w,
                       int ins_h_last,
                       int ins_w_last,
                       int h_before,
                       int w_before);

// As `fill_pad_fmap_int8`, with two differences: the pads come as top, bottom, left, right, and inserted cells are 0.
int fill_pad_fmap_fp32(const float *before,
                       float **pafter,
                       float pad_value,
                       int pad_t,
                       int pad_b,
                       int pad_l,
                       int pad_r,
                       int ins_h,
                       int ins_w,
                       int ins_h_last,
                       int ins_w_last,
                       int h_before,
                       int w_before);

// The largest byte of each window of `i_fmap`, [input_n][input_c][input_h][input_w].
//
// A non-zero `input_sign` means signed bytes. Padding counts as the lowest value of the type. The four insertions must be
// 0. The output's size is that of `native_conv_int8` with no dilation. `o_fmap` may not overlap the input. Returns a status.
int native_pooling_max_int8(const int8_t *i_fmap,
                            int8_t *o_fmap,
                            int input_n,
                            int input_c,
                            int input_h,
                            int input_w,
                            int kh,
                            int kw,
                            int pad_h_t,
                            int pad_h_b,
                            int pad_w_l,
                            int pad_w_r,
                            int stride_h,
                            int stride_w,
                            int ins_h,
                            int ins_w,
                            int ins_h_last,
                            int ins_w_last,
                            int input_sign);

// As `native_pooling_max_int8`, but the smallest byte. Padding counts as the highest value of the type.
int native_pooling_min_int8(const int8_t *i_fmap,
                            int8_t *o_fmap,
                            int input_n,
                            int input_c,
                            int input_h,
                            int input_w,
                            int kh,
                            int kw,
                            int pad_h_t,
                            int pad_h_b,
                            int pad_w_l,
                            int pad_w_r,
                            int stride_h,
                            int stride_w,
                            int ins_h,
                            int ins_w,
                            int ins_h_last,
                            int ins_w_last,
                            int input_sign);

// The largest cell of each window of `i_fmap`, [input_n][input_c][input_h][input_w], and at least -FLT_MAX.
//
// NaN is skipped. Padding is -FLT_MAX, but **inserted cells are 0**. The output's size is that of `native_depthwise_fp32`
// with no dilation. `o_fmap` may not overlap the input. Returns a status.
int native_pooling_max_fp32(const float *i_fmap,
                            float *o_fmap,
                            int input_n,
                            int input_c,
                            int input_h,
                            int input_w,
                            int kh,
                            int kw,
                            int pad_h_t,
                            int pad_h_b,
                            int pad_w_l,
                            int pad_w_r,
                            int stride_h,
                            int stride_w,
                            int ins_h,
                            int ins_w,
                            int ins_h_last,
                            int ins_w_last);

// Shifts each of `len` values right by `rshiftbits`, clamps it and stores its low byte.
//
// With `round_floor` 1 the shift rounds to nearest, ties up; with any other value it floors. A non-zero `sign_unsign`
// clamps to -128..127, and zero to 0..255. `output` may start where `input` does. Returns a status.
int satu_2_8bit(const int *input, int len, int8_t *output, int rshiftbits, int round_floor, int sign_unsign);

// As `satu_2_8bit`, but clamps to -32768..32767 or 0..65535 and stores the low 16 bits.
int satu_2_16bit(const int *input, int len, short *output, int rshiftbits, int round_floor, int sign_unsign);

// Copies `len` signed bytes to `pdest`, which must not overlap them.
void fill_int_with_int8(int *pdest, int8_t *psrc, int len);

// Copies `len` unsigned bytes to `pdest`, which must not overlap them.
void fill_int_with_uint8(int *pdest, uint8_t *psrc, int len);

// Copies `len` 16-bit values to `pdest`, which must not overlap them.
void fill_int_with_int16(int *pdest, int16_t *psrc, int len);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* _BM_NATIVE_REF_H_ */
