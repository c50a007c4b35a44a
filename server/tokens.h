#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "server/fleet/base/caller.h"

namespace grove::server {

enum class Role { kController, kRobot, kViewer };

// What a call needs. A controller may do everything.
enum class Access { kPublic, kRead, kRobot, kControl };

struct Identity {
  bool MayUse(const std::string& fleet) const;

  Role role = Role::kController;
  std::shared_ptr<const fleet::Principal> principal = std::make_shared<const fleet::Principal>();
  std::string token_hash;           // Empty for a caller that needed no token.
  std::vector<std::string> fleets;  // Empty for all.
};

// Who may call. With no tokens, anyone is a controller. Thread-safe.
class Tokens {
 public:
  // Each line is `ROLE NAME TOKEN`, for a robot followed by the IDs of its trees or prefixes that
  // end in `*`. `ROLE@FLEET,FLEET` binds it to those fleets. A word that begins with `#` begins a
  // comment. No error repeats any of the text.
  static absl::StatusOr<Tokens> Parse(std::string_view text);

  bool empty() const { return by_hash_.empty(); }
  // `authorization` is the header of that name, or empty. Unauthenticated or PermissionDenied.
  absl::StatusOr<std::shared_ptr<const Identity>> Authorize(std::string_view authorization,
                                                            Access access) const;
  // Whether what earlier tokens allowed still stands. Unauthenticated if the token is gone, and
  // Unavailable if its line has changed, so that its holder calls again.
  absl::Status Uphold(const Identity& earlier) const;

 private:
  // By SHA-256, so that the time a lookup takes says nothing of a token.
  absl::flat_hash_map<std::string, std::shared_ptr<const Identity>> by_hash_;
  std::shared_ptr<const Identity> anyone_ = std::make_shared<const Identity>();
};

}  // namespace grove::server
