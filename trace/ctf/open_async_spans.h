// Follows the async spans that each process has open, so that every chunk of a rotated trace can restate
// them.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "shm/text.h"
#include "trace/ctf/class_table.h"
#include "trace/ctf/held_events.h"

namespace shmtrace::trace {

/// A writer gets one thread's events at a time, so an end may come before its beginning, or after a later
/// span with its id. A span therefore counts as open if the latest event of its name and id is a beginning.
class OpenAsyncSpans {
 public:
  /// Restated beginnings are added to `out`.
  OpenAsyncSpans(ClassTable& classes, HeldEvents& out) : classes_(classes), out_(out) {}

  /// Takes an async beginning or end. `name` is a number for its name.
  void follow(Origin origin, uint64_t time, uint32_t class_id, uint32_t name, std::string_view payload);
  /// Forgets the spans of an image that began before `time`.
  void forget(Origin image, uint64_t time);
  /// Call it when a new chunk has begun.
  void begin_chunk();
  /// Call it when the chunk has described an image, at `time`.
  void describe(Origin image, uint64_t time);
  /// Restates what was open, when the chunk began, in the images that it has since described.
  void restate();

 private:
  using Key = std::pair<uint32_t, uint64_t>;  ///< The name and the id.
  struct Hash {
    size_t operator()(const Key& key) const { return shm::hash_word(key.second, key.first); }
  };
  struct Latest {
    uint64_t time = 0;
    bool is_open = false;
    int32_t tid = 0;
    uint32_t class_id = 0;
    std::string payload;
  };
  struct Image {
    std::unordered_map<Key, Latest, Hash> by_id;
    size_t sweep_at = 0;
  };

  static void sweep(Image& image, uint64_t now);

  ClassTable& classes_;
  HeldEvents& out_;
  std::map<Origin, Image> images_;  ///< With tid 0, as are the next two.
  std::map<Origin, std::vector<Latest>> due_;
  std::vector<std::pair<Origin, uint64_t>> described_;
};

}  // namespace shmtrace::trace
