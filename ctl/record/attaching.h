// `record`'s option --attach: what it loads for the wanted sources, and when.
#pragma once

#include <memory>

#include "collector/sources/sources.h"
#include "ctl/attach/attachment.h"
#include "ctl/control/sessions.h"
#include "ctl/record/recording.h"

namespace shmtrace::ctl {

struct AttachArguments {
  bool wanted = false;
  bool forced = false;

  void define(base::Command& command);
  /// Throws std::invalid_argument if there is no process to attach to.
  void check(uint64_t pid) const;
};

/// Returns once the process has the libraries and a segment. Throws if it is left alone.
std::unique_ptr<Attachment> attach_to(shm::Scope process, const AttachArguments& arguments,
                                      const collector::Sources& sources, const collector::Plan& plan,
                                      Sessions& sessions);

/// Patches the process, once the recording that is to serve its later modules has begun. Throws likewise.
void patch_attached(Attachment& attachment, shm::Scope process, collector::Patcher& patcher,
                    Sessions& sessions, Recording& recording);

}  // namespace shmtrace::ctl
