#include "server/fleet/api/sweep.h"

#include <utility>

namespace grove::fleet::api {
namespace {

// Each call does one station. The first pass puts the idle ones off until the second.
struct Sweep {
  bool operator()() {
    const size_t count = tree_ids->size();
    if (next < count + idle.size()) {
      const bool first_pass = next < count;
      const size_t index = first_pass ? next : idle[next - count];
      ++next;
      Station* station = state.stations.Find((*tree_ids)[index]);
      if (station != nullptr && first_pass && count > 1 && station->reconciler().idle()) {
        idle.push_back(index);
      } else if (station != nullptr) {
        Visit(index, *station);
        ticket = std::max(ticket, station->ticket());
      }
    }
    if (next < count + idle.size()) return true;
    done(ticket);
    return false;
  }

  void Visit(size_t index, Station& station) const {
    Station::Edit open(station);
    edit(index, station, open);
  }

  State& state;
  std::shared_ptr<const std::vector<std::string>> tree_ids;
  std::function<void(size_t, const Station&, Station::Edit&)> edit;
  std::function<void(Ticket)> done;
  std::vector<size_t> idle;
  size_t next = 0;
  Ticket ticket = 0;
};

}  // namespace

std::shared_ptr<const std::vector<std::string>> IdsOf(const std::vector<Station*>& stations) {
  const auto ids = std::make_shared<std::vector<std::string>>();
  ids->reserve(stations.size());
  for (const Station* station : stations) ids->push_back(station->id());
  return ids;
}

void EditInSlices(State& state, std::shared_ptr<const std::vector<std::string>> tree_ids,
                  std::function<void(size_t, const Station&, Station::Edit&)> edit,
                  std::function<void(Ticket)> done) {
  state.context.InSlices(Sweep{state, std::move(tree_ids), std::move(edit), std::move(done)});
}

}  // namespace grove::fleet::api
