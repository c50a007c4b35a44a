#include "server/store/receipt.h"

#include <fmt/format.h>
#include <unistd.h>

#include <fstream>
#include <string>

namespace grove::store {
namespace {

// Of one length, so that writing it again takes no new room on the disk.
std::string ReceiptLine(const Receipt& receipt) {
  const std::string numbers = fmt::format("{:20} {:20} {:20}", receipt.position.database_id,
                                          receipt.position.commits, receipt.checkpointed);
  return fmt::format("{} {:10}\n", numbers, Checksum("", numbers));
}

}  // namespace

Receipt ReadReceipt(const std::filesystem::path& path) {
  std::ifstream file(path);
  Receipt receipt;
  file >> receipt.position.database_id >> receipt.position.commits >> receipt.checkpointed;
  const std::string expected = ReceiptLine(receipt);
  std::string found(expected.size(), '\0');
  file.seekg(0).read(found.data(), std::ssize(found));
  return found == expected ? receipt : Receipt{};
}

bool WriteReceipt(const File& file, const Receipt& receipt) {
  const std::string line = ReceiptLine(receipt);
  return pwrite(file.descriptor(), line.data(), line.size(), 0) == std::ssize(line);
}

}  // namespace grove::store
