// The code that a held thread runs to load libshmtrace-attach.so and hand it a request, and that code's
// memory:
//
//   | code | BootstrapData | ... | stack | AttachReply, `finished` |
//   '------- read-only ---------'------- made writable by the code ---'
//
// The code needs no help from the tool. When it has finished, it waits a moment for the tool to read the
// reply, unmaps its memory, and returns into the signal frame that its stack pointer started at.
#pragma once

#include <cstdint>
#include <string>

#include "ctl/attach/glibc.h"
#include "shm/attach/request.h"

namespace shmtrace::ctl {

struct BootstrapResult {
  uint64_t finished;  ///< The token, from when `reply` is complete until the code stops waiting.
  shm::AttachReply reply;
};

struct Bootstrap {
  static constexpr uint64_t kReadOnlySize = 16 << 10;
  static constexpr uint64_t kSize = kReadOnlySize + (260 << 10);
  static constexpr uint64_t kTokenOffset = 1024;  ///< Where the token stays for as long as the memory does.
  static constexpr uint64_t kResultOffset = kSize - 1024;

  /// The start of the memory, which is at `address`. The thread is to start there too.
  static std::string bytes(uint64_t address, uint64_t token, const Glibc& glibc, const std::string& library,
                           const shm::AttachRequest& request);
};

}  // namespace shmtrace::ctl
