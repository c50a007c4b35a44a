#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <type_traits>

#include "absl/status/statusor.h"
#include "absl/strings/numbers.h"
#include "server/fleet/fleet.h"
#include "server/http/json.h"
#include "server/inspector.h"

// The bodies of replies. Each view copies what it needs in short turns on the event loop, so its
// parts may be moments apart. The JSON is for page/ alone, and may change with it.
namespace grove::server::http {

// A URL's query. What is left out reads as empty or 0.
struct Parameters {
  std::string Text(const std::string& name) const {
    const auto found = values.find(name);
    return found == values.end() ? "" : found->second;
  }

  absl::StatusOr<uint32_t> Number(const std::string& name) const {
    uint32_t number = 0;
    if (Text(name).empty() || absl::SimpleAtoi(Text(name), &number)) return number;
    return absl::InvalidArgumentError(name + " must be a whole number");
  }

  const std::multimap<std::string, std::string>& values;
};

bool IsView(const std::string& path);
// The view at `path`, of the fleet that `inspector` sees. NotFound if there is none.
absl::StatusOr<std::string> RenderView(const std::string& path, const Inspector& inspector,
                                       const Parameters& parameters);

// One page of the trees that match `selector`, `search`, `state` and `reason`, from `offset`.
absl::StatusOr<std::string> FleetView(const Inspector& inspector, const Parameters& parameters);
// All that changes about the tree `id`.
absl::StatusOr<std::string> TreeView(const Inspector& inspector, const Parameters& parameters);
// Some of its nodes, from `first`. They stay the same for as long as its `source` does.
absl::StatusOr<std::string> NodesView(const Inspector& inspector, const Parameters& parameters);

// Returns what `read` makes of the fleet, on the event loop.
template <typename Read>
auto OnLoop(const Inspector& inspector, const Read& read) {
  std::invoke_result_t<Read, const fleet::Fleet&> result;
  inspector([&](const fleet::Fleet& fleet) { result = read(fleet); });
  return result;
}

}  // namespace grove::server::http
