#pragma once

#include <cstdio>
#include <cstdlib>

// For the server's own mistakes, never a client's. A server that has lost track of its robots does
// least harm by dying: their leases run out, and it starts again from what is stored.
#define GROVE_CHECK(condition)                                                               \
  do {                                                                                       \
    if (!(condition)) [[unlikely]] {                                                         \
      std::fprintf(stderr, "%s:%d: invariant broken: %s\n", __FILE__, __LINE__, #condition); \
      std::abort();                                                                          \
    }                                                                                        \
  } while (false)
