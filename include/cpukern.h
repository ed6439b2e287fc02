// cpukern: exact, fast CPU inference kernels.
//
// Any thread may call any function at any time. Buffers need only their elements' alignment, and an empty one may be
// null. Zero a parameter struct, then set its `struct_size` and the fields that you use. A function that takes no
// `threads` may use the library's pool for large inputs.

#ifndef CPUKERN_H
#define CPUKERN_H

// Generated from src/capi by `make headers`. Do not edit.

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The call succeeded. After any other status, `cpukern_last_error` says why it did not.
#define CPUKERN_SUCCESS 0

// A fault inside the library. Outputs may be partly written.
#define CPUKERN_ERR_FAILURE 2

// An argument is wrong. Nothing was written.
#define CPUKERN_ERR_INVALID_ARGUMENT 5

// Memory ran out. Nothing was written.
#define CPUKERN_ERR_NOMEM 6

// The operation does not exist for this element type. Nothing was written.
#define CPUKERN_ERR_UNSUPPORTED 100

// No kernel meets the caller's constraints. Nothing was written.
#define CPUKERN_ERR_NO_KERNEL 101

// The order of a dense tensor's dimensions, the outermost first.
typedef enum cpukern_layout {
  // Batch, height, width, channels: the faster one for prepared layers.
  CPUKERN_NHWC = 0,
  // Batch, channels, height, width.
  CPUKERN_NCHW = 1,
} cpukern_layout;

// The type of a buffer's elements.
typedef enum cpukern_dtype {
  // One byte; any but zero is true.
  CPUKERN_BOOL = 0,
  CPUKERN_I8 = 1,
  CPUKERN_I16 = 2,
  CPUKERN_I32 = 3,
  CPUKERN_I64 = 4,
  CPUKERN_U8 = 5,
  CPUKERN_U16 = 6,
  CPUKERN_U32 = 7,
  CPUKERN_U64 = 8,
  // IEEE 754 half precision.
  CPUKERN_F16 = 9,
  // The upper half of a `float`.
  CPUKERN_BF16 = 10,
  CPUKERN_F32 = 11,
  CPUKERN_F64 = 12,
  // Two floats: the real part, then the imaginary part.
  CPUKERN_COMPLEX64 = 13,
} cpukern_dtype;

// How a product is run.
typedef enum cpukern_gemm_method {
  // No preference. It is never an answer.
  CPUKERN_GEMM_DEFAULT = 0,
  // Batches of one row, run as the rows of one product.
  CPUKERN_GEMV_BATCHED = 1,
  // One row, and a B that was packed beforehand.
  CPUKERN_GEMV_PRETRANSPOSED = 2,
  // One row, and B read in place.
  CPUKERN_GEMV_NATIVE = 3,
  // B is read in place, and so is A unless the instruction cannot take it as it is.
  CPUKERN_GEMM_NATIVE = 4,
  // Only B is packed.
  CPUKERN_GEMM_HYBRID = 5,
  // A and B are packed.
  CPUKERN_GEMM_INTERLEAVED = 6,
} cpukern_gemm_method;

// How an accumulator `a` takes in an element `b`. For bool, any non-zero byte is true and the result is 0 or 1.
// complex64 adds by parts, and is ordered by its real part and then by its imaginary part.
typedef enum cpukern_reduce_op {
  // `a + b`. Integers wrap. f16 and bf16 round once, ties to even, and keep subnormals. For bool it is OR.
  CPUKERN_REDUCE_SUM = 0,
  // `a > b ? a : b`, so `b`'s bits on a tie, on opposite zeros and when either is NaN. For bool it is OR.
  CPUKERN_REDUCE_MAX = 1,
  // `a < b ? a : b`. For bool it is AND.
  CPUKERN_REDUCE_MIN = 2,
} cpukern_reduce_op;

// A convolution with its weights packed. It never changes, so any number of threads may run it at once.
typedef struct cpukern_conv cpukern_conv;

// A linear layer with its weights packed. It never changes, so any number of threads may run it at once.
typedef struct cpukern_linear cpukern_linear;

