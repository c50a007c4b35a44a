#pragma once

#include <vector>

#include "server/store/history.h"

namespace grove::fleet {

// Reading for the fleet's driver to do off the event loop, and hand back.
struct HistoryReads {
  void Perform(store::HistoryReader& reader) {
    for (const store::HistoryQuery& query : queries) pages.push_back(reader.Read(query));
  }

  // They are quick and runs wait for them, so they should not queue behind the others.
  bool urgent = false;
  std::vector<store::HistoryQuery> queries;
  std::vector<absl::StatusOr<store::HistoryPage>> pages;
};

}  // namespace grove::fleet
