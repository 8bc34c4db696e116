// Says what can be patched in a file, for `shmtrace list`.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "collector/patch/refusal.h"

namespace shmtrace::collector {

struct SurveyRow {
  std::string name;
  uint64_t address = 0;
  std::vector<std::string> arguments;  ///< Of a USDT site, like "arg1: i32".
  Refusal at_launch = Refusal::kNone;
  /// For a running process. What else that has mapped may yet be in a one-byte jump's way.
  Refusal live = Refusal::kNone;
};

/// Both throw std::runtime_error unless `path` is an executable or a shared object for x86-64.
std::vector<SurveyRow> survey_functions(const std::string& path);
std::vector<SurveyRow> survey_usdt(const std::string& path);

struct MappedCode {
  std::string name;  ///< As the process sees it.
  std::string path;  ///< By which we can open it.
};
/// The files whose code a process has mapped. Throws std::runtime_error if they cannot be listed.
std::vector<MappedCode> code_mapped_by(int32_t pid);

}  // namespace shmtrace::collector