// The B of every multi, packed for one kernel. Any number of threads may use it at once.
typedef struct cpukern_packed_b cpukern_packed_b;

// What the elements of a tensor mean: floats, or bytes `q` that stand for `(q - zero_point) * scale`.
typedef struct cpukern_encoding {
  // `CPUKERN_F32`, `CPUKERN_U8` or `CPUKERN_I8`.
  enum cpukern_dtype type;
  // Positive and finite. Ignored for floats.
  float scale;
  // A value of the type. Ignored for floats.
  int32_t zero_point;
} cpukern_encoding;

typedef struct cpukern_convert_tensor_params {
  // `sizeof(cpukern_convert_tensor_params)`.
  size_t struct_size;
  size_t height;
  size_t width;
  size_t channels;
  enum cpukern_layout input_layout;
  enum cpukern_layout output_layout;
  struct cpukern_encoding input;
  struct cpukern_encoding output;
} cpukern_convert_tensor_params;

// One piece of a parallel loop.
typedef void (*cpukern_task)(void *argument, size_t index);

// A host's parallel loop. It calls `task(argument, index)` for each index below `count`, in any order and on any
// threads, and returns when all have returned. Tasks never wait for each other, so it may run them one by one. It must
// not throw or `longjmp`.
typedef void (*cpukern_parallel_for)(void *context, size_t count, cpukern_task task, void *argument);

// The host's own threads, for a call to run on. Wherever a pointer to this is taken, null means the library's pool and
// `cpukern_calling_thread()` means no other thread. Results do not depend on the choice.
typedef struct cpukern_threads {
  // `sizeof(cpukern_threads)`.
  size_t struct_size;
  // How many tasks `parallel_for` can run at once. With 0 or 1, the calling thread does everything.
  size_t count;
  // Called on the calling thread, and only for jobs large enough to share. It may be null if `count` is 0 or 1.
  cpukern_parallel_for parallel_for;
  // Passed to `parallel_for`.
  void *context;
} cpukern_threads;

// A window that slides over a map, with the attributes of ONNX. Pairs are for the height, then the width, and hold 1 or
// more. Each axis has `(size + its two pads - (kernel - 1) * dilation - 1) / stride + 1` outputs.
typedef struct cpukern_window {
  size_t kernel[2];
  size_t strides[2];
  size_t dilations[2];
  // Top, left, bottom, right.
  size_t pads[4];
} cpukern_window;

typedef struct cpukern_max_pool_params {
  // `sizeof(cpukern_max_pool_params)`.
  size_t struct_size;
  // Of the input.
  size_t height;
  size_t width;
  size_t channels;
  struct cpukern_window window;
  enum cpukern_layout layout;
  // `CPUKERN_F32`, `CPUKERN_U8` or `CPUKERN_I8`. Bytes keep their scale and zero point.
  enum cpukern_dtype type;
} cpukern_max_pool_params;

typedef struct cpukern_global_average_pool_params {
  // `sizeof(cpukern_global_average_pool_params)`.
  size_t struct_size;
  enum cpukern_layout layout;
  // Of the input. Bytes can be averaged over at most 2^23 pixels.
  size_t height;
  size_t width;
  size_t channels;
  struct cpukern_encoding input;
  // Floats if and only if the input is.
  struct cpukern_encoding output;
} cpukern_global_average_pool_params;

