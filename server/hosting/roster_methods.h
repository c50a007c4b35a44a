#pragma once

#include <map>
#include <string>

#include "server/hosting/residents.h"

namespace grove::hosting {

// Adds ListFleets and ListServers, which any server answers from the roster that it last read.
void AddRosterMethods(const Residents& residents, rpc::Outlet& outlet,
                      std::map<std::string, rpc::Method>& methods);

}  // namespace grove::hosting
