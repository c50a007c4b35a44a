#pragma once

#include <cstddef>

namespace grove::bench {

// Calls of operator new by this thread so far.
size_t AllocationCount();

// In use by the whole process, with the allocator's overhead.
size_t HeapBytes();

}  // namespace grove::bench
