#pragma once

#include "google/protobuf/util/json_util.h"

namespace grove::wire {

// Options that print a field even at its default value. Protobuf 26 renamed the option.
template <typename Options = google::protobuf::util::JsonPrintOptions>
Options JsonWithDefaults() {
  Options options;
  if constexpr (requires { options.always_print_fields_with_no_presence; }) {
    options.always_print_fields_with_no_presence = true;
  } else {
    options.always_print_primitive_fields = true;
  }
  return options;
}

}  // namespace grove::wire
