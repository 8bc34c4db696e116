// Finds the files in a folder that are from one build, whatever they are called.
#include "trace/symbols/debug_folder.h"

#include <filesystem>
#include <map>
#include <set>
#include <system_error>
#include <utility>

#include "trace/symbols/elf_file.h"
#include "trace/symbols/module_build.h"

namespace shmtrace::trace {
namespace {

struct FolderListing {
  std::filesystem::file_time_type changed = std::filesystem::file_time_type::min();
  std::set<std::pair<std::string, std::string>> files;  // Each build id, with a path.
};

const FolderListing& listing_of(const std::string& folder) {
  static std::map<std::string, FolderListing> listings;
  FolderListing& listing = listings[folder];
  std::error_code error;
  const std::filesystem::file_time_type changed = std::filesystem::last_write_time(folder, error);
  if (std::exchange(listing.changed, changed) == changed) return listing;
  listing.files.clear();
  for (std::filesystem::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    if (const auto file = ElfFile::open(entry->path()))
      listing.files.emplace(hex_of(file->build_id()), entry->path());
  }
  return listing;
}

}  // namespace

std::vector<std::string> files_of_build(const std::string& folder, const std::string& id) {
  if (id.empty()) return {};
  std::vector<std::string> paths;
  const auto& files = listing_of(folder).files;
  for (auto file = files.lower_bound({id, ""}); file != files.end() && file->first.starts_with(id); ++file)
    paths.push_back(file->second);
  return paths;
}

}  // namespace shmtrace::trace
