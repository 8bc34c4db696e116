// What a program's own files say about whether `record` can trace it.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "shm/view/segment_file.h"

namespace shmtrace::collector {

/// A file that defines this symbol has the static runtime linked in.
inline constexpr char kRuntimeSymbol[] = "shmtrace_register_module";
inline constexpr char kEntryHook[] = "__cyg_profile_func_enter";

/// The program that `command` runs, given the file of its first word. That is the same file, unless it is the
/// dynamic loader, as in `ld.so --library-path lib ./app`.
std::string program_behind_loader(const std::string& executable, const std::vector<std::string>& command);

/// Like "is a 32-bit program, ..."; empty if our libraries fit the ELF file at `path`, or it is none.
std::string why_foreign(const std::string& path);

/// Why the loader will preload nothing in `program`, like "it is static"; empty if it will.
std::string why_no_preload(const std::string& program);
/// Like "it is setuid or setgid"; empty if running `program` changes no privilege.
std::string why_privileged(const std::string& program);

/// Whether the file was built with -finstrument-functions, and leaves the hooks to a library.
bool calls_hooks(const std::string& program);

/// Looks for a module that calls dlmopen, which loads libraries out of the reach of LD_PRELOAD.
class NamespaceCheck {
 public:
  void observe(const shm::SegmentFile& file);
  /// Empty if no module seen so far calls it.
  std::string warning() const;

 private:
  std::set<std::string> seen_;
  std::string caller_;
};

}  // namespace shmtrace::collector
