// The code that a held thread runs to load libshmtrace-attach.so and hand it a request, and that code's
// memory:
//
//   | code | BootstrapData | ... | stack | BootstrapResult | fork gate |
//   '------- read-only ---------'- made writable by the code -'
//
// The code needs no help from the tool. When it has finished, it waits a moment for the tool to read the
// reply, unmaps its memory, and returns into the signal frame that its stack pointer started at.
//
// The fork gate makes other threads' forks wait while the library, which has a gate of its own, is loaded. A
// thread may still be in it afterwards, so once used, its page stays mapped.
#pragma once

#include <cstdint>
#include <string>

#include "ctl/attach/glibc.h"
#include "shm/attach/request.h"

namespace shmtrace::ctl {

struct BootstrapResult {
  uint64_t finished;  ///< The token, from when `reply` is complete until the code stops waiting.
  shm::AttachReply reply;
  uint64_t kept;  ///< The bytes at the end of the memory that must stay mapped.
};

struct Bootstrap {
  static constexpr uint64_t kReadOnlySize = 16 << 10;
  static constexpr uint64_t kGateOffset = kReadOnlySize + (260 << 10);
  static constexpr uint64_t kSize = kGateOffset + 4096;
  static constexpr uint64_t kTokenOffset = 1024;  ///< Where the token stays for as long as the memory does.
  static constexpr uint64_t kResultOffset = kGateOffset - 1024;

  /// The start of the memory, which is at `address`. The thread is to start there too.
  static std::string bytes(uint64_t address, uint64_t token, const Glibc& glibc, const std::string& library,
                           const shm::AttachRequest& request);
  /// What belongs at kGateOffset.
  static std::string gate_bytes(const Glibc& glibc);
};

}  // namespace shmtrace::ctl
