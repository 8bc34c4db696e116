// The file that tells the next command of an attachment whose tool has died.
//
// It is empty, and is named attached-PID-FAMILY. Its tool keeps it locked. The processes themselves know what
// was changed in them (shm/attach/request.h), so no command ever takes an address from this directory.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "shm/view/shared_directory.h"

namespace shmtrace::ctl {

struct AttachmentName {
  int32_t pid = 0;      ///< Of the process that was attached to. It may have ended, and left children.
  uint64_t family = 0;  ///< The same for all processes that fork has made from one program's start.

  static uint64_t family_of(uint64_t stack_start);
  /// As in shm::AttachState.
  uint64_t id() const;
};

class Journal {
 public:
  /// Creates the file if need be, and locks it. None if another tool keeps it locked for `patience_ns`.
  static std::optional<Journal> take(const shm::SharedDirectory& directory, AttachmentName name,
                                     uint64_t patience_ns);
  static std::vector<AttachmentName> list(const shm::SharedDirectory& directory);

  AttachmentName name() const { return name_; }
  /// Shows the process that the tool which attaches is alive. Returns the name of the file.
  std::string announce() const;
  /// Call it once nothing is left to undo.
  void remove() const;

 private:
  Journal(int directory, AttachmentName name, shm::Fd file)
      : directory_(directory), name_(name), file_(std::move(file)) {}

  int directory_;
  AttachmentName name_;
  shm::Fd file_;
};

}  // namespace shmtrace::ctl
