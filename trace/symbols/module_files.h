// Finds a module's own file and the files that hold its debug information. docs/names.md lists the places.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "trace/symbols/elf_file.h"
#include "trace/symbols/loaded_module.h"
#include "trace/symbols/module_build.h"

namespace shmtrace::trace {

/// Holds no descriptor, and searches again at each call: a collector may know thousands of modules. It never
/// returns a file of another build.
class ModuleFiles {
 public:
  ModuleFiles(std::string path, ModuleBuild build) : path_(std::move(path)), build_(std::move(build)) {}

  /// As the process gave it.
  const std::string& path() const { return path_; }
  const ModuleBuild& build() const { return build_; }
  /// A running process through which a deleted file, or a container's, may be reached.
  LoadedModule loaded;
  /// If not empty, a path that is known to open the module, such as that of a descriptor.
  std::string open_as;

  /// Null if the module is gone and there is no copy of it.
  std::unique_ptr<ElfFile> open_module();
  /// The separate debug file, or null. Call open_module() first, which learns the module's debug link.
  std::unique_ptr<ElfFile> open_debug_file();

  /// Where to look for a file that the debug information in `referrer` names: a .dwo file, or one that dwz
  /// made. `directory` is what a relative name starts from, and `build_id` is in hexadecimal or empty.
  std::vector<std::string> places_for(const std::string& name, const std::string& directory,
                                      const std::string& referrer, const std::string& build_id = {}) const;
  /// Where to look for the package of the module's .dwo files.
  std::vector<std::string> places_for_package(const std::string& referrer) const;

  /// Keeps a warning about debug information that exists but cannot be used. A module gets only one.
  void report(std::string problem);
  void report_unreadable(const std::string& file, const std::string& cause);
  /// Does nothing unless SHMTRACE_DEBUG_PATH is set.
  void report_not_in_debug_path();
  std::string take_problem() { return std::exchange(problem_, {}); }

 private:
  std::vector<std::string> own_paths() const;
  std::vector<std::string> debug_file_places() const;
  void add_container_places(std::vector<std::string>& places) const;

  std::string path_;
  ModuleBuild build_;
  std::string problem_;
  bool has_reported_ = false;
};

}  // namespace shmtrace::trace
