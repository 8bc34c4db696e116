// A thread's spans that have ended inside one that is still open. They are held back, because a flow may yet
// move that one, and them with it, to another trace.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "ctl/export/otlp/otlp_messages.h"
#include "ctl/export/otlp/otlp_requests.h"

namespace shmtrace::ctl::otlp {

class HeldSpans {
 public:
  /// How many spans have been added so far.
  uint64_t count() const { return released_ + spans_.size(); }

  /// Whether all that were added after count() was `since` are still held.
  bool holds_all_since(uint64_t since) const { return released_ <= since; }

  /// `message` is a Span that starts with its trace id. `parent` is 0 for a root.
  void add(const std::string& message, uint64_t id, uint64_t parent) {
    constexpr size_t kTagAndLength = 2;
    spans_.push_back({id, parent, bytes_.size() + kTagAndLength, bytes_.size() + message.size()});
    bytes_ += message;
  }

  /// Moves the descendants of the span `id` to the trace of `root`. `since` was count() when it began.
  void move_to_trace(uint64_t id, uint64_t since, uint64_t root) {
    // Children end before their parents, so going backwards visits the tree from the top.
    std::vector<uint64_t> ancestors = {id};
    for (size_t i = spans_.size(); i > 0 && released_ + i > since; --i) {
      const Held& held = spans_[i - 1];
      const auto parent = std::find(ancestors.rbegin(), ancestors.rend(), held.parent);
      if (parent == ancestors.rend()) continue;
      ancestors.erase(parent.base(), ancestors.end());
      ancestors.push_back(held.id);
      put_trace_id(&bytes_[held.trace_id_at], root);
    }
  }

  /// Passes the older half on to `requests` if there are too many.
  void trim(const trace::Process& process, Requests& requests) {
    if (spans_.size() >= kMostSpans || bytes_.size() >= kMostBytes)
      release((spans_.size() + 1) / 2, process, requests);
  }
  void release_all(const trace::Process& process, Requests& requests) {
    release(spans_.size(), process, requests);
  }

 private:
  static constexpr size_t kMostSpans = 2000;
  static constexpr size_t kMostBytes = size_t{512} * 1024;

  struct Held {
    uint64_t id;
    uint64_t parent;
    size_t trace_id_at;  ///< Offsets in `bytes_`.
    size_t end;
  };

  void release(size_t count, const trace::Process& process, Requests& requests) {
    if (count == 0) return;
    size_t done = 0;
    for (size_t i = 0; i < count; done = spans_[i++].end)
      requests.add(process, std::string_view(bytes_).substr(done, spans_[i].end - done));
    bytes_.erase(0, done);
    spans_.erase(spans_.begin(), spans_.begin() + ptrdiff_t(count));
    released_ += count;
    for (Held& held : spans_) {
      held.trace_id_at -= done;
      held.end -= done;
    }
  }

  std::string bytes_;
  std::vector<Held> spans_;
  uint64_t released_ = 0;
};

}  // namespace shmtrace::ctl::otlp
