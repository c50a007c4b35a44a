#include "tests/bench/engine/allocations.h"

#include <malloc.h>

#include <cstdlib>
#include <new>

namespace grove::bench {
namespace {

thread_local size_t allocation_count = 0;

}  // namespace

size_t AllocationCount() { return allocation_count; }

size_t HeapBytes() {
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

}  // namespace grove::bench

void* operator new(size_t size) {
  ++grove::bench::allocation_count;
  void* memory = std::malloc(size);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t /*size*/) noexcept {
  std::free(memory);
}
