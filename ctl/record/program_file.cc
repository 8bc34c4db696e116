// What a program's own files say about whether `record` can trace it.
#include "ctl/record/program_file.h"

#include <algorithm>

#include "shm/view/catalogue.h"
#include "trace/symbols/elf_file.h"
#include "trace/symbols/paths.h"

namespace shmtrace::ctl {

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

void NamespaceCheck::observe(const shm::SegmentFile& file) {
  if (!caller_.empty()) return;
  for (const shm::Module& module : shm::Catalogue(file.segment()).modules()) {
    const auto elf = seen_.insert(module.path).second ? trace::ElfFile::open(module.path) : nullptr;
    if (elf != nullptr && elf->imports("dlmopen")) caller_ = module.path;
  }
}

std::string NamespaceCheck::warning() const {
  if (caller_.empty()) return {};
  return caller_ +
         " uses dlmopen, and a library in a new namespace takes no preload: its allocations and locks are "
         "not "
         "recorded, nor are its calls unless you link it with libshmtrace";
}

}  // namespace shmtrace::ctl
