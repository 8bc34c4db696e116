// What a program's own files say about whether `record` can trace it.
#include "collector/sources/program_file.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>

#include "shm/view/catalogue.h"
#include "trace/symbols/elf_file.h"
#include "trace/symbols/paths.h"

namespace shmtrace::collector {

std::string program_behind_loader(const std::string& executable, const std::vector<std::string>& command) {
  if (!trace::name_part(trace::resolved_path(executable)).starts_with("ld-")) return executable;
  // A linker may have such a name too, but it has an interpreter.
  if (const auto elf = trace::ElfFile::open(executable); elf == nullptr || elf->has_interpreter())
    return executable;
  static constexpr std::string_view kOptionsWithValue[] = {
      "--argv0",        "--audit",  "--glibc-hwcaps-mask", "--glibc-hwcaps-prepend", "--inhibit-rpath",
      "--library-path", "--preload"};
  for (size_t at = 1; at < command.size(); ++at) {
    if (!command[at].starts_with("--")) return command[at];
    if (std::ranges::count(kOptionsWithValue, command[at]) != 0) ++at;
  }
  return executable;
}

std::string why_foreign(const std::string& path) {
  const auto elf = trace::ElfFile::open(path);
  if (elf == nullptr) return {};
  if (elf->is_32_bit())
    return "is a 32-bit program, and shmtrace's libraries are 64-bit; build it for 64 bits";
  const auto own = trace::ElfFile::open("/proc/self/exe");
  if (own == nullptr || own->machine() == elf->machine()) return {};
  return "is built for another architecture, so it takes no preload; link it with a libshmtrace for that one";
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

bool calls_hooks(const std::string& program) {
  const auto elf = trace::ElfFile::open(program);
  return elf != nullptr && elf->imports(kEntryHook);
}

void NamespaceCheck::observe(const shm::SegmentFile& file) {
  if (!caller_.empty()) return;
  for (const shm::Module& module : shm::Catalogue(file.segment()).modules()) {
    const auto elf = seen_.insert(module.path).second ? trace::ElfFile::open(module.path) : nullptr;
    if (elf != nullptr && elf->imports("dlmopen")) caller_ = module.path;
  }
}

std::string NamespaceCheck::warning() const {
  if (caller_.empty()) return {};
  return fmt::format(
      "{} uses dlmopen, and a library in a new namespace takes no preload: its allocations and locks are not "
      "recorded, nor are its calls unless you link it with libshmtrace",
      caller_);
}

}  // namespace shmtrace::collector
