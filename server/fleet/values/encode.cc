#include "server/fleet/values/encode.h"

#include <bit>
#include <cstring>
#include <tuple>

#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/struct.pb.h"

namespace grove::fleet {
namespace {

using google::protobuf::io::CodedOutputStream;

// Writes from the end to the start, so that each length is known when it is needed.
class BackwardEncoder {
 public:
  explicit BackwardEncoder(size_t estimate) : bytes_(estimate, '\0'), free_(estimate) {}

  std::string Finish() && { return std::move(bytes_.erase(0, free_)); }

  void Write(const Value& value) {
    using Message = google::protobuf::Value;
    const size_t end = size();
    switch (value.kind()) {
      case Value::Kind::kNull:
        Varint(0);
        return Varint(Message::kNullValueFieldNumber << 3 | kVarint);
      case Value::Kind::kBool:
        Varint(value.boolean() ? 1 : 0);
        return Varint(Message::kBoolValueFieldNumber << 3 | kVarint);
      case Value::Kind::kNumber:
        std::ignore = CodedOutputStream::WriteLittleEndian64ToArray(
            std::bit_cast<uint64_t>(value.number()), Claim(sizeof(uint64_t)));
        return Varint(Message::kNumberValueFieldNumber << 3 | kFixed64);
      case Value::Kind::kText:
        return Text(Message::kStringValueFieldNumber, value.text());
      case Value::Kind::kList:
        for (auto item = value.items().rbegin(); item != value.items().rend(); ++item) {
          Nested(google::protobuf::ListValue::kValuesFieldNumber, *item);
        }
        return Delimit(Message::kListValueFieldNumber, end);
      case Value::Kind::kObject:
        for (auto field = value.fields().rbegin(); field != value.fields().rend(); ++field) {
          const size_t entry_end = size();
          Nested(kMapValue, field->second);
          Text(kMapKey, field->first);
          Delimit(google::protobuf::Struct::kFieldsFieldNumber, entry_end);
        }
        return Delimit(Message::kStructValueFieldNumber, end);
    }
  }

 private:
  static constexpr int kVarint = 0;
  static constexpr int kFixed64 = 1;
  static constexpr int kDelimited = 2;
  static constexpr int kMapKey = 1;
  static constexpr int kMapValue = 2;

  size_t size() const { return bytes_.size() - free_; }

  uint8_t* Claim(size_t count) {
    if (count > free_) {
      const size_t more = bytes_.size() + count;
      bytes_.insert(0, more, '\0');
      free_ += more;
    }
    free_ -= count;
    return reinterpret_cast<uint8_t*>(bytes_.data() + free_);
  }

  void Varint(uint64_t number) {
    std::ignore = CodedOutputStream::WriteVarint64ToArray(
        number, Claim(CodedOutputStream::VarintSize64(number)));
  }

  // Makes a field of all that has been written since the size was `end`.
  void Delimit(int field, size_t end) {
    Varint(size() - end);
    Varint(field << 3 | kDelimited);
  }

  void Text(int field, std::string_view text) {
    const size_t end = size();
    std::memcpy(Claim(text.size()), text.data(), text.size());
    Delimit(field, end);
  }

  void Nested(int field, const Value& value) {
    const size_t end = size();
    Write(value);
    Delimit(field, end);
  }

  std::string bytes_;
  size_t free_;
};

}  // namespace

std::string Encode(const Value& value) {
  BackwardEncoder encoder(value.byte_size() + value.byte_size() / 4);
  encoder.Write(value);
  return std::move(encoder).Finish();
}

}  // namespace grove::fleet
