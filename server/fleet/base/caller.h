#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "server/fleet/base/text.h"
#include "server/fleet/base/types.h"

namespace grove::fleet {

// Whom a token names, and which trees it may touch. With no tokens, the name is empty.
struct Principal {
  std::string name;
  std::vector<std::string> patterns = {"*"};  // Each an ID, or a prefix and `*`.

  bool Covers(const std::string& tree_id) const {
    return std::ranges::any_of(patterns, [&](std::string_view pattern) {
      return pattern.ends_with('*') ? tree_id.starts_with(pattern.substr(0, pattern.size() - 1))
                                    : tree_id == pattern;
    });
  }
};

// The values of a large request, as Fleet::ParseAhead has made them on another thread.
class ParsedValues;

// Where a request comes from.
struct Caller {
  StreamId id = 0;
  std::shared_ptr<const Principal> principal;
  // How long a reply may be put off and still arrive before the call's deadline.
  Duration patience = Duration::max();
  const ParsedValues* parsed = nullptr;  // Lasts no longer than the request.
};

// A call that the history records: who asked for what, and why.
struct Command {
  Command(const char* method, const Caller& caller, std::string_view reason)
      : method(method), actor(caller.principal->name), reason(Cut(reason)) {}

  const char* method;
  std::string actor;
  std::string reason;
};

}  // namespace grove::fleet
