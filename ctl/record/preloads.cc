#include "ctl/record/preloads.h"

#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#include "ctl/control/programs.h"
#include "shm/event_names.h"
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

std::string setting(const char* variable, const std::string& before, const std::string& after) {
  const char* theirs = getenv(variable);
  std::string value;
  for (const std::string& part : {before, std::string(theirs != nullptr ? theirs : ""), after})
    value += (value.empty() || part.empty() ? "" : ":") + part;
  return variable + ("=" + value);
}

}  // namespace

std::vector<std::string> Preloads::environment(const std::string& program) const {
  // These stand in front of the user's allocator.
  std::string first = malloc ? find_library(kAllocations) : "";
  if (locks) first += (malloc ? ":" : "") + find_library(kLocks);
  // With the static library in it, this would give it a second runtime.
  const auto elf = runtime ? trace::ElfFile::open(program) : nullptr;
  const bool wants_runtime = runtime && (elf == nullptr || !elf->defines("shmtrace_register_module"));
  if (first.empty() && !wants_runtime) return {};
  // AddressSanitizer would refuse to run behind a preload, though ours pass every call on to it.
  return {setting("LD_PRELOAD", first, wants_runtime ? find_library(kCalls) : ""),
          setting("ASAN_OPTIONS", "verify_asan_link_order=0", "")};
}

std::string HookGroup::how_to_start() const {
  return (prefix == kCalls.prefix
              ? "build the program with -finstrument-functions, and link it with libshmtrace or start it"
              : "start the program") +
         (" with LD_PRELOAD=" + library_path(library));
}

const HookGroup* missing_group(std::string_view pattern, const std::vector<std::string>& names) {
  for (const HookGroup* group : {&kCalls, &kAllocations, &kLocks}) {
    const auto is_in = [&](std::string_view name) { return name.starts_with(group->prefix); };
    if (is_in(pattern) && std::ranges::none_of(names, is_in)) return group;
  }
  return nullptr;
}

std::string why_no_preload(const std::string& program) {
  struct stat status {};
  if (stat(program.c_str(), &status) != 0) return {};
  const auto elf = trace::ElfFile::open(program);
  if (elf != nullptr && !elf->has_interpreter()) return "it is static";
  const bool changes_ids = ((status.st_mode & S_ISUID) != 0 && status.st_uid != getuid()) ||
                           ((status.st_mode & S_ISGID) != 0 && status.st_gid != getgid());
  if (changes_ids) return "it is setuid or setgid";
  return getuid() != 0 && getxattr(program.c_str(), "security.capability", nullptr, 0) > 0
             ? "it has capabilities"
             : "";
}

}  // namespace shmtrace::ctl
