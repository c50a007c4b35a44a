#pragma once

#include <libpq-fe.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Arguments and results, in PostgreSQL's binary format. Every number is a bigint.
namespace grove::store::postgres {

using Nullable = std::optional<std::string_view>;

class Array {
 public:
  enum class Of : uint32_t { kBytes = 17, kNumbers = 20, kTexts = 25 };  // The types' OIDs.

  explicit Array(Of elements) : elements_(elements) {}

  void Add(Nullable bytes);
  void Add(uint64_t number);

  bool empty() const { return count_ == 0; }
  size_t bytes() const { return body_.size(); }
  std::string Encode() const;

 private:
  Of elements_;
  uint32_t count_ = 0;
  std::string body_;
};

class Arguments {
 public:
  Arguments& Bytes(std::string_view bytes);  // Or text.
  Arguments& Number(std::optional<uint64_t> number);
  Arguments& Flag(bool flag);
  Arguments& List(const Array& array);

  const std::vector<std::optional<std::string>>& values() const { return values_; }

 private:
  std::vector<std::optional<std::string>> values_;
};

// The first row of a result. Its views last as long as it does. NULL is a 0, or an empty array.
class Answer {
 public:
  explicit Answer(PGresult* result) : result_(result, PQclear) {}

  Nullable Bytes(int column) const;
  uint64_t Number(int column) const;  // Or a boolean.
  std::vector<Nullable> List(int column) const;
  std::vector<std::string> Texts(int column) const;
  std::vector<uint64_t> Numbers(int column) const;

  const PGresult* result() const { return result_.get(); }

 private:
  std::shared_ptr<PGresult> result_;
};

void AppendBigEndian(uint64_t number, int bytes, std::string& out);
uint64_t FromBigEndian(std::string_view bytes);

}  // namespace grove::store::postgres
