#include "server/rpc/method.h"

#include "absl/strings/cord.h"

namespace grove::rpc {
namespace {

constexpr char kUntouchedTrailer[] = "grove-untouched";

}  // namespace

absl::Status Untouched(absl::Status status) {
  status.SetPayload(kUntouchedTrailer, absl::Cord("1"));
  return status;
}

bool IsUntouched(const absl::Status& status) {
  return status.GetPayload(kUntouchedTrailer).has_value();
}

absl::Status MalformedRequest() {
  return absl::InvalidArgumentError(
      "the request does not parse: it is malformed, nested too deep, or has text that is not "
      "UTF-8");
}

}  // namespace grove::rpc
