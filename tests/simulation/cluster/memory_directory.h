#pragma once

#include <functional>
#include <map>
#include <string>

#include "server/store/directory.h"

namespace grove::simulation {

// The rows behind store::Directory, changed as its contract says.
struct MemoryDirectory {
  // `is_locked` is asked once for each part that needs a row which exists.
  void Apply(
      const store::Errand& errand, const std::function<bool()>& is_locked = [] { return false; });
  store::Roster Read() const;

  std::map<std::string, store::ServerRow> servers;
  std::map<std::string, store::FleetRow> fleets;
};

}  // namespace grove::simulation
