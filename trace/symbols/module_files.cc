// Finds a module's own file and the files that hold its debug information. docs/names.md lists the places.
#include "trace/symbols/module_files.h"

#include <algorithm>
#include <cstdlib>

#include <fmt/core.h>
#include "shm/text.h"
#include "trace/symbols/debug_folder.h"
#include "trace/symbols/paths.h"

namespace shmtrace::trace {
namespace {

std::vector<std::string> debug_path_entries() {
  const char* variable = getenv("SHMTRACE_DEBUG_PATH");
  std::vector<std::string> entries;
  for (std::string_view rest = variable != nullptr ? variable : ""; !rest.empty();) {
    if (const std::string_view entry = shm::take_until(rest, ':'); !entry.empty())
      entries.emplace_back(entry);
  }
  return entries;
}

// The entries of SHMTRACE_DEBUG_PATH, and then the system's folder.
std::vector<std::string> debug_roots() {
  std::vector<std::string> roots = debug_path_entries();
  roots.emplace_back("/usr/lib/debug");
  return roots;
}

void add_build_id_places(std::vector<std::string>& places, const std::string& root, const std::string& id) {
  if (id.size() < 4) return;
  const std::string stem = root + "/.build-id/" + id.substr(0, 2) + "/" + id.substr(2);
  // The last is the layout of debuginfod's cache.
  places.insert(places.end(), {stem + ".debug", stem, root + "/" + id + "/debuginfo"});
}

// A process knows a library by a link such as libz.so.1. Where that link is missing, only the build id leads
// to libz.so.1.3.debug.
void add_files_of_build(std::vector<std::string>& places, const std::string& id) {
  for (const std::string& folder : debug_path_entries()) {
    for (std::string& path : files_of_build(folder, id)) places.push_back(std::move(path));
  }
}

}  // namespace

// A library is usually loaded through a symbolic link, and its debug file is named after the link's target.
std::vector<std::string> ModuleFiles::own_paths() const {
  std::vector<std::string> paths{normal_path(path_)};
  if (std::string resolved = resolved_path(path_); resolved != paths[0]) paths.push_back(std::move(resolved));
  return paths;
}

// Repeats each place as the process sees it, in case it has a root of its own.
void ModuleFiles::add_container_places(std::vector<std::string>& places) const {
  if (loaded.pid == 0) return;
  const std::string root = fmt::format("/proc/{}/root", loaded.pid);
  for (size_t index = 0, count = places.size(); index < count; ++index) {
    if (places[index].starts_with('/')) places.push_back(root + places[index]);
  }
}

std::unique_ptr<ElfFile> ModuleFiles::open_module() {
  const auto first_of = [&](const std::vector<std::string>& places) -> std::unique_ptr<ElfFile> {
    for (const std::string& place : places) {
      auto file = ElfFile::open(place);
      if (file == nullptr || !build_.matches(*file)) continue;
      if (DebugLink link = file->debug_link(); !link.name.empty()) build_.link = std::move(link);
      return file;
    }
    return nullptr;
  };
  std::vector<std::string> places{open_as.empty() ? path_ : open_as};
  add_container_places(places);
  if (auto file = first_of(places)) return file;

  places.clear();
  if (loaded.pid != 0) places = {fmt::format("/proc/{}/exe", loaded.pid), loaded.mapped_file()};
  for (const std::string& root : debug_roots())
    places.insert(places.end(), {root + path_, root + "/" + name_part(path_), root});
  if (auto file = first_of(places)) return file;

  // A debug file has the module's build id too, but none of its code or exported symbols.
  places.clear();
  add_files_of_build(places, build_.id);
  std::erase_if(places, [](const std::string& place) {
    const auto file = ElfFile::open(place);
    return file == nullptr || !file->has_section(".dynsym");
  });
  return first_of(places);
}

std::vector<std::string> ModuleFiles::debug_file_places() const {
  const std::vector<std::string> roots = debug_roots();
  std::vector<std::string> places;
  for (const std::string& root : roots) add_build_id_places(places, root, build_.id);
  for (const std::string& path : own_paths()) {
    const std::string folder = directory_part(path);
    // Under a root, the module's own name finds a copy from before it was stripped.
    for (const std::string& name : {build_.link.name, name_part(path) + ".debug", name_part(path)}) {
      if (name.empty()) continue;
      if (folder + name != path) places.push_back(folder + name);
      places.push_back(std::string(folder).append(".debug/").append(name));
      for (const std::string& root : roots) {
        places.push_back(std::string(root).append(folder).append(name));
        places.push_back(std::string(root).append("/").append(name));
      }
    }
  }
  // An entry of SHMTRACE_DEBUG_PATH may also be the file itself.
  places.insert(places.end(), roots.begin(), roots.end());
  add_container_places(places);
  add_files_of_build(places, build_.id);
  return places;
}

std::unique_ptr<ElfFile> ModuleFiles::open_debug_file() {
  std::unique_ptr<ElfFile> with_symbols_only;
  std::string truncated;
  std::string stale;
  const std::vector<std::string> roots = debug_roots();
  for (const std::string& place : debug_file_places()) {
    auto file = ElfFile::open(place);
    if (file == nullptr) continue;
    // A file that is named in SHMTRACE_DEBUG_PATH is tried for every module, and belongs to only one.
    const bool is_named_for_module = std::ranges::find(roots, place) == roots.end();
    if (file->is_truncated()) {
      if (truncated.empty() && (is_named_for_module || build_.matches(*file))) truncated = place;
    } else if (!build_.matches_debug_file(*file)) {
      if (stale.empty() && is_named_for_module && !build_.matches(*file)) stale = place;
    } else if (file->has_section(".debug_info")) {
      return file;
    } else if (with_symbols_only == nullptr && file->has_section(".symtab")) {
      with_symbols_only = std::move(file);
    }
  }
  if (with_symbols_only != nullptr) return with_symbols_only;
  if (!truncated.empty()) report_unreadable(truncated, "the file is truncated");
  if (!stale.empty() && build_.id.empty() && build_.link.name.empty()) {
    report(stale + " is not used, since nothing ties it to " + path_ +
           "; link with -Wl,--build-id, or run objcopy --add-gnu-debuglink");
  } else if (!stale.empty()) {
    report(stale + " is not used, since it is from another build of " + path_);
  }
  return nullptr;
}

std::vector<std::string> ModuleFiles::places_for(const std::string& name, const std::string& directory,
                                                 const std::string& referrer,
                                                 const std::string& build_id) const {
  const std::string whole = name.starts_with('/') ? name : directory + "/" + name;
  std::vector<std::string> places{whole};
  // The build tree may have moved, or be known only by a name such as Bazel's /proc/self/cwd.
  std::vector<std::string> folders = debug_roots();
  for (const std::string& root : folders) {
    add_build_id_places(places, root, build_id);
    places.push_back(std::string(root).append("/").append(whole));
    // Debian's packages name their dwz files under /usr/lib/debug, wherever they are unpacked.
    if (std::string_view rest = whole; shm::take_prefix(rest, "/usr/lib/debug"))
      places.push_back(root + std::string(rest));
  }
  folders.insert(folders.begin(), {directory_part(referrer), directory_part(resolved_path(path_))});
  for (const std::string& folder : folders) {
    places.push_back(std::string(folder).append("/").append(name));
    places.push_back(folder + "/" + name_part(name));
  }
  add_container_places(places);
  return places;
}

std::vector<std::string> ModuleFiles::places_for_package(const std::string& referrer) const {
  std::vector<std::string> places{referrer + ".dwp"};
  if (referrer.ends_with(".debug")) places.push_back(referrer.substr(0, referrer.rfind('.')) + ".dwp");
  for (const std::string& path : own_paths()) {
    const std::string name = name_part(path) + ".dwp";
    places.insert(places.end(), {path + ".dwp", directory_part(referrer) + name});
    for (const std::string& root : debug_roots()) {
      places.push_back(root + path + ".dwp");
      places.push_back(std::string(root).append("/").append(name));
    }
  }
  add_container_places(places);
  return places;
}

void ModuleFiles::report(std::string problem) {
  if (!std::exchange(has_reported_, true)) problem_ = std::move(problem);
}

void ModuleFiles::report_not_in_debug_path() {
  if (debug_path_entries().empty()) return;
  report("SHMTRACE_DEBUG_PATH has no debug file for " + path_ +
         (build_.id.empty() ? ", which has no build id" : ", whose build id is " + build_.id));
}

void ModuleFiles::report_unreadable(const std::string& file, const std::string& cause) {
  report("cannot read the debug information in " + file + ": " + cause);
}

}  // namespace shmtrace::trace
