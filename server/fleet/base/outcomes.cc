#include "server/fleet/base/outcomes.h"

#include "google/protobuf/util/time_util.h"
#include "server/fleet/base/text.h"

namespace grove::fleet {

using google::protobuf::util::TimeUtil;

void Outcomes::AddRun(const v1::RunRecord& run) {
  if (by_revision.size() == kRevisions && !by_revision.contains(run.revision())) {
    by_revision.erase(std::ranges::min_element(
        by_revision, {}, [](const auto& entry) { return entry.second.last_run; }));
  }
  OfRevision& counts = by_revision[run.revision()];
  counts.last_run = ++runs;
  ++counts.runs_by_state[run.state()];
  if (!run.has_start_time()) return;
  const Duration took(TimeUtil::TimestampToNanoseconds(run.end_time()) -
                      TimeUtil::TimestampToNanoseconds(run.start_time()));
  counts.duration.Add(std::max(took, Duration::zero()));
}

void Outcomes::AddAction(const v1::Event& event) {
  constexpr size_t kLongestName = 128;
  const std::string name = Cut(event.leaf(), kLongestName);
  OfLeaf& counts =
      by_leaf[by_leaf.size() < kLeaves || by_leaf.contains(name) ? name : kOtherLeaves];
  if (event.status() == v1::FAILURE) ++counts.failures;
  counts.duration.Add(Duration(TimeUtil::DurationToNanoseconds(event.duration())));
}

}  // namespace grove::fleet
