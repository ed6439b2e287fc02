// cpukern: exact, fast CPU inference kernels.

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

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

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
// `CPUKERN_MAX_ISA`. The string is static.
const char *cpukern_isa(void);

// Sets the most threads that a call on the library's pool uses, the calling thread included, for the whole process.
// `count` is 1 to 1024, or 0 for the default: the environment variable `CPUKERN_NUM_THREADS`, or else as many as the
// CPU affinity and the cgroup quota allow. Results do not depend on it. Returns a status.
int cpukern_set_num_threads(int count);

// The most threads that a call on the library's pool uses, the calling thread included.
int cpukern_num_threads(void);

// The `threads` argument that keeps a call on the calling thread. The struct is static.
const struct cpukern_threads *cpukern_calling_thread(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* CPUKERN_H */
