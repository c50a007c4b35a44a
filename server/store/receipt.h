#pragma once

#include <cstdint>
#include <filesystem>

#include "server/store/files.h"
#include "server/store/format.h"

namespace grove::store {

// What the database is known to have held. It is kept outside the database, since SQLite takes a
// log that has lost its end for one that a crash cut short.
//
// It says only what has been synced, and is not synced at each commit itself. So a power cut can
// leave it behind the database, and never ahead.
struct Receipt {
  Position position;
  int64_t checkpointed = 0;  // The commits that grove.db holds without its log.
};

// One that is missing or illegible vouches for nothing, and is all 0.
Receipt ReadReceipt(const std::filesystem::path& path);

// Overwrites the file in place. On failure returns false, and sets errno.
bool WriteReceipt(const File& file, const Receipt& receipt);

}  // namespace grove::store
