// Finds shmtrace's installed libraries, and builds LD_PRELOAD from them.
#include "collector/sources/preloads.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <stdexcept>

#include "base/words.h"
#include "collector/sources/program_file.h"
#include "shm/patch_plan.h"
#include "shm/view/advice.h"
#include "trace/symbols/elf_file.h"
#include "trace/symbols/paths.h"

namespace shmtrace::collector {
namespace {

std::string real_folder_of(const std::string& path) {
  return trace::directory_part(trace::resolved_path(path));
}

std::string find_library(const std::string& name) {
  std::string path = library_path(name);
  if (path.find_first_of(" :") != std::string::npos) {
    throw std::runtime_error(fmt::format(
        "the loader cannot preload {}, whose path has a space or a colon; install shmtrace elsewhere", path));
  }
  return path;
}

// AddressSanitizer refuses to start unless the first library's path contains "libasan.so", though ours pass
// every call on to it. Its option to allow that would be lost on a script that sets ASAN_OPTIONS.
std::string ahead_of_asan(const std::string& path) {
  const size_t name = path.rfind('/') + 1;
  const std::string detour =
      fmt::format("{}shmtrace/before-libasan.so/../../{}", path.substr(0, name), path.substr(name));
  return name != 0 && access(detour.c_str(), R_OK) == 0 ? detour : path;
}

}  // namespace

std::vector<std::string> preload_environment(const std::string& program,
                                             const std::vector<const MarkerGroup*>& interposers, bool runtime,
                                             bool patches) {
  // A program that has the static library in it would get a second runtime.
  const auto elf = runtime ? trace::ElfFile::open(program) : nullptr;
  const bool wants_runtime = runtime && (elf == nullptr || !elf->defines(kRuntimeSymbol));
  if (interposers.empty() && !wants_runtime && !patches) return {};

  std::vector<std::string> list;
  const auto add = [&](const char* library) {
    list.push_back(list.empty() ? ahead_of_asan(find_library(library)) : find_library(library));
  };
  // Interposers go before the user's preloads, which may include an allocator.
  for (const MarkerGroup* group : interposers) add(group->library);
  if (patches) add(shm::kPatchLibrary);
  if (const char* theirs = getenv("LD_PRELOAD"); theirs != nullptr && *theirs != '\0')
    list.emplace_back(theirs);
  if (wants_runtime) add(kRuntimeLibrary);
  return {fmt::format("LD_PRELOAD={}", base::join(list, ":"))};
}

std::string library_path(const std::string& name) {
  const std::string beside = fmt::format("{}../lib/{}", real_folder_of("/proc/self/exe"), name);
  return access(beside.c_str(), R_OK) == 0 ? real_folder_of(beside) + name : name;
}

std::string how_to_start(const MarkerGroup& group) {
  return fmt::format("{} with LD_PRELOAD={}", group.to_start, shm::shell_word(library_path(group.library)));
}

}  // namespace shmtrace::collector
