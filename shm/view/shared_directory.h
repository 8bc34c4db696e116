// The shared-memory directory and its control object, as a tool has them open.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "shm/control.h"
#include "shm/leftovers.h"
#include "shm/view/segment_file.h"

namespace shmtrace::shm {

using Warn = std::function<void(const std::string&)>;

/// The uid for a name or a number; the caller's own for an empty name. Only root may name another user.
uid_t resolve_user(const std::string& name);
std::string directory_of(uid_t owner);

/// Throws std::runtime_error if the directory cannot be used or trusted.
Fd open_trusted(const std::string& path, uid_t owner);

void sort_by_age(std::vector<std::unique_ptr<SegmentFile>>& segments);
/// Opens every segment in a directory, oldest first. Invalid and unreadable ones are reported to `warn` and
/// left out. The unreadable ones are also counted in `*unreadable`.
std::vector<std::unique_ptr<SegmentFile>> open_segments(int directory, bool writable, const Warn& warn,
                                                        size_t* unreadable = nullptr);

/// A copy of one generation's sessions and rules.
struct Tables {
  TableHead head{};
  std::vector<Session> sessions;
  std::vector<Rule> rules;
  std::string text;
  uint64_t default_session = 0;

  RuleSet view() const { return {sessions, rules, text, default_session, head.last_serial}; }
  const Session* find(std::string_view name) const;
};

class SharedDirectory {
 public:
  /// Creates what is missing. Throws std::runtime_error if the directory cannot be used or trusted.
  explicit SharedDirectory(uid_t owner);

  const std::string& path() const { return path_; }
  uid_t owner() const { return owner_; }
  int fd() const { return directory_.get(); }
  int control_fd() const { return control_file_.get(); }
  Control& control() const { return *reinterpret_cast<Control*>(control_->base()); }

  Tables tables() const;
  /// Unchecked; see filter_text_offset().
  std::string filter_text(uint16_t selector) const;
  std::vector<SegmentName> segment_names() const;
  /// Whether the directory has been deleted since it was opened.
  bool deleted() const;

  /// Locks a byte of the control file for as long as the result is open. The result is not open if another
  /// process has the lock.
  Fd hold(uint64_t byte, LockMode mode) const;
  bool has_collector(uint64_t session) const {
    return byte_is_locked(control_fd(), collector_lock_byte(session));
  }
  std::unique_ptr<Sweeper> sweeper(uint64_t patience_ns) const;

 private:
  uid_t owner_;
  std::string path_;
  Fd directory_;
  Fd control_file_;
  std::optional<Mapping> control_;
};

}  // namespace shmtrace::shm
