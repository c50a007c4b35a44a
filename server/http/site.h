#pragma once

#include <httplib.h>

#include <memory>
#include <semaphore>
#include <shared_mutex>

#include "server/gateway.h"
#include "server/keyring.h"

namespace grove::server::http {

// Decides what each request gets. Thread-safe.
class Site {
 public:
  struct Policy {
    bool actions = false;
    bool loopback = false;  // Whether the port is on a loopback address.
  };

  Site(std::shared_ptr<const Keyring> keyring, Gateway& gateway, Policy policy)
      : keyring_(std::move(keyring)), policy_(policy), gateway_(&gateway) {}

  // How much of the request's body Answer needs: none, unless it is an action's and not too long.
  size_t BodyBytes(const httplib::Request& request) const;
  void Answer(const httplib::Request& request, httplib::Response& response) const;
  // Once it returns, the gateway is not in use and never will be.
  void Close();

 private:
  static constexpr std::ptrdiff_t kViewsAtOnce = 8;

  bool IsAction(const httplib::Request& request) const;
  absl::Status Fill(const httplib::Request& request, httplib::Response& response) const;
  absl::StatusOr<std::string> Fetch(const httplib::Request& request) const;

  const std::shared_ptr<const Keyring> keyring_;
  const Policy policy_;
  // An action takes no turn, so that no halt waits behind a page.
  mutable std::counting_semaphore<> views_{kViewsAtOnce};
  mutable std::shared_mutex mutex_;
  Gateway* gateway_;
};

}  // namespace grove::server::http
