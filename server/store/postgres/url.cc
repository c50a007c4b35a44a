#include "server/store/postgres/url.h"

#include <fmt/format.h>
#include <libpq-fe.h>

#include <algorithm>
#include <memory>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

namespace grove::store::postgres {
namespace {

using Keywords = std::map<std::string, std::string>;

absl::Status BadUrl(std::string_view fault) {
  return absl::InvalidArgumentError(
      fmt::format("the store's URL {}. Its form is postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
                  "with any of @ / ? % in a name or password written as %40 %2F %3F %25",
                  fault));
}

Keywords TakeKeywords(PQconninfoOption* options) {
  Keywords keywords;
  for (const PQconninfoOption* option = options; option && option->keyword; ++option) {
    if (option->val && *option->val) keywords[option->keyword] = option->val;
  }
  PQconninfoFree(options);
  return keywords;
}

}  // namespace

absl::StatusOr<Url> Url::Parse(const std::string& text) {
  if (!text.starts_with("postgresql://") && !text.starts_with("postgres://")) {
    return BadUrl("does not begin with postgresql://");
  }
  // libpq would take a part of such a password for a host or a database, and name it in an error.
  const std::string_view rest = std::string_view(text).substr(text.find("//") + 2);
  if (const size_t at = rest.rfind('@'); at != rest.npos && rest.find_first_of("@/?") != at) {
    return BadUrl("has an @ that does not end the user and password");
  }
  PQconninfoOption* parsed = PQconninfoParse(text.c_str(), nullptr);
  if (parsed == nullptr) return BadUrl("is malformed, or has a parameter that libpq does not know");

  Url url = {.settings = TakeKeywords(parsed)};
  Keywords defaults =
      url.settings.contains("service") ? Keywords() : TakeKeywords(PQconndefaults());
  const auto take_list = [&](const char* keyword) -> std::vector<std::string> {
    const auto given = url.settings.extract(keyword);
    return absl::StrSplit(given ? given.mapped() : defaults[keyword], ',');
  };
  std::vector<std::string> names = take_list("host");
  std::vector<std::string> addresses = take_list("hostaddr");
  std::vector<std::string> ports = take_list("port");
  const size_t count = std::max(names.size(), addresses.size());
  for (std::vector<std::string>* list : {&names, &addresses, &ports}) {
    if (list->size() == 1) list->assign(count, std::string(list->front()));
    if (list->size() != count) return BadUrl("has lists of hosts and ports that differ in length");
  }
  for (size_t i = 0; i < count; ++i) {
    int port = 0;
    if (!ports[i].empty() && (!absl::SimpleAtoi(ports[i], &port) || port < 1 || port > 65535)) {
      return BadUrl("has a port that is not a number from 1 to 65535");
    }
    url.hosts.push_back({names[i], addresses[i], ports[i]});
  }
  return url;
}

std::string Url::Describe() const {
  std::string text;
  for (const Host& host : hosts) {
    const std::string& name = host.name.empty() ? host.address : host.name;
    text += fmt::format("{}{}{}{}", text.empty() ? "" : ",", name.empty() ? "localhost" : name,
                        host.port.empty() ? "" : ":", host.port);
  }
  const auto database = settings.find("dbname");
  return database == settings.end() ? text : text + "/" + database->second;
}

}  // namespace grove::store::postgres
