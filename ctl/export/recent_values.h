// A small cache of what an export has worked out for a class or a field.
#pragma once

#include <array>
#include <cstdint>

#include "shm/text.h"

namespace shmtrace::ctl {

template <class Value>
class RecentValues {
 public:
  /// `make()` is called if the value is not there. The thing at `key` must outlive the cache.
  template <class Make>
  const Value& get(const void* key, Make make) {
    Entry& entry = entries_[shm::hash_index(reinterpret_cast<uintptr_t>(key), kBits)];
    if (entry.key != key) [[unlikely]]
      entry = {key, make()};
    return entry.value;
  }

 private:
  static constexpr unsigned kBits = 12;

  struct Entry {
    const void* key = nullptr;
    Value value{};
  };
  std::array<Entry, 1U << kBits> entries_{};
};

}  // namespace shmtrace::ctl
