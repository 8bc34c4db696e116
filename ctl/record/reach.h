// Explains why `record` cannot reach a process or a command.
//
// Each function returns a cause with its remedy, or an empty string if it finds none.
#pragma once

#include <string>
#include <vector>

#include "shm/view/shared_directory.h"

namespace shmtrace::ctl {

/// For a running process that has no segment in `directory`.
std::string why_out_of_reach(int32_t pid, const shm::SharedDirectory& directory);

/// Whether a command such as `sudo` or `env -i` takes what it runs away from the recording. `has_preloads`:
/// the recording depends on LD_PRELOAD.
std::string why_command_escapes(const std::vector<std::string>& command, const std::string& program,
                                bool has_preloads);

/// For a command of which no process made a segment.
std::string why_program_is_untraced(const std::string& program);

}  // namespace shmtrace::ctl
