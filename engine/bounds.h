#pragma once

#include <cstddef>

namespace grove::engine {

// Compile() refuses a source that passes any of these.
inline constexpr size_t kMaxSourceBytes = size_t{8} << 20;  // All files together.
inline constexpr size_t kMaxFiles = 256;
inline constexpr size_t kMaxElements = 200'000;       // All files together, comments included.
inline constexpr size_t kMaxAllAttributes = 500'000;  // All files together.
inline constexpr size_t kMaxAttributes = 256;         // Of one element, and ports of one model.
// Of attributes that share an element, all files together: tinyxml2 compares each such pair.
inline constexpr size_t kMaxAttributePairs = 8'000'000;
// Of every <include>'s path and the name of its file, with at least kMaxNameBytes for each.
inline constexpr size_t kMaxIncludeBytes = size_t{1} << 20;
// The memory that ports, literals and scripts take once compiled, with defaults from models.
inline constexpr size_t kMaxCompiledBytes = size_t{48} << 20;
inline constexpr size_t kMaxElementDepth = 98;  // In one file; tinyxml2 reads no deeper.
inline constexpr size_t kMaxNameBytes = 256;    // Of an ID, a port or a key.
inline constexpr size_t kMaxScriptBytes = size_t{16} << 10;
inline constexpr size_t kMaxScriptNesting = 64;
inline constexpr size_t kMaxLiteralItems = 500'000;  // Of a queue such as "1;2;3".
// These four count with every SubTree expanded.
inline constexpr size_t kMaxNodes = 65'000;
inline constexpr size_t kMaxKeyUses = 500'000;  // Ports, and keys named in scripts.
inline constexpr size_t kMaxDepth = 256;
inline constexpr size_t kMaxSubTreeDepth = 64;

// A tick returns RUNNING after this many traversals.
inline constexpr int kMaxTraversals = 100;

// A tree faults when it passes one of these.
inline constexpr size_t kMaxTextBytes = size_t{64} << 10;  // Of a text that a script joins.
inline constexpr size_t kMaxInventedKeys = 1'000;          // Whose names come from values.

}  // namespace grove::engine
