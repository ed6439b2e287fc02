// Counts allocations and threads by standing in front of glibc's functions, for the shared library too.
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdatomic.h>

#include "internal.h"

void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t bytes);
void *__libc_memalign(size_t alignment, size_t bytes);
void __libc_free(void *block);

static atomic_size_t thread_count, allocation_count, in_use, peak, first_failure = SIZE_MAX;

size_t threads_started(void) { return thread_count; }

size_t allocations(void) { return allocation_count; }

size_t heap_bytes(void) { return in_use; }

size_t take_peak_heap_bytes(void) { return atomic_exchange(&peak, in_use); }

void fail_allocations_after(size_t count) { first_failure = count == SIZE_MAX ? count : allocation_count + count; }

static bool may_allocate(void) {
  if (allocation_count++ < first_failure) return true;
  errno = ENOMEM;
  return false;
}

static void *counted(void *block) {
  size_t now = in_use += malloc_usable_size(block), most = peak;
  while (now > most && !atomic_compare_exchange_weak(&peak, &most, now)) continue;
  return block;
}

void *malloc(size_t bytes) { return may_allocate() ? counted(__libc_malloc(bytes)) : NULL; }

void *calloc(size_t count, size_t size) { return may_allocate() ? counted(__libc_calloc(count, size)) : NULL; }

void *aligned_alloc(size_t alignment, size_t bytes) {
  return may_allocate() ? counted(__libc_memalign(alignment, bytes)) : NULL;
}

int posix_memalign(void **block, size_t alignment, size_t bytes) {
  *block = aligned_alloc(alignment, bytes);
  return *block ? 0 : ENOMEM;
}

void *realloc(void *old, size_t bytes) {
  if (!may_allocate()) return NULL;
  size_t old_bytes = malloc_usable_size(old);
  void *block = __libc_realloc(old, bytes);
  if (block || bytes == 0) in_use -= old_bytes;
  return counted(block);
}

void free(void *block) {
  in_use -= malloc_usable_size(block);
  __libc_free(block);
}

static __typeof__(pthread_create) *real_pthread_create;

__attribute__((constructor)) static void find_pthread_create(void) {
  real_pthread_create = dlsym(RTLD_NEXT, "pthread_create");
}

int create_uncounted_thread(pthread_t *thread, const pthread_attr_t *attributes, void *(*body)(void *),
                            void *argument) {
  return real_pthread_create(thread, attributes, body, argument);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*body)(void *), void *argument) {
  int error = real_pthread_create(thread, attributes, body, argument);
  thread_count += error == 0;
  return error;
}
