#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <type_traits>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/numbers.h"
#include "server/fleet/fleet.h"
#include "server/http/json.h"
#include "server/http/survey.h"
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

// The fleet that a view is of.
struct Subject {
  const Inspector& inspector;
  RecentSurveys& surveys;
};

bool IsView(const std::string& path);
// NotFound if there is no view at `path`.
absl::StatusOr<std::string> RenderView(const std::string& path, const Subject& subject,
                                       const Parameters& parameters);

// One page, from `offset`, of the trees that match `selector`, `search`, `state`, `reason`,
// `revision` and `queued`.
absl::StatusOr<std::string> FleetView(const Subject& subject, const Parameters& parameters);
// The IDs of all of them, as they are now.
absl::StatusOr<std::string> TreeIdsView(const Subject& subject, const Parameters& parameters);
// The state of the tree `id` and of its nodes.
absl::StatusOr<std::string> TreeView(const Subject& subject, const Parameters& parameters);
// Some of its nodes, from `first`. They stay the same for as long as its `source` does.
absl::StatusOr<std::string> NodesView(const Subject& subject, const Parameters& parameters);

// An object with the time and a digest of `content`. It also has `members`, unless that digest is
// the one `seen`: to write JSON takes far longer than to read the fleet.
std::string UnlessSeen(const Subject& subject, const Parameters& parameters,
                       const std::string& content, absl::FunctionRef<std::string()> members);

// Returns what `read` makes of the fleet, on the event loop.
template <typename Read>
auto OnLoop(const Inspector& inspector, const Read& read) {
  std::invoke_result_t<Read, const fleet::Fleet&> result;
  inspector([&](const fleet::Fleet& fleet) { result = read(fleet); });
  return result;
}

}  // namespace grove::server::http