// Everything about a convolution but the batch. Zero the fields that you do not set.
typedef struct cpukern_conv_params {
  // `sizeof(cpukern_conv_params)`.
  size_t struct_size;
  // Of the input.
  size_t height;
  size_t width;
  size_t input_channels;
  size_t output_channels;
  // It divides both numbers of channels: 1 for an ordinary convolution, and `input_channels` for a depthwise one.
  size_t groups;
  struct cpukern_window window;
  // Of the input, the residual and the output.
  enum cpukern_layout layout;
  // Floats make a float layer, and bytes an int8 one. Padding stands for 0: bytes get their zero point.
  struct cpukern_encoding input;
  // Floats if and only if the input is.
  struct cpukern_encoding output;
  // For an int8 layer whose calls pass a residual. A scale of 0 means that they do not.
  struct cpukern_encoding residual;
  // Rules out Winograd's method, which 3x3 layers at stride 1 take where it is faster. It is exact for int8. With floats
  // it has about twice the rounding error, and a NaN or an infinity makes NaN of up to 8x8 pixels around it.
  bool direct;
  // Whether to keep outputs between `output_min` and `output_max`.
  bool clamp;
  // Real values, which may be infinite: 0 and `INFINITY` make a ReLU. An int8 layer quantises them.
  float output_min;
  float output_max;
  // `[output_channels][input_channels / groups][kernel height][kernel width]` in either layout: `float` for a float
  // layer, and otherwise `int8_t` with a zero point of 0.
  const void *weights;
  // For an int8 layer, the scale of each output channel's weights: finite, and not negative.
  const float *weight_scales;
  // Null, or one for each output channel: `float`, or `int32_t` in steps of `input.scale * weight_scales[channel]`.
  const void *bias;
} cpukern_conv_params;

// `C[u][b] = alpha * A[u][b] * B[u] + beta * C[u][b]`, for each multi `u` and each batch `b`. Matrices are row-major, and
// strides count elements. Any size may be 0.
//
// The types of A, B and C may be: U8 U8 U32; I8 I8 I32; U8 I8 I32; F16 F16 F16; BF16 BF16 F32; BF16 BF16 BF16; F32 F32 F32.
// Floats are summed in f32, and bf16 products may flush subnormals. Integer sums wrap at 32 bits. Unless alpha is 1 and
// beta is 0 or 1, they are then scaled in f64, rounded with ties away from zero, and saturated.
typedef struct cpukern_gemm_problem {
  // `sizeof(cpukern_gemm_problem)`.
  size_t struct_size;
  enum cpukern_dtype a_type;
  enum cpukern_dtype b_type;
  enum cpukern_dtype c_type;
  // A is stored as `k` rows of `m`.
  bool transpose_a;
  // B is stored as `n` rows of `k`.
  bool transpose_b;
  // The rows of A and C.
  size_t m;
  // The columns of B and C.
  size_t n;
  // The columns of A, and the rows of B.
  size_t k;
  // The products that share each B: 1 for a plain product.
  size_t batches;
  // How many B there are: 1 for a plain product.
  size_t multis;
  // From one stored row of A to the next: at least its length.
  size_t lda;
  size_t ldb;
  size_t ldc;
  // The batch and multi strides of A and B may be anything; 0 repeats a matrix.
  size_t a_batch_stride;
  size_t a_multi_stride;
  size_t b_multi_stride;
  // C's rows, batches and multis may nest in any order, but must not overlap.
  size_t c_batch_stride;
  size_t c_multi_stride;
  // 1 for a plain product.
  float alpha;
  // If it is 0, C is not read.
  float beta;
  // Unless it is `CPUKERN_GEMM_DEFAULT`, only kernels of this method may run.
  enum cpukern_gemm_method method;
  // Unless it is null, only kernels whose name contains this may run.
  const char *kernel;
} cpukern_gemm_problem;

// One way to run a product.
typedef struct cpukern_gemm_kernel {
  // A C string, such as "avx2_f32_fma_hybrid_blocked". No name is part of another. Names may change between releases.
  char name[64];
  enum cpukern_gemm_method method;
  // Whether it is the one that runs.
  bool chosen;
  // The most threads that it takes.
  size_t threads;
} cpukern_gemm_kernel;

