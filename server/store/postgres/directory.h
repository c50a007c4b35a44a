#pragma once

#include <memory>

#include "server/store/directory.h"
#include "server/store/postgres/dialer.h"

namespace grove::store::postgres {

std::unique_ptr<Directory> NewDirectory(std::shared_ptr<Dialer> dialer);

}  // namespace grove::store::postgres
