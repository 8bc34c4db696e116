// Recognises, locks and removes a trace directory.
#include "trace/ctf/trace_directory.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <stdexcept>
#include <vector>

#include "trace/ctf/checkpoint.h"
#include "trace/ctf/chunk_holds.h"
#include "trace/ctf/layout.h"
#include "trace/ctf/metadata.h"

namespace shmtrace::trace {
namespace {

/// Not a link to one, which could lead out of the trace.
bool is_real_directory(const std::string& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

/// Paths in the order in which to remove them, and one that is not ours.
struct Inventory {
  std::vector<std::string> ours;
  std::string foreign;

  // NOLINTNEXTLINE(misc-no-recursion): as deep as the folder.
  void add_tree(const std::string& path) {
    if (is_real_directory(path)) {
      for (const std::string& name : list_directory(path)) add_tree(join_path(path, name));
    }
    ours.push_back(path);
  }

  // NOLINTNEXTLINE(misc-no-recursion): chunks hold no chunks.
  void add_trace(const std::string& directory, bool may_have_chunks) {
    // `metadata` goes first: without it, what is left is no trace, rather than one with events missing.
    const std::string metadata = join_path(directory, kMetadataName);
    if (has_our_metadata(directory)) ours.push_back(metadata);
    bool has_extras = false;
    for (const std::string& name : list_directory(directory)) {
      const std::string path = join_path(directory, name);
      if (name == kMetadataName && has_our_metadata(directory)) continue;
      if (parse_lane_name(name) && regular_file_size(path)) {
        ours.push_back(path);
      } else if (name == kExtrasName && is_real_directory(path)) {
        has_extras = true;
      } else if (may_have_chunks && parse_chunk_name(name) && is_real_directory(path)) {
        add_trace(path, false);
        ours.push_back(path);
      } else {
        foreign = path;
      }
    }
    if (!has_extras) return;
    // The checkpoint goes last, so that holds_trace() still knows what an interrupted removal leaves.
    add_tree(join_path(directory, kExtrasName));
    std::stable_partition(
        ours.begin(), ours.end() - 1,
        [last = checkpoint_path(directory, 0)](const std::string& path) { return path != last; });
  }
};

void move_streams(const std::string& from, const std::string& to) {
  for (const std::string& name : list_directory(from)) {
    const std::string path = join_path(from, name);
    if ((parse_lane_name(name) || name == kMetadataName) &&
        std::rename(path.c_str(), join_path(to, name).c_str()) != 0)
      throw_file_error("move", path, errno);
  }
}

}  // namespace

bool holds_trace(const std::string& directory) {
  if (has_our_metadata(directory) || regular_file_size(checkpoint_path(directory, 0))) return true;
  if (access(directory.c_str(), F_OK) != 0) return false;
  const std::vector<std::string> names = list_directory(directory);
  // A writer that was killed at once leaves only the empty subfolder.
  const std::string extras = join_path(directory, kExtrasName);
  if (names.size() == 1 && is_real_directory(extras) && list_directory(extras).empty()) return true;
  return std::any_of(names.begin(), names.end(), [&](const std::string& name) {
    return parse_chunk_name(name) && has_our_metadata(join_path(directory, name));
  });
}

void remove_trace(const std::string& directory) {
  if (access(directory.c_str(), F_OK) != 0 || list_directory(directory).empty()) return;
  if (!holds_trace(directory)) {
    throw std::runtime_error("'" + directory +
                             "' is not a shmtrace trace, so it is left alone; choose another directory");
  }
  const File lock = lock_trace(directory);
  require_no_commands(directory);
  Inventory inventory;
  inventory.add_trace(directory, true);
  if (!inventory.foreign.empty()) {
    throw std::runtime_error("the trace in '" + directory + "' is left alone, because '" + inventory.foreign +
                             "' is not part of it; move that, or choose another directory");
  }
  for (const std::string& path : inventory.ours) remove_path(path);
}

void remove_chunk(const std::string& chunk_directory) {
  if (!is_real_directory(chunk_directory)) return;
  Inventory inventory;
  inventory.add_trace(chunk_directory, false);
  for (const std::string& path : inventory.ours) remove_path(path);
  if (inventory.foreign.empty()) remove_path(chunk_directory);
}

void move_into_first_chunk(const std::string& directory) {
  const std::string chunk = join_path(directory, chunk_name(1));
  make_directory(chunk);
  move_streams(directory, chunk);
}

void undo_first_chunk(const std::string& directory, uint64_t chunk) {
  const std::string first = join_path(directory, chunk_name(1));
  if (chunk != 0 || !is_real_directory(first)) return;
  move_streams(first, directory);
  remove_path(first);
}

File lock_trace(const std::string& directory) {
  File lock(directory, O_RDONLY | O_DIRECTORY);
  if (!lock.try_lock()) {
    throw std::runtime_error("another process is writing a trace in '" + directory +
                             "'; stop it, or choose another directory");
  }
  return lock;
}

}  // namespace shmtrace::trace
