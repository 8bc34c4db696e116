// The shared-memory directory: where it is, when it can be trusted, and the names of the files in it.
//
//   control            sessions and rules (control.h)
//   segment-PID-ID     one per process image (segment.h); ID is hexadecimal
//   .new-PID-ID        a segment that is not yet locked and filled in
#pragma once

#include <climits>
#include <cstdint>
#include <optional>

#include "shm/system.h"
#include "shm/text.h"

namespace shmtrace::shm {

using Path = FixedText<PATH_MAX - 1>;

inline constexpr char kControlName[] = "control";
inline constexpr std::string_view kSegmentPrefix = "segment-";
inline constexpr std::string_view kNewSegmentPrefix = ".new-";

struct SegmentName {
  uint64_t id = 0;
  int32_t pid = 0;

  FixedText<47> text(std::string_view prefix = kSegmentPrefix) const;
  static std::optional<SegmentName> parse(std::string_view text, std::string_view prefix = kSegmentPrefix);
};

/// Sets `result` to `path`, made absolute so that it survives a chdir.
void make_absolute(std::string_view path, Path& result);

/// SHMTRACE_DIR (which a setuid program ignores), or else /dev/shm/shmtrace-UID.
void directory_path(uid_t owner, Path& result);

enum class Refusal : uint8_t { kNone, kSystemError, kForeignSymlink, kWrongOwner, kWrongMode };

struct OpenedDirectory {
  Fd fd;  ///< Holds the error of a kSystemError.
  Refusal refusal = Refusal::kNone;
};

/// Opens the directory at an absolute path, making its last component if that is missing. It must be
/// `owner`'s alone, and any symlink on the way must be `owner`'s or root's.
OpenedDirectory open_directory(const char* path, uid_t owner);

}  // namespace shmtrace::shm