// Everything about a linear layer but the number of rows. Zero the fields that you do not set.
//
// A weight stands for `weight * scale` with 8 bits, and for `(weight - zero_point) * scale` with 4.
// 4-bit weights are laid out as for ONNX Runtime's MatMulNBits, with `groups = ceil(input_features / group_size)`.
typedef struct cpukern_linear_params {
  // `sizeof(cpukern_linear_params)`.
  size_t struct_size;
  // 1 to 131072.
  size_t input_features;
  size_t output_features;
  // `CPUKERN_F32`, `CPUKERN_F16` or `CPUKERN_BF16`.
  enum cpukern_dtype input_type;
  // One of the same three.
  enum cpukern_dtype output_type;
  // 8 or 4.
  size_t weight_bits;
  // 32, 64 or 128 for 4-bit weights, and 0 for 8-bit ones.
  size_t group_size;
  // 8 bits: `int8_t [output_features][input_features]`. 4 bits: `uint8_t [output_features][groups][group_size / 2]`,
  // with two unsigned weights in each byte, the first in the low half.
  const void *weights;
  // Finite, and of either sign. 8 bits: `[output_features]`. 4 bits: `[output_features][groups]`.
  const float *scales;
  // For 4-bit weights only: `[output_features][(groups + 1) / 2]`, packed as the weights are. Null makes them all 8.
  const uint8_t *zero_points;
  // Null, or `[output_features]`.
  const float *bias;
} cpukern_linear_params;

// A matrix of weights, and where its prepared form goes. A *channel* is a row of the output.
//
// `output` may be `data` if its type is no wider. No other two buffers may overlap.
typedef struct cpukern_weights {
  // `sizeof(cpukern_weights)`.
  size_t struct_size;
  // Row-major `[rows, columns]`.
  const void *data;
  size_t rows;
  size_t columns;
  // The type of `data`.
  enum cpukern_dtype dtype;
  // Whether `output` is `[columns, rows]`. In place, that takes a temporary copy.
  bool transpose;
  void *output;
  // Every entry gets the tensor's maximum, or 1.0 where each channel has its own.
  float *weight_max;
  // At least 1.
  size_t weight_max_count;
  // Gets each channel's maximum. Where the tensor has only one, it is unused and may be null.
  float *scale_max;
} cpukern_weights;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Quantises or dequantises `batch` images, changes their layout, or does both in one pass. The tensors do not overlap.
//
// Quantising divides by the scale, rounds with ties to even, adds the zero point and saturates; NaN gives the lowest byte.
// Between two encodings of bytes, values are dequantised and quantised again. Equal encodings keep every bit. Returns a
// status.
int cpukern_convert_tensor(const struct cpukern_convert_tensor_params *params,
                           size_t batch,
                           const void *input,
                           void *output,
                           const struct cpukern_threads *threads);

// The largest element of each window of `batch` images. Padding is the type's lowest value, and NaN is skipped.
// The tensors do not overlap. Returns a status.
int cpukern_max_pool(const struct cpukern_max_pool_params *params,
                     size_t batch,
                     const void *input,
                     void *output,
                     const struct cpukern_threads *threads);

// The mean of each channel of `batch` images, as `[batch][channels]`. The tensors do not overlap.
//
// With bytes, the exact sum of their distances from the zero point is multiplied in `float` by
// `input.scale / (output.scale * pixels)`, and rounded with ties to even. Returns a status.
int cpukern_global_average_pool(const struct cpukern_global_average_pool_params *params,
                                size_t batch,
                                const void *input,
                                void *output,
                                const struct cpukern_threads *threads);

// Checks the parameters, packs the weights, and sets `*conv` to the new layer. It keeps no pointer to the parameters or
// their arrays. Returns a status.
int cpukern_conv_create(const struct cpukern_conv_params *params, struct cpukern_conv **conv);

// Frees a layer that no thread is running. Null is allowed.
void cpukern_conv_free(struct cpukern_conv *conv);

// Sets the height and the width of the layer's output. Returns a status.
int cpukern_conv_output_size(const struct cpukern_conv *conv, size_t *height, size_t *width);

// `output = clamp(convolution of input + bias + residual)`, for `batch` images. The residual has the output's shape; it may
// be null, or the output itself. The output overlaps nothing otherwise. Returns a status.
//
// In an int8 layer each sum is exact. Then, in `float` with each step rounded,
// `(sum + bias) * (input.scale * weight_scale / output.scale) + (residual - its zero point) * (its scale / output.scale)`
// is rounded to an integer with ties to even, and the output's zero point is added: the same bytes on every CPU.
int cpukern_conv_run(const struct cpukern_conv *conv,
                     size_t batch,
                     const void *input,
                     const void *residual,
                     void *output,
                     const struct cpukern_threads *threads);

