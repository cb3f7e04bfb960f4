/* Allocators with every answer to size 0, behind every calling convention that probe knows. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static _Alignas(64) char arena[1 << 20];
static size_t used;

static void *bump(size_t size) {
  void *block = arena + used;
  used += size;
  return block;
}

void keep(void *block) {}
void free_but_not_null(void *block) { if (!block) abort(); }
void free_but_not_empty(void *block) { if (block && *(char *)block == 'e') abort(); }

void *unique(size_t size) { return bump(size ? (size + 63) / 64 * 64 : 64); }
void *marked(size_t size) { char *block = bump(size + 1); *block = size ? 0 : 'e'; return block; }
void *null(size_t size) { return size ? bump(size) : NULL; }
void *sometimes_null(size_t size) { static int n; return size || ++n % 9 ? unique(size) : NULL; }
void *small_pool(size_t size) { return used < 2048 ? unique(size) : NULL; }
void *small_pool_with_errno(size_t size) { errno = ENOMEM; return small_pool(size); }
void *next_address(size_t size) { return bump(size); }
void *sentinel(size_t size) { static char one; return size ? bump(size) : &one; }
void *inside_live(size_t size) { static int n; return size ? unique(size) : arena + 64 * n++; }
void *refusing(size_t size) { if (!size) errno = EINVAL; return null(size); }
void *crashing(size_t size) { if (!size) { fputs("size is 0\n", stderr); abort(); } return bump(size); }
void *exiting(size_t size) { if (!size) exit(0); return bump(size); }
void *flooding(size_t size) { while (!size) puts("{\"zero_size\": \"unique\"}"); return bump(size); }
void *always_null(size_t size) { return NULL; }
void *always_crashing(size_t size) { abort(); }

void *hanging(size_t size) {
  if (size) return bump(size);
  if (fork() == 0) {
    FILE *file = fopen(getenv("MOCK_PID_FILE"), "w");
    fprintf(file, "%d", getpid());
    fclose(file);
  }
  for (;;) pause();
}

/* The CUDA driver works only with a current context. */
static int started, current;
int cuInit(unsigned flags) { started = !flags; return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = 7; return started && !ordinal ? 0 : 3; }
int cuDevicePrimaryCtxRetain(void **context, int device) { *context = arena; return device != 7; }
int cuCtxSetCurrent(void *context) { current = context == arena; return 0; }
int cuMemFree_v2(unsigned long long address) { return address ? 0 : 1; }
int cuMemAlloc_v2(unsigned long long *address, size_t size) {
  if (!current) return 201;
  if (!size) return 1;
  *address = (unsigned long long)unique(size);
  return 0;
}

static int stored(void **block, size_t size) { *block = size ? unique(size) : NULL; return 0; }
static int owned(char *block) { return block && (block < arena || block >= arena + used); }
int cudaMalloc(void **block, size_t size) { return stored(block, size); }
int hipMalloc(void **block, size_t size) { return stored(block, size); }
int mine(void **block, size_t size) { return size ? stored(block, size) : 22; }
int cudaFree(void *block) { return owned(block); }
int hipFree(void *block) { return owned(block); }

/* MLIR's older CUDA wrapper prints the driver's error and returns a stale value. */
void *mgpuStreamCreate(void) { return &used; }
void mgpuMemFree(void *block, void *stream) { if (stream != &used) abort(); }
void *mgpuMemAlloc(unsigned long long size, void *stream, _Bool host_shared) {
  if (stream != &used || host_shared) abort();
  if (!size && getenv("MOCK_OLD_WRAPPER")) {
    fputs("'cuMemAlloc(&ptr, sizeBytes)' failed with 'CUDA_ERROR_INVALID_VALUE'\n", stderr);
    return unique(1);
  }
  return null(size);
}
