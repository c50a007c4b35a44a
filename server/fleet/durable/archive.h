#pragma once

#include <array>
#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "server/fleet/base/history_reads.h"
#include "server/fleet/durable/chronicle.h"

namespace grove::fleet {

// The reading side of the history: the queries that wait for the store or for their turn. It also
// looks now and then whether a server that appends nothing has anything to prune.
class Archive final : private Alarm {
 public:
  enum class Lane {
    kLookUp,  // At once, whatever is stored.
    kList,    // Once all that has happened is stored, or the store fails.
    kFollow,  // Once that is stored, however long it takes.
  };
  using Done = std::function<void(absl::StatusOr<store::HistoryPage>)>;

  Archive(Context& context, const Ledger& ledger, Chronicle& chronicle)
      : Alarm(context.alarms), context_(context), ledger_(ledger), chronicle_(chronicle) {}

  const Chronicle& chronicle() const { return chronicle_; }
  void BeginUpkeep();

  // Calls `done` later, unless `call` is abandoned first. Events after a position, some of which
  // have been pruned, are OutOfRange.
  void Read(Lane lane, StreamId call, store::HistoryQuery query, Done done);

  // The next reading to do, or null. Answer each with Finish.
  std::shared_ptr<HistoryReads> Take();
  void Finish(HistoryReads& reads);

 private:
  using Result = absl::StatusOr<store::HistoryPage>;
  struct Request {
    HistoryPosition needs = 0;
    store::HistoryQuery query;
    std::shared_ptr<Result> result;
    Waits::Handle wait;
  };

  void Ring() override;
  void Admit(Lane lane, size_t most, std::vector<Request>& admitted);

  Context& context_;
  const Ledger& ledger_;
  Chronicle& chronicle_;
  std::array<std::deque<Request>, 3> lanes_;
  std::array<std::vector<Request>, 2> in_flight_;  // By whether they are urgent.
};

// As clients see it.
v1::Event EventOf(stored::HistoryEntry entry, const Chronicle& chronicle);

}  // namespace grove::fleet
