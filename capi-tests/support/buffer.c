// Buffers between unmapped pages.
#include <sys/mman.h>
#include <unistd.h>

#include "internal.h"

typedef struct {
  // The pages between the guards, and the caller's part of them.
  unsigned char *pages, *data;
  size_t page_bytes, bytes;
  bool sparse;
} Buffer;

// Each takes two of a process's 65,530 mappings.
static Buffer buffers[24 * 1024];
static size_t buffer_count;

// qemu refuses an empty range.
static bool protect(void *pages, size_t bytes, int access) { return bytes == 0 || mprotect(pages, bytes, access) == 0; }

static Buffer *map_buffer(size_t bytes, bool sparse) {
  if (buffer_count == COUNT_OF(buffers)) FAIL("too many buffers: use FOR_CASES or release_buffers");
  size_t page = (size_t)getpagesize(), page_bytes = (bytes + page - 1) / page * page;
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  unsigned char *mapping = mmap(NULL, page_bytes + 2 * page, PROT_NONE, flags, -1, 0);
  if (mapping == MAP_FAILED || !protect(mapping + page, page_bytes, PROT_READ | PROT_WRITE)) {
    if (sparse) skip("no room for a sparse mapping");
    FAIL("cannot map %zu bytes", bytes);
  }
  unsigned char *pages = mapping + page;
  buffers[buffer_count] = (Buffer){pages, one_in(3) ? pages : pages + page_bytes - bytes, page_bytes, bytes, sparse};
  return &buffers[buffer_count++];
}

void *new_buffer(size_t bytes) {
  Buffer *buffer = map_buffer(bytes, false);
  memset(buffer->pages, POISON, buffer->page_bytes);
  return buffer->data;
}

void *copy_buffer(const void *data, size_t bytes) { return memcpy(new_buffer(bytes), data, bytes); }

void *filled_buffer(int byte, size_t bytes) { return memset(new_buffer(bytes), byte, bytes); }

void *sparse_buffer(size_t bytes) {
  if (bytes >= 1024 * MIB && !may_map_gigabytes()) skip("it maps gigabytes");
  return map_buffer(bytes, true)->data;
}

void *folded_buffer(size_t bytes) {
  unsigned char *data = sparse_buffer(bytes), *pages = buffers[buffer_count - 1].pages;
  int piece = memfd_create("piece", 0);
  CHECK_EQ(ftruncate(piece, MIB), 0);
  for (size_t at = 0; at + 2 * MIB <= bytes; at += MIB)
    CHECK(mmap(pages + at, MIB, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE, piece, 0) != MAP_FAILED);
  close(piece);
  return data;
}

void make_read_only(const void *data) {
  if (!data) return;
  size_t i = buffer_count;
  while (i > 0 && buffers[i - 1].data != data) i--;
  if (i == 0) FAIL("make_read_only needs the start of a buffer");
  CHECK(protect(buffers[i - 1].pages, buffers[i - 1].page_bytes, PROT_READ));
}

size_t buffer_mark(void) { return buffer_count; }

static void check_margin(const Buffer *buffer) {
  const unsigned char *margin = buffer->data == buffer->pages ? buffer->data + buffer->bytes : buffer->pages;
  size_t length = buffer->page_bytes - buffer->bytes;
  if (length > 0 && (margin[0] != POISON || memcmp(margin, margin + 1, length - 1) != 0))
    FAIL("a write %s a buffer of %zu bytes", margin == buffer->pages ? "before" : "after", buffer->bytes);
}

void release_buffers(size_t mark) {
  size_t page = (size_t)getpagesize();
  while (buffer_count > mark) {
    const Buffer *buffer = &buffers[--buffer_count];
    if (!buffer->sparse) check_margin(buffer);
    CHECK_EQ(munmap(buffer->pages - page, buffer->page_bytes + 2 * page), 0);
  }
}

static uint64_t mix(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9E3779B97F4A7C15u;
  return hash ^ hash >> 32;
}

uint64_t digest(const void *data, size_t bytes) {
  const unsigned char *next = data;
  uint64_t hash = bytes, word;
  for (; bytes >= sizeof word; bytes -= sizeof word, next += sizeof word) {
    memcpy(&word, next, sizeof word);
    hash = mix(hash, word);
  }
  while (bytes-- > 0) hash = mix(hash, *next++);
  return hash;
}

uint64_t digest_of_all_buffers(void) {
  uint64_t hash = 0;
  for (const Buffer *buffer = buffers; buffer < buffers + buffer_count; buffer++)
    if (!buffer->sparse) hash = mix(hash, digest(buffer->data, buffer->bytes));
  return hash;
}
