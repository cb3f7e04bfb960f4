// A stand-in for MLIR's GPU runtime wrappers and for the generic allocator.
// The environment variable QUIRK picks how it treats empty requests. A breach exits with 9.
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST = 4096, ARENA_BYTES = 1 << 22 };

static struct block { char *start; size_t size; int live; } blocks[MOST];
static int block_count, open_handles;
static _Alignas(16) char arena[ARENA_BYTES];
static size_t arena_used;

static int quirk(const char *name) { return getenv("QUIRK") && !strcmp(getenv("QUIRK"), name); }

static void require(int holds, const char *breach) {
  if (holds) return;
  fprintf(stderr, "runtime: %s\n", breach);
  _Exit(9);
}

static void *libomp(const char *symbol) {
  void *library = dlopen("libomp.so.5", RTLD_NOW);
  require(library != NULL, "libomp is not installed");
  return dlsym(library, symbol);
}

static void *allocate(size_t size) {
  if (getenv("LOG")) printf("alloc(%zu) ", size);
  require(size || !quirk("refuses-zero"), "size 0 refused");
  char *start;
  if (quirk("libomp")) {
    start = ((void *(*)(size_t, uintptr_t))libomp("omp_alloc"))(size, 1);
    if (!start) return NULL;
  } else {
    if (!size && (quirk("returns-null") || quirk("refuses-null-free"))) return NULL;
    start = arena + arena_used;
    // With "bump", an empty block has the address of the next one.
    arena_used += (size + 15) / 16 * 16 + (quirk("bump") ? 0 : 16);
    require(arena_used <= ARENA_BYTES, "out of memory");
  }
  require(block_count < MOST, "too many blocks");
  blocks[block_count++] = (struct block){start, size, 1};
  return start;
}

static void release(void *start) {
  if (getenv("LOG")) printf(start ? "free " : "free(null) ");
  if (!start) return require(!quirk("refuses-null-free"), "null freed");
  int n = block_count;
  while (n-- && !(blocks[n].live && blocks[n].start == start)) {}
  require(n >= 0, "freed what is not allocated");
  blocks[n].live = 0;
  memset(start, 0xDD, blocks[n].size);
  if (quirk("libomp")) ((void (*)(void *, uintptr_t))libomp("omp_free"))(start, 1);
}

static void touch(char *start, size_t size) {
  require(size || !quirk("refuses-empty-copy"), "empty copy or fill refused");
  if (!size || start < arena || start >= arena + ARENA_BYTES) return;
  for (int n = 0; n < block_count; n++)
    if (blocks[n].live && blocks[n].start <= start && start + size <= blocks[n].start + blocks[n].size)
      return;
  require(0, "access outside every live block");
}

__attribute__((destructor)) static void check_leaks(void) {
  fflush(stdout);
  for (int n = 0; n < block_count; n++) require(!blocks[n].live, "a block leaked");
  if (getenv("LOG")) printf("open=%d ", open_handles);
}

void *_mlir_memref_to_llvm_alloc(size_t size) { return allocate(size); }
void _mlir_memref_to_llvm_free(void *start) { release(start); }

struct handle { char kind; int open; };

static struct handle *create(char kind) {
  struct handle *handle = malloc(sizeof *handle);
  *handle = (struct handle){kind, 1};
  open_handles++;
  return handle;
}

static void use(struct handle *handle, char kind) {
  require(handle && handle->kind == kind && handle->open, "bad stream or event");
}

static void destroy(struct handle *handle, char kind) {
  use(handle, kind);
  handle->open = 0;
  open_handles--;
}

void *mgpuStreamCreate(void) { return create('s'); }
void mgpuStreamDestroy(void *stream) { destroy(stream, 's'); }
void mgpuStreamSynchronize(void *stream) { use(stream, 's'); }
void mgpuStreamWaitEvent(void *stream, void *event) { use(stream, 's'), use(event, 'e'); }
void *mgpuEventCreate(void) { return create('e'); }
void mgpuEventDestroy(void *event) { destroy(event, 'e'); }
void mgpuEventSynchronize(void *event) { use(event, 'e'); }
void mgpuEventRecord(void *event, void *stream) { use(event, 'e'), use(stream, 's'); }

void *mgpuMemAlloc(uint64_t size, void *stream, uint8_t shared) { return allocate(size); }
void mgpuMemFree(void *start, void *stream) { release(start); }

void mgpuMemcpy(void *target, void *source, size_t size, void *stream) {
  if (getenv("LOG")) printf("copy(%zu) ", size);
  use(stream, 's'), touch(target, size), touch(source, size);
  if (size) memcpy(target, source, size);
}

void mgpuMemset16(uint16_t *target, uint16_t value, size_t count, void *stream) {
  use(stream, 's'), touch((char *)target, count * sizeof value);
  while (count--) target[count] = value;
}

void mgpuMemset32(uint32_t *target, uint32_t value, size_t count, void *stream) {
  use(stream, 's'), touch((char *)target, count * sizeof value);
  while (count--) target[count] = value;
}
