#include "server/tokens.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "server/fleet/base/sha256.h"
#include "server/store/data_directory.h"

namespace grove::server {
namespace {

constexpr size_t kShortestToken = 16;

absl::StatusOr<Identity> ParseIdentity(const std::vector<std::string>& words) {
  if (words.size() < 3) return absl::InvalidArgumentError("expected ROLE NAME TOKEN [TREE...]");
  Identity identity;
  const size_t at = words[0].find('@');
  const std::string role = words[0].substr(0, at);
  if (at != std::string::npos) identity.fleets = absl::StrSplit(words[0].substr(at + 1), ',');
  if (!std::ranges::all_of(identity.fleets, store::IsFleetName)) {
    return absl::InvalidArgumentError("after @ come the names of fleets, with commas between");
  }
  if (role == "robot") {
    identity.role = Role::kRobot;
  } else if (role == "viewer") {
    identity.role = Role::kViewer;
  } else if (role != "controller") {
    return absl::InvalidArgumentError("the role must be controller, robot or viewer");
  }
  const auto is_ascii = [](const std::string& word) {
    return std::ranges::all_of(word, [](char byte) { return absl::ascii_isgraph(byte); });
  };
  if (!is_ascii(words[1])) return absl::InvalidArgumentError("the name must be printable ASCII");
  if (words[2].size() < kShortestToken || !is_ascii(words[2])) {
    return absl::InvalidArgumentError(
        fmt::format("the token must be at least {} printable ASCII characters", kShortestToken));
  }
  if ((identity.role == Role::kRobot) != (words.size() > 3)) {
    return absl::InvalidArgumentError("a robot's line must list its trees, and no other line may");
  }
  fleet::Principal principal{.name = words[1]};
  if (identity.role == Role::kRobot) principal.patterns.assign(words.begin() + 3, words.end());
  for (const std::string& pattern : principal.patterns) {
    if (pattern.find('*') < pattern.size() - 1) {
      return absl::InvalidArgumentError("a tree pattern may have * only at its end");
    }
  }
  identity.principal = std::make_shared<const fleet::Principal>(std::move(principal));
  identity.token_hash = fleet::Sha256(words[2]);
  return identity;
}

}  // namespace

bool Identity::MayUse(const std::string& fleet) const {
  return fleets.empty() || std::ranges::find(fleets, fleet) != fleets.end();
}

absl::StatusOr<Tokens> Tokens::Parse(std::string_view text) {
  Tokens tokens;
  int number = 0;
  const absl::string_view lines = absl::StripPrefix({text.data(), text.size()}, "\xEF\xBB\xBF");
  for (const absl::string_view line : absl::StrSplit(lines, '\n')) {
    ++number;
    std::vector<std::string> words =
        absl::StrSplit(line, absl::ByAnyChar(" \t\r"), absl::SkipEmpty());
    words.erase(std::ranges::find_if(words, [](const auto& word) { return word.starts_with('#'); }),
                words.end());
    if (words.empty()) continue;
    absl::StatusOr<Identity> identity = ParseIdentity(words);
    if (identity.ok() &&
        !tokens.by_hash_.emplace(identity->token_hash, std::make_shared<Identity>(*identity))
             .second) {
      identity = absl::InvalidArgumentError("an earlier line has the same token");
    }
    if (!identity.ok()) {
      return absl::InvalidArgumentError(
          fmt::format("line {}: {}", number, std::string(identity.status().message())));
    }
  }
  if (tokens.empty()) return absl::InvalidArgumentError("it lists no token");
  return tokens;
}

absl::StatusOr<std::shared_ptr<const Identity>> Tokens::Authorize(std::string_view authorization,
                                                                  Access access) const {
  if (empty() || access == Access::kPublic) return anyone_;
  constexpr absl::string_view kScheme = "Bearer ";
  if (!absl::StartsWithIgnoreCase({authorization.data(), authorization.size()}, kScheme)) {
    return absl::UnauthenticatedError("this server needs the header `authorization: Bearer TOKEN`");
  }
  const auto found = by_hash_.find(fleet::Sha256(authorization.substr(kScheme.size())));
  if (found == by_hash_.end()) return absl::UnauthenticatedError("the token is not known");
  const Identity& identity = *found->second;
  if (identity.role == Role::kRobot && access != Access::kRobot) {
    return absl::PermissionDeniedError("a robot's token may only call Feed and Execute");
  }
  if (identity.role == Role::kViewer && access != Access::kRead) {
    return absl::PermissionDeniedError("a viewer's token may only read");
  }
  return found->second;
}

absl::Status Tokens::Uphold(const Identity& earlier) const {
  if (earlier.token_hash.empty()) return absl::OkStatus();
  const auto found = by_hash_.find(earlier.token_hash);
  if (found == by_hash_.end()) return absl::UnauthenticatedError("the token has been revoked");
  const Identity& now = *found->second;
  if (now.role == earlier.role && now.principal->name == earlier.principal->name &&
      now.principal->patterns == earlier.principal->patterns && now.fleets == earlier.fleets) {
    return absl::OkStatus();
  }
  return absl::UnavailableError("the token's role, fleets, name or trees have changed");
}

}  // namespace grove::server
