// The externals that test programs call. INDEX is the type that `index` lowers to.
#include <stdint.h>
#include <stdio.h>

struct descriptor {
  void *allocated, *aligned;
  INDEX offset, sizes_then_strides[];
};

void entry(void);

void p(int64_t value) { printf("%lld ", (long long)value); }

int64_t opaque(int64_t value) { return value; }

static void print_list(const char *label, const INDEX *values, INDEX count) {
  printf(" %s=", label);
  for (INDEX n = 0; n < count; n++) printf(n ? ",%lld" : "%lld", (long long)values[n]);
}

void desc(INDEX rank, const struct descriptor *memref) {
  printf("{off=%lld", (long long)memref->offset);
  print_list("sizes", memref->sizes_then_strides, rank);
  print_list("strides", memref->sizes_then_strides + rank, rank);
  printf("} ");
}

int main(void) {
  entry();
  return 0;
}
