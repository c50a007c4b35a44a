#include "server/fleet/definitions/revisions.h"

#include <fmt/format.h>

#include <tuple>

#include "server/fleet/base/text.h"
#include "server/store/stored.pb.h"

namespace grove::fleet {

void Revisions::Note(const std::shared_ptr<const Source>& source) {
  if (by_revision_.size() > sweep_at_) {
    std::erase_if(by_revision_, [](const auto& entry) {
      return entry.second.trees == 0 && entry.second.source.expired();
    });
    sweep_at_ = 2 * by_revision_.size() + 16;
  }
  by_revision_[source->revision()].source = source;
}

void Revisions::CountTree(const Source& source, int change) {
  by_revision_.at(source.revision()).trees += change;
}

void Revisions::CountPending(const Source& source, int change) {
  by_revision_.at(source.revision()).pending += change;
}

absl::StatusOr<std::shared_ptr<const Source>> Revisions::Find(const std::string& revision) const {
  const auto found = by_revision_.find(revision);
  std::shared_ptr<const Source> source =
      found != by_revision_.end() ? found->second.source.lock() : nullptr;
  if (source != nullptr && source->flaw.empty()) return source;
  return absl::NotFoundError(
      fmt::format("no revision {} is known; ListRevisions shows those that are", Quote(revision)));
}

std::shared_ptr<const Source> Revisions::After(const std::string& revision) const {
  for (auto next = by_revision_.upper_bound(revision); next != by_revision_.end(); ++next) {
    std::shared_ptr<const Source> source = next->second.source.lock();
    if (source != nullptr && source->flaw.empty()) return source;
  }
  return nullptr;
}

v1::Revision Revisions::Describe(const Source& source, bool with_text) const {
  v1::Revision out;
  out.set_revision(source.revision());
  out.set_main_tree(Cut(source.program->main_tree()));
  out.set_file_name(source.file_name);
  out.set_tree_count(by_revision_.at(out.revision()).trees);
  out.set_pending_tree_count(by_revision_.at(out.revision()).pending);
  if (!with_text) return out;
  stored::Source row;
  std::ignore = row.ParseFromString(source.row);
  out.set_xml(std::move(*row.mutable_xml()));
  out.mutable_files()->swap(*row.mutable_files());
  return out;
}

}  // namespace grove::fleet
