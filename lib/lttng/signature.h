// Compares the text of a tracepoint's TP_ARGS with that of a provider's.
#pragma once

#include <string_view>

#include "shm/text.h"

namespace shmtrace::lib {

/// In C, `bool` has become `_Bool` before it is made into text.
inline bool same_signature(std::string_view a, std::string_view b) {
  const auto take_bool = [](std::string_view& text) {
    return shm::take_prefix(text, "_Bool") || shm::take_prefix(text, "bool");
  };
  while (!a.empty() && !b.empty()) {
    const bool is_bool = take_bool(a);
    if (is_bool != take_bool(b)) return false;
    if (is_bool) continue;
    if (a[0] != b[0]) return false;
    a.remove_prefix(1);
    b.remove_prefix(1);
  }
  return a.empty() && b.empty();
}

}  // namespace shmtrace::lib
