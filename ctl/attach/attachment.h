// One `record --attach`: checks the process, loads our libraries into it, and in the end undoes the changes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ctl/attach/injector.h"
#include "ctl/attach/journal.h"

namespace shmtrace::ctl {

struct AttachOptions {
  int32_t pid = 0;
  std::string library;                   ///< The path of libshmtrace-attach.so.
  std::vector<std::string> interposers;  ///< The names of libraries beside it.
  bool wants_patches = false;
  bool wants_hooks = false;
  bool forbids_hooks = false;
  bool has_segment = false;
  bool despite_seccomp = false;
};

/// Methods throw std::runtime_error, with the reason why the process is left alone.
class Attachment {
 public:
  /// Only looks at the process.
  Attachment(const shm::SharedDirectory& directory, AttachOptions options);
  ~Attachment() { end(); }
  Attachment(const Attachment&) = delete;
  Attachment& operator=(const Attachment&) = delete;

  /// Loads the libraries, and redirects calls to the interposers. The process then has a segment.
  void load();
  /// Has the process apply the plans in its segment, and ask that session about modules that it loads later.
  void apply_plans(uint64_t session);
  /// Tells the user that the process has been attached to, and at what cost.
  void report() const;

  /// Undoes the changes, or warns. Further calls do nothing.
  void end() noexcept;

 private:
  void check();
  void send(const shm::AttachRequest& request);
  void warn_of_hidden_processes() const;

  const shm::SharedDirectory& directory_;
  AttachOptions options_;
  Injection injection_;
  std::optional<Journal> journal_;
  uint64_t began_ticks_ = 0;  // As in ProcStat.
  uint64_t longest_pause_ns_ = 0;
  size_t earlier_children_ = 0;
};

}  // namespace shmtrace::ctl
