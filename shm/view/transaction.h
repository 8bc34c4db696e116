// The one way in which tools change sessions and rules.
#pragma once

#include "shm/view/shared_directory.h"
#include "shm/view/unreached.h"

namespace shmtrace::shm {

struct NoSuchSession : std::runtime_error {
  using std::runtime_error::runtime_error;
};
struct SessionExists : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Throw std::invalid_argument unless a session, or a rule's pattern, may be this.
void check_session_name(std::string_view name);
void check_pattern(std::string_view pattern);

/// Holds the control file's writer lock. Nothing changes before commit(), which also finishes the work of any
/// tool that was killed. Methods throw std::runtime_error.
class Transaction {
 public:
  explicit Transaction(SharedDirectory& directory);
  ~Transaction();
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;

  const Tables& tables() const { return tables_; }

  /// The result is valid until the next create().
  Session& create(std::string_view name, RingSettings ring, SessionState state);
  /// Throws NoSuchSession if there is none. It creates `default` if a program's SHMTRACE_ENABLE is already
  /// using that.
  Session& require(std::string_view name);
  /// Creates `default`, started, if that is the name and it is missing.
  Session& require_or_default(std::string_view name);
  void remove(uint64_t session);

  /// Returns the number by which rules refer to the selector. `text` is its filter as it was typed.
  uint16_t add_selector(const Selector& selector, const std::string& text);
  void add_rule(uint64_t session, Scope scope, std::string_view pattern, bool enable, uint16_t selector,
                uint8_t least_level = 0);

  /// Publishes the changes. When it returns, they are in force in every running process except those that it
  /// returns. The next commit tries those again.
  std::vector<Unreached> commit();

 private:
  int lock_fd() const { return own_file_ ? own_file_.get() : directory_.control_fd(); }
  void drop_ended_sessions();
  void drop_ended_rules();
  void publish();
  std::optional<Unreached> reach(const std::string& name) const;
  void apply(const SegmentFile& file) const;
  void write(const void* data, size_t size, const void* where) const;
  void write(const void* data, size_t size, uint64_t offset) const;

  SharedDirectory& directory_;
  Fd own_file_;
  Tables tables_;
  Tables before_;
};

}  // namespace shmtrace::shm
