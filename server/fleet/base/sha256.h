#pragma once

#include <openssl/sha.h>

#include <string>
#include <string_view>

namespace grove::fleet {

inline std::string Sha256(std::string_view bytes) {
  std::string hash(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(),
         reinterpret_cast<unsigned char*>(hash.data()));
  return hash;
}

}  // namespace grove::fleet
