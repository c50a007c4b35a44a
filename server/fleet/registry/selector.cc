#include "server/fleet/registry/selector.h"

#include <fmt/format.h>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "server/fleet/base/text.h"
#include "server/status_macros.h"

namespace grove::fleet {
namespace {

absl::StatusOr<std::string> Term(const std::string& key, const std::string& value) {
  GROVE_RETURN_IF_ERROR(CheckName("a label's key", key));
  GROVE_RETURN_IF_ERROR(CheckName("a label's value", value));
  for (const std::string* part : {&key, &value}) {
    if (part->find_first_of(",=*") != std::string::npos ||
        absl::StripAsciiWhitespace(*part) != *part) {
      return absl::InvalidArgumentError(fmt::format(
          "{} cannot be part of a label: it has one of , = * or a space at an end", Quote(*part)));
    }
  }
  return key + "=" + value;
}

absl::Status TooManyLabels() {
  return absl::InvalidArgumentError(fmt::format("there are more than {} labels", kMaxLabels));
}

}  // namespace

absl::StatusOr<Labels> ParseLabels(const google::protobuf::Map<std::string, std::string>& labels) {
  if (labels.size() > kMaxLabels) return TooManyLabels();
  Labels terms;
  for (const auto& label : labels) {
    GROVE_ASSIGN_OR_RETURN(terms.emplace_back(), Term(label.first, label.second));
  }
  std::ranges::sort(terms);
  return terms;
}

absl::StatusOr<Selector> Selector::Parse(const std::string& text) {
  Selector selector;
  if (absl::StripAsciiWhitespace(text) == "*") return selector;
  for (const absl::string_view part : absl::StrSplit(text, ',')) {
    if (selector.terms.size() == kMaxLabels) return TooManyLabels();
    std::vector<std::string> sides = absl::StrSplit(part, absl::MaxSplits('=', 2));
    for (std::string& side : sides) absl::StripAsciiWhitespace(&side);
    // "a!=b" would otherwise match nothing, and a Halt by it would look like a success.
    if (sides.size() != 2 || sides[0].ends_with('!')) {
      return absl::InvalidArgumentError(fmt::format(
          "selector {} is not of the form key=value,key=value or * for all", Quote(text)));
    }
    GROVE_ASSIGN_OR_RETURN(selector.terms.emplace_back(), Term(sides[0], sides[1]));
  }
  std::ranges::sort(selector.terms);
  selector.terms.erase(std::unique(selector.terms.begin(), selector.terms.end()),
                       selector.terms.end());
  return selector;
}

std::string Selector::ToString() const { return terms.empty() ? "*" : absl::StrJoin(terms, ","); }

absl::StatusOr<Target> Target::Parse(const std::string& tree_id, const std::string& selector) {
  if (tree_id.empty() == selector.empty()) {
    return absl::InvalidArgumentError("give exactly one of tree_id and selector");
  }
  Target target{.tree_id = tree_id};
  if (selector.empty()) {
    GROVE_RETURN_IF_ERROR(CheckName("tree_id", tree_id));
  } else {
    GROVE_ASSIGN_OR_RETURN(target.selector, Selector::Parse(selector));
  }
  return target;
}

}  // namespace grove::fleet
