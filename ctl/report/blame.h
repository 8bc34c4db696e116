// Finds the frame of a call stack that a report should name.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <unordered_map>

#include "base/rows.h"
#include "trace/ctf/event.h"

namespace shmtrace::ctl {

/// A place in the program.
struct Site {
  std::string function;
  std::string file;
  uint32_t line = 0;
  /// libc or libstdc++ keeps what was allocated there until the process ends: a stdio buffer, say.
  bool kept_by_runtime = false;
  auto operator<=>(const Site&) const = default;

  /// Like "parse  lexer.c:12".
  std::string text() const;
  /// Adds the values `name`, `file` and `line`.
  base::Row& add_to(base::Row& row) const;
};

/// The frames from the one that is blamed outwards. `stack` may be null.
trace::Stack frames_from_site(const trace::Stack* stack);

/// Whether a frame is the program's own, and so could be a site.
bool is_own_frame(const trace::FunctionInfo* frame);

class Blame {
 public:
  /// The first caller outside the runtime libraries, the system's headers and GLib's allocator. Equal
  /// sites have one address, which lasts as long as this does. `stack` may be null.
  const Site& site_of(const trace::Stack* stack);

 private:
  std::set<Site> sites_;
  std::unordered_map<const trace::Stack*, const Site*> by_stack_;
};

}  // namespace shmtrace::ctl
