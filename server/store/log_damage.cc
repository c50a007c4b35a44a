#include "server/store/log_damage.h"

#include <array>
#include <cstdint>
#include <fstream>
#include <string>
#include <string_view>

// The layout is in section 4 of https://www.sqlite.org/fileformat2.html.
namespace grove::store {
namespace {

constexpr size_t kLogHeaderBytes = 32;
constexpr size_t kFrameHeaderBytes = 24;
constexpr size_t kPageBytes = 4096;  // SQLite's default, which Grove never changes.

using WordPair = std::array<uint32_t, 2>;

WordPair WordsAt(std::string_view bytes, size_t offset, bool big_endian = true) {
  WordPair words = {};
  for (size_t i = 0; i < 8; ++i) {
    const uint32_t byte = static_cast<unsigned char>(bytes[offset + i]);
    words[i / 4] |= byte << 8 * (big_endian ? 3 - i % 4 : i % 4);
  }
  return words;
}

WordPair ExtendSum(WordPair sum, std::string_view bytes, bool big_endian) {
  for (size_t offset = 0; offset < bytes.size(); offset += 8) {
    const WordPair words = WordsAt(bytes, offset, big_endian);
    sum[0] += words[0] + sum[1];
    sum[1] += words[1] + sum[0];
  }
  return sum;
}

}  // namespace

bool LogHidesCommits(const std::filesystem::path& log) {
  std::ifstream file(log, std::ios::binary);
  std::string header(kLogHeaderBytes, '\0');
  if (!file.read(header.data(), std::ssize(header))) return false;
  const bool big_endian = WordsAt(header, 0)[0] == 0x377f0683;
  WordPair sum = WordsAt(header, 24);
  const bool header_is_sound = WordsAt(header, 0)[0] >> 1 == 0x377f0682 >> 1 &&
                               ExtendSum({}, header.substr(0, 24), big_endian) == sum;

  bool broken = !header_is_sound;
  bool after_hidden_commit = false;
  std::string buffer(kFrameHeaderBytes + kPageBytes, '\0');
  while (file.read(buffer.data(), std::ssize(buffer))) {
    const std::string_view frame = buffer;
    // Frames with another salt are left from before the last checkpoint.
    const bool current = !header_is_sound || WordsAt(frame, 8) == WordsAt(header, 16);
    sum = ExtendSum(sum, frame.substr(0, 8), big_endian);
    sum = ExtendSum(sum, frame.substr(kFrameHeaderBytes), big_endian);
    const bool follows = current && sum == WordsAt(frame, 16);
    // The next transaction had begun, so that commit had been synced.
    if (follows && after_hidden_commit) return true;
    broken = broken || !follows;
    after_hidden_commit = broken && current && WordsAt(frame, 0)[1] != 0;
    sum = WordsAt(frame, 16);
  }
  return false;
}

}  // namespace grove::store
