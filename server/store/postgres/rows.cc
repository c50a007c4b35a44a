#include "server/store/postgres/rows.h"

#include <fmt/format.h>

#include <algorithm>

#include "server/store/format.h"
#include "server/store/history_rows.h"
#include "server/store/postgres/schema.h"

namespace grove::store::postgres {
namespace {

constexpr int kChecksumBytes = 4;
constexpr size_t kBytesPerSearch = size_t{2} << 20;

}  // namespace

Arguments Expectation::BeginArguments(std::optional<uint64_t> epoch) const {
  Arguments arguments;
  arguments.Number(kSchemaVersion).Bytes(fleet).Number(epoch).Number(commits.load());
  return arguments;
}

std::string Seal(std::string_view key, std::string_view row) {
  std::string sealed;
  sealed.reserve(kChecksumBytes + row.size());
  AppendBigEndian(Checksum(key, row), kChecksumBytes, sealed);
  sealed += row;
  return sealed;
}

absl::StatusOr<std::string_view> Unseal(const Dialer& source, std::string_view table,
                                        std::string_view key, std::string_view sealed) {
  if (sealed.size() >= kChecksumBytes) {
    const std::string_view row = sealed.substr(kChecksumBytes);
    const auto checksum = static_cast<int64_t>(FromBigEndian(sealed.substr(0, kChecksumBytes)));
    if (checksum == Checksum(key, row)) return row;
  }
  return source.Error(absl::StatusCode::kDataLoss,
                      fmt::format("a row of `{}` fails its checksum: restore a backup", table));
}

void Writes::PutState(Table table, std::string_view key, Nullable value) {
  kinds_.Add(static_cast<uint64_t>(table));
  keys_.Add(key);
  values_.Add(value);
}

void Writes::AddEntry(HistoryPosition position, int64_t unix_ns, std::string_view value) {
  new_places_.Add(position);
  new_times_.Add(unix_ns);
  new_values_.Add(value);
}

void Writes::PutEntry(HistoryPosition position, int64_t unix_ns, Nullable value) {
  old_places_.Add(position);
  old_times_.Add(unix_ns);
  old_values_.Add(value);
}

void Writes::AddTag(std::string_view tag, HistoryPosition position) {
  new_tags_.Add(tag);
  new_tag_places_.Add(position);
}

void Writes::RemoveTag(std::string_view tag, HistoryPosition position) {
  gone_tags_.Add(tag);
  gone_tag_places_.Add(position);
}

std::vector<const Array*> Writes::arrays() const {
  return {&kinds_,           &keys_,       &values_,        &new_places_, &new_times_,
          &new_values_,      &old_places_, &old_times_,     &old_values_, &gone_tags_,
          &gone_tag_places_, &new_tags_,   &new_tag_places_};
}

size_t Writes::bytes() const {
  size_t bytes = 0;
  for (const Array* array : arrays()) bytes += array->bytes();
  return bytes;
}

void Writes::AppendTo(Arguments& arguments) const {
  for (const Array* array : arrays()) arguments.List(*array);
}

void Search::AppendTo(Arguments& arguments) const {
  Array wanted(Array::Of::kBytes);
  for (const std::string& tag : tags) {
    if (!tag.empty()) wanted.Add(tag);
  }
  const auto bigint = [](uint64_t number) { return std::min<uint64_t>(number, INT64_MAX); };
  arguments.List(wanted).Number(bigint(low)).Number(bigint(high)).Flag(up);
  arguments.Number(since_ns).Number(until_ns);
  arguments.Number(bigint(most_entries)).Number(kBytesPerSearch).Number(PageFiller::kSeeks);
}

Found::Found(Answer result)
    : answer(std::move(result)),
      summary(answer.Bytes(0)),
      positions(answer.Numbers(1)),
      entries(answer.List(2)) {
  if (answer.Bytes(3)) rest = answer.Number(3);
}

}  // namespace grove::store::postgres
