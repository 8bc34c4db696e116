#include "ctl/record/preloads.h"

#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#include "ctl/control/programs.h"
#include "shm/event_names.h"
#include "shm/view/advice.h"
#include "trace/symbols/elf_file.h"

namespace shmtrace::ctl {
namespace {

constexpr HookGroup kCalls{shm::names::kFunctionGroup, "--functions", "libshmtrace.so.1"};
constexpr HookGroup kAllocations{shm::names::kMallocGroup, "--malloc", "libshmtrace-malloc.so"};
constexpr HookGroup kLocks{shm::names::kLockGroup, "--locks", "libshmtrace-locks.so"};

// The one that was installed with this command, or else a name for the loader to look for.
std::string library_path(const std::string& name) {
  const std::string beside = folder_of("/proc/self/exe") + "../lib/" + name;
  return access(beside.c_str(), R_OK) == 0 ? folder_of(beside.c_str()) + name : name;
}

std::string find_library(const HookGroup& group) {
  std::string path = library_path(group.library);
  if (path.find_first_of(" :") != std::string::npos) {
    throw std::runtime_error("the loader cannot preload " + path +
                             ", whose path has a space or a colon; install shmtrace elsewhere");
  }
  return path;
}

// AddressSanitizer refuses to start unless the first library's path contains "libasan.so", though ours pass
// every call on to it. Its option to allow that would be lost on a script that sets ASAN_OPTIONS.
std::string ahead_of_asan(const std::string& path) {
  const size_t name = path.rfind('/') + 1;
  const std::string detour = path.substr(0, name) + "shmtrace/before-libasan.so/../../" + path.substr(name);
  return name != 0 && access(detour.c_str(), R_OK) == 0 ? detour : path;
}

}  // namespace

std::vector<std::string> Preloads::environment(const std::string& program) const {
  std::string list;
  const auto add = [&](const HookGroup& group) {
    list += list.empty() ? ahead_of_asan(find_library(group)) : ":" + find_library(group);
  };
  // With the static library in it, this would give it a second runtime.
  const auto elf = runtime ? trace::ElfFile::open(program) : nullptr;
  const bool wants_runtime = runtime && (elf == nullptr || !elf->defines("shmtrace_register_module"));
  if (!malloc && !locks && !wants_runtime) return {};
  // These stand in front of the user's allocator.
  if (malloc) add(kAllocations);
  if (locks) add(kLocks);
  if (const char* theirs = getenv("LD_PRELOAD"); theirs != nullptr && *theirs != '\0')
    list += (list.empty() ? "" : ":") + std::string(theirs);
  if (wants_runtime) add(kCalls);
  return {"LD_PRELOAD=" + list};
}

std::string HookGroup::how_to_start() const {
  return (prefix == kCalls.prefix
              ? "build the program with -finstrument-functions, and link it with libshmtrace or start it"
              : "start the program") +
         (" with LD_PRELOAD=" + shm::shell_word(library_path(library)));
}

const HookGroup* missing_group(std::string_view pattern, const std::vector<std::string>& names) {
  for (const HookGroup* group : {&kCalls, &kAllocations, &kLocks}) {
    const auto is_in = [&](std::string_view name) { return name.starts_with(group->prefix); };
    if (is_in(pattern) && std::ranges::none_of(names, is_in)) return group;
  }
  return nullptr;
}

std::string why_no_preload(const std::string& program) {
  const auto elf = trace::ElfFile::open(program);
  return elf != nullptr && !elf->has_interpreter() ? "it is static" : why_privileged(program);
}

std::string why_privileged(const std::string& program) {
  struct stat status {};
  if (stat(program.c_str(), &status) != 0) return {};
  const bool changes_ids = ((status.st_mode & S_ISUID) != 0 && status.st_uid != getuid()) ||
                           ((status.st_mode & S_ISGID) != 0 && status.st_gid != getgid());
  if (changes_ids) return "it is setuid or setgid";
  return getuid() != 0 && getxattr(program.c_str(), "security.capability", nullptr, 0) > 0
             ? "it has capabilities"
             : "";
}

}  // namespace shmtrace::ctl
