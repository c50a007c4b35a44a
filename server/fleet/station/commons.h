#pragma once

#include <functional>
#include <string>
#include <vector>

#include "server/fleet/definitions/revisions.h"
#include "server/fleet/durable/archive.h"
#include "server/fleet/durable/ledger.h"
#include "server/fleet/registry/executors.h"
#include "server/fleet/registry/labels.h"
#include "server/fleet/registry/pauses.h"
#include "server/fleet/registry/resources.h"
#include "server/fleet/registry/watchers.h"
#include "server/fleet/values/large_values.h"

namespace grove::fleet {

// All that stations share. None of it knows more of a station than its ID and labels.
struct Commons {
  Commons(Context& context, bool durable, std::function<void(const Executor&)> on_lease_end,
          std::function<void(const std::string&)> on_claims_changed)
      : context(context),
        ledger(context, durable),
        executors(context, std::move(on_lease_end)),
        resources(context, ledger, std::move(on_claims_changed)) {}

  Context& context;
  Ledger ledger;
  Chronicle chronicle{context, ledger};
  Archive archive{context, ledger, chronicle};
  Executors executors;
  Resources resources;
  Pauses pauses{context, ledger};
  LabelIndex listed;   // Those that have a tree, or owe a stop.
  TreeSet relabelled;  // Those that have former labels.
  // By executor ID, those with a clean-up that waits for it, whatever trees it comes back to serve.
  absl::flat_hash_map<std::string, TreeSet> owing;
  Watchers watchers{context, archive, listed};
  Revisions revisions;
  SourceRows source_rows;
  LargeValues large_values{context};
  size_t loaded_trees = 0;
  std::vector<std::string> vacated;  // IDs of stations that may no longer be needed.
};

}  // namespace grove::fleet