// Casts `count` elements: from f16, bf16, f32 or f64 to any integer or real type, from i64 to i32, or from any type to
// itself, which copies the bytes. Other pairs give `CPUKERN_ERR_UNSUPPORTED`.
//
// To a float, values round once to nearest, ties to even; subnormals are kept, and NaN stays NaN. To an integer, floats
// round toward zero and saturate, and NaN gives 0; an i64 that does not fit is refused. `output` may be `input` if `to`
// is no wider than `from`, but may not overlap it otherwise. Returns a status.
int cpukern_cast(enum cpukern_dtype from, const void *input, enum cpukern_dtype to, void *output, size_t count);

// Turns a row-major `[rows, columns]` into `[columns, rows]`. `element_size` is 1, 2, 4 or 8 bytes.
//
// `output` may be `input`, at the cost of a temporary copy, but may not overlap it otherwise. Returns a status.
int cpukern_transpose(size_t element_size, const void *input, void *output, size_t rows, size_t columns);

// Runs a product on `threads`, or on the library's pool if that is null. A matrix with no elements may be null. Nothing
// from the first element of C to its last may lie between the first and last of A, or of B.
//
// Returns a status: `CPUKERN_ERR_UNSUPPORTED` for types that have no product, and `CPUKERN_ERR_NO_KERNEL` if nothing
// matches the problem's `method` and `kernel`. C is then untouched.
//
// With the environment variable `CPUKERN_VERBOSE=1`, each call prints its shape, kernel, threads and time to `stderr`.
int cpukern_gemm(const struct cpukern_gemm_problem *problem,
                 const void *a,
                 const void *b,
                 void *c,
                 const struct cpukern_threads *threads);

// Packs a constant B, and stores a new handle in `*packed`; `b` is not needed afterwards. The handle serves every problem
// with the same `a_type`, `b_type`, `k`, `n` and `multis`. Returns a status.
int cpukern_gemm_pack_b(const struct cpukern_gemm_problem *problem,
                        const void *b,
                        struct cpukern_packed_b **packed);

// As `cpukern_gemm`, with a packed B. The problem's `transpose_b`, `ldb` and `b_multi_stride` are ignored.
int cpukern_gemm_packed(const struct cpukern_gemm_problem *problem,
                        const void *a,
                        const struct cpukern_packed_b *b,
                        void *c,
                        const struct cpukern_threads *threads);

// Frees a packed B. Null is ignored.
void cpukern_packed_b_free(struct cpukern_packed_b *packed);

// Says which kernel `cpukern_gemm` runs for a problem. If `lda`, `ldb` or `ldc` is 0, that operand is taken to be dense.
//
// - `packed_b`: ask about `cpukern_gemm_packed` instead. This is the "pretranspose hint"; it does not mean `transpose_b`.
// - `isa`: null, or a cap on the instruction set as `CPUKERN_MAX_ISA` takes it.
// - `threads`: how many the call may use, or 0 for `cpukern_num_threads()`.
//
// Returns a status, as `cpukern_gemm` does.
int cpukern_gemm_info(const struct cpukern_gemm_problem *problem,
                      bool packed_b,
                      const char *isa,
                      size_t threads,
                      struct cpukern_gemm_kernel *info);

// As `cpukern_gemm_info`, but lists every kernel that can run the problem, in the planner's order. The problem's `method`
// and `kernel` only decide which is `chosen`. `*count` is set to how many there are; the first `capacity` of them are
// written to `kernels`, which may be null if that is 0.
int cpukern_gemm_list_kernels(const struct cpukern_gemm_problem *problem,
                              bool packed_b,
                              const char *isa,
                              size_t threads,
                              struct cpukern_gemm_kernel *kernels,
                              size_t capacity,
                              size_t *count);

// Checks the parameters, packs the weights, and sets `*linear` to the new layer. It keeps no pointer to the parameters or
// their arrays. Returns a status.
int cpukern_linear_create(const struct cpukern_linear_params *params,
                          struct cpukern_linear **linear);

