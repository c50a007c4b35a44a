#include "server/store/postgres/directory.h"

#include <algorithm>

#include "server/status_macros.h"
#include "server/store/postgres/connection.h"
#include "server/store/postgres/schema.h"

namespace grove::store::postgres {
namespace {

template <typename Item, typename Field>
Array ArrayOf(const std::vector<Item>& items, Field Item::*field) {
  Array array(std::is_integral_v<Field> ? Array::Of::kNumbers : Array::Of::kTexts);
  for (const Item& item : items) array.Add(item.*field);
  return array;
}

Arguments ArgumentsOf(const Errand& errand) {
  const ServerRow& self = errand.self;
  Array new_fleets(Array::Of::kTexts);
  for (const std::string& name : errand.new_fleets) new_fleets.Add(name);
  Arguments arguments;
  arguments.Number(kSchemaVersion).Bytes(self.id).Bytes(self.address).Bytes(self.version);
  arguments.Number(self.lease.count()).Number(self.beat).Flag(self.draining).Flag(errand.joins);
  arguments.List(ArrayOf(errand.evictions, &Errand::Eviction::server_id))
      .List(ArrayOf(errand.evictions, &Errand::Eviction::beat))
      .List(ArrayOf(errand.releases, &Errand::Tenure::fleet))
      .List(ArrayOf(errand.releases, &Errand::Tenure::epoch))
      .List(new_fleets)
      .List(ArrayOf(errand.claims, &Errand::Claim::fleet))
      .List(ArrayOf(errand.claims, &Errand::Claim::from_epoch))
      .List(ArrayOf(errand.claims, &Errand::Claim::to_epoch))
      .Flag(errand.leaves);
  return arguments;
}

Roster RosterOf(const Answer& answer) {
  Roster roster;
  const auto ids = answer.Texts(0), addresses = answer.Texts(1), versions = answer.Texts(2);
  const auto leases = answer.Numbers(3), beats = answer.Numbers(4), drains = answer.Numbers(5);
  for (size_t i = 0; i < ids.size(); ++i) {
    roster.servers.push_back({ids[i], addresses[i], versions[i],
                              std::chrono::milliseconds(leases[i]), beats[i], drains[i] != 0});
  }
  const auto names = answer.Texts(6), owners = answer.Texts(7);
  const auto epochs = answer.Numbers(8), commits = answer.Numbers(9);
  for (size_t i = 0; i < names.size(); ++i) {
    roster.fleets.push_back({names[i], owners[i], epochs[i], commits[i]});
  }
  std::ranges::sort(roster.servers, {}, &ServerRow::id);
  std::ranges::sort(roster.fleets, {}, &FleetRow::name);
  return roster;
}

class SharedDirectory final : public Directory {
 public:
  explicit SharedDirectory(std::shared_ptr<Dialer> dialer) : connection_(std::move(dialer)) {}

  absl::StatusOr<Roster> Exchange(const Errand& errand,
                                  std::chrono::milliseconds timeout) override {
    GROVE_ASSIGN_OR_RETURN(const Answer answer,
                           connection_.Call("exchange", ArgumentsOf(errand), Deadline(timeout)));
    return RosterOf(answer);
  }

 private:
  Connection connection_;
};

}  // namespace

std::unique_ptr<Directory> NewDirectory(std::shared_ptr<Dialer> dialer) {
  return std::make_unique<SharedDirectory>(std::move(dialer));
}

}  // namespace grove::store::postgres
