#include "server/store/postgres/values.h"

namespace grove::store::postgres {
namespace {

constexpr uint32_t kNullLength = UINT32_MAX;
// Dimensions, flags, the elements' type, their count and the first index, of four bytes each.
constexpr size_t kArrayHeaderBytes = 20;

std::string_view TakeBytes(std::string_view& rest, size_t count) {
  const std::string_view taken = rest.substr(0, count);
  rest.remove_prefix(taken.size());
  return taken;
}

}  // namespace

void AppendBigEndian(uint64_t number, int bytes, std::string& out) {
  while (bytes-- > 0) out += static_cast<char>(number >> (8 * bytes));
}

uint64_t FromBigEndian(std::string_view bytes) {
  uint64_t number = 0;
  for (const char byte : bytes) number = number << 8 | static_cast<uint8_t>(byte);
  return number;
}

void Array::Add(Nullable bytes) {
  ++count_;
  AppendBigEndian(bytes ? bytes->size() : kNullLength, 4, body_);
  if (bytes) body_ += *bytes;
}

void Array::Add(uint64_t number) {
  ++count_;
  AppendBigEndian(sizeof(number), 4, body_);
  AppendBigEndian(number, sizeof(number), body_);
}

std::string Array::Encode() const {
  std::string encoded;
  encoded.reserve(kArrayHeaderBytes + body_.size());
  for (const uint32_t word : {1U, 0U, static_cast<uint32_t>(elements_), count_, 1U}) {
    AppendBigEndian(word, 4, encoded);
  }
  encoded += body_;
  return encoded;
}

Arguments& Arguments::Bytes(std::string_view bytes) {
  values_.emplace_back(bytes);
  return *this;
}

Arguments& Arguments::Number(std::optional<uint64_t> number) {
  values_.emplace_back();
  if (number) AppendBigEndian(*number, sizeof(*number), values_.back().emplace());
  return *this;
}

Arguments& Arguments::Flag(bool flag) { return Bytes(std::string(1, flag ? '\1' : '\0')); }

Arguments& Arguments::List(const Array& array) {
  values_.emplace_back(array.Encode());
  return *this;
}

Nullable Answer::Bytes(int column) const {
  if (PQntuples(result()) == 0 || PQgetisnull(result(), 0, column)) return std::nullopt;
  return std::string_view(PQgetvalue(result(), 0, column), PQgetlength(result(), 0, column));
}

uint64_t Answer::Number(int column) const { return FromBigEndian(Bytes(column).value_or("")); }

std::vector<Nullable> Answer::List(int column) const {
  std::string_view rest = Bytes(column).value_or("");
  TakeBytes(rest, kArrayHeaderBytes);
  std::vector<Nullable> elements;
  while (!rest.empty()) {
    const uint64_t length = FromBigEndian(TakeBytes(rest, 4));
    elements.push_back(length == kNullLength ? Nullable() : TakeBytes(rest, length));
  }
  return elements;
}

std::vector<std::string> Answer::Texts(int column) const {
  std::vector<std::string> texts;
  for (const Nullable& element : List(column)) texts.emplace_back(element.value_or(""));
  return texts;
}

std::vector<uint64_t> Answer::Numbers(int column) const {
  std::vector<uint64_t> numbers;
  for (const Nullable& bytes : List(column)) numbers.push_back(FromBigEndian(bytes.value_or("")));
  return numbers;
}

}  // namespace grove::store::postgres