// Frees a layer that no thread is running. Null is allowed.
void cpukern_linear_free(struct cpukern_linear *linear);

// `output[rows][output_features] = input[rows][input_features] * transposed weights + bias`. The two may not overlap.
// Returns a status.
//
// Each row is quantised to int8, in the groups of 4-bit weights or as a whole for 8-bit ones. Its results depend on
// neither the other rows nor the threads. A row that holds a NaN or an infinity gives a row of NaN.
int cpukern_linear_run(const struct cpukern_linear *linear,
                       size_t rows,
                       const void *input,
                       void *output,
                       const struct cpukern_threads *threads);

// `output[i] = op(output[i], input[i])` for `count` elements.
//
// `input` may be `output`, but may not overlap it otherwise. Calls whose buffers hold less than 2 MiB in all stay on the
// calling thread, and neither allocate nor lock. Returns a status.
int cpukern_reduce(enum cpukern_reduce_op op,
                   enum cpukern_dtype dtype,
                   const void *input,
                   void *output,
                   size_t count);

// `output[i] = op(...op(op(inputs[0][i], inputs[1][i]), inputs[2][i])...)` for `count` elements, in a single pass.
//
// The bits are those of copying `inputs[0]` and calling `cpukern_reduce` with each of the others in turn. `input_count` is
// at least 1. The old output counts only where it is among the inputs; it may not overlap them otherwise. Returns a
// status.
int cpukern_reduce_many(enum cpukern_reduce_op op,
                        enum cpukern_dtype dtype,
                        const void *const *inputs,
                        size_t input_count,
                        void *output,
                        size_t count);

// Why the calling thread's last failed call failed: the function, the argument and its value. It is empty if none has,
// and never null. A call that succeeds leaves it alone. The text lasts until the thread's next failure or its exit.
const char *cpukern_last_error(void);

// The library's version, as "major.minor.patch". The string is static.
const char *cpukern_version(void);

// The instruction set in use, such as "avx2": the best that the CPU has, capped by the environment variable
// `CPUKERN_MAX_ISA`. The names are portable, avx2, avxvnni, avx512, avx512vnni and avx512bf16; on Arm they are portable,
// neon, dotprod and i8mm. The string is static.
const char *cpukern_isa(void);

// Sets the most threads that a call on the library's pool uses, the calling thread included, for the whole process.
// `count` is 1 to 1024, or 0 for the default: the environment variable `CPUKERN_NUM_THREADS`, or else as many as the
// CPU affinity and the cgroup quota allow. Results do not depend on it. Returns a status.
int cpukern_set_num_threads(int count);

// The most threads that a call on the library's pool uses, the calling thread included.
int cpukern_num_threads(void);

// The `threads` argument that keeps a call on the calling thread. The struct is static.
const struct cpukern_threads *cpukern_calling_thread(void);

// Quantises f32, f16 or bf16 weights to `to`, which is i8 or i16.
//
// Each becomes `x * (R / m)`, computed in f32 and rounded to nearest, ties to even. `R` is 127 or 32767, and the maximum
// `m` is the largest magnitude in the tensor or, with `per_channel`, in the channel. Where `m` is 0 the results are 0;
// where `R / m` overflows they are `x * R / m`, computed in f64. NaN and infinities are refused. Returns a status.
int cpukern_quantize_weights(const struct cpukern_weights *weights,
                             enum cpukern_dtype to,
                             bool per_channel);

// Prepares weights without changing their values.
//
// i8 and i16 keep their type. Their maxima are the `scales`: one for the tensor, or one for each of two or more
// channels. f32, f16 and bf16 become f32, and must be finite; the tensor's maximum is their largest magnitude, and
// `scales` is ignored. Returns a status.
int cpukern_pass_weights(const struct cpukern_weights *weights, const float *scales, size_t scale_count);

// Sets `*result` to whether `count` maxima, at least one, describe a whole tensor: it is false exactly when one differs
// from the first by more than 1e-6. Returns a status.
int cpukern_is_per_tensor(const float *maxima, size_t count, bool *result);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* CPUKERN_H */
