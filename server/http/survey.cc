#include "server/http/survey.h"

#include "server/http/views.h"
#include "server/status_macros.h"

namespace grove::server::http {
namespace {

constexpr std::chrono::milliseconds kSurveyLife(80);
constexpr size_t kLeastSharedTrees = 250;  // Fewer take one turn on the loop.

}  // namespace

absl::StatusOr<Briefs> SurveyTrees(const Inspector& inspector, const std::string& selector) {
  Briefs briefs;
  Briefs found;  // So that `briefs` does not grow on the loop.
  std::string after;
  for (bool more = true; more;) {
    GROVE_ASSIGN_OR_RETURN(more, OnLoop(inspector, [&](const fleet::Fleet& fleet) {
                             return fleet.Survey(selector, after, found);
                           }));
    std::ranges::move(found, std::back_inserter(briefs));
    found.clear();
  }
  return briefs;
}

absl::StatusOr<std::shared_ptr<const Briefs>> RecentSurveys::Get(const Inspector& inspector,
                                                                 const std::string& selector) {
  const std::lock_guard lock(mutex_);
  const auto now = std::chrono::steady_clock::now();
  std::erase_if(by_selector_, [now](const auto& entry) { return entry.second.expires <= now; });
  if (const auto recent = by_selector_.find(selector); recent != by_selector_.end()) {
    return recent->second.briefs;
  }
  GROVE_ASSIGN_OR_RETURN(Briefs briefs, SurveyTrees(inspector, selector));
  auto shared = std::make_shared<const Briefs>(std::move(briefs));
  if (shared->size() >= kLeastSharedTrees) {
    by_selector_[selector] = {std::chrono::steady_clock::now() + kSurveyLife, shared};
  }
  return shared;
}

}  // namespace grove::server::http
