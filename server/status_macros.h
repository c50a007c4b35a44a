#pragma once

#include <utility>

#include "absl/status/status.h"

#define GROVE_RETURN_IF_ERROR(expression)                                                  \
  do {                                                                                     \
    if (absl::Status grove_status = (expression); !grove_status.ok()) return grove_status; \
  } while (false)

#define GROVE_JOIN_TOKENS(a, b) a##b
#define GROVE_JOIN(a, b) GROVE_JOIN_TOKENS(a, b)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define GROVE_ASSIGN_OR_RETURN_IN(result, target, expression) \
  auto result = (expression);                                 \
  if (!result.ok()) return result.status();                   \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

// Assigns the value of a StatusOr to `target`, or returns its error.
#define GROVE_ASSIGN_OR_RETURN(target, expression) \
  GROVE_ASSIGN_OR_RETURN_IN(GROVE_JOIN(grove_result_, __LINE__), target, expression)
