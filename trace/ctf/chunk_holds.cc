// Makes, lists and removes the marks of held chunks.
#include "trace/ctf/chunk_holds.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <stdexcept>
#include <string_view>

#include "shm/text.h"
#include "trace/ctf/file.h"
#include "trace/ctf/layout.h"

namespace shmtrace::trace {
namespace {

constexpr std::string_view kHoldPrefix = "held-";

std::string hold_path(const std::string& trace, uint64_t chunk) {
  return join_path(join_path(trace, kExtrasName), std::string(kHoldPrefix) + chunk_name(chunk));
}

}  // namespace

void hold_chunk(const std::string& trace, uint64_t chunk) {
  const File mark(hold_path(trace, chunk), O_WRONLY | O_CREAT);
}

void release_chunk(const std::string& trace, uint64_t chunk) { remove_path(hold_path(trace, chunk)); }

std::vector<uint64_t> held_chunks(const std::string& trace) {
  std::vector<uint64_t> chunks;
  for (const std::string& entry : list_directory(join_path(trace, kExtrasName))) {
    std::string_view name = entry;
    if (const auto chunk = shm::take_prefix(name, kHoldPrefix) ? parse_chunk_name(name) : std::nullopt)
      chunks.push_back(*chunk);
  }
  std::ranges::sort(chunks);
  return chunks;
}

std::vector<std::string> expired_chunks(const std::string& trace, uint64_t newest, uint32_t keep) {
  if (keep == 0) return {};
  const std::vector<uint64_t> held = held_chunks(trace);
  std::vector<std::string> paths;
  for (const std::string& name : list_directory(trace)) {
    const std::optional<uint64_t> chunk = parse_chunk_name(name);
    if (chunk && *chunk + keep <= newest && !std::ranges::binary_search(held, *chunk))
      paths.push_back(join_path(trace, name));
  }
  return paths;
}

CommandLock::CommandLock(const std::string& trace)
    : path_(join_path(trace, kExtrasName)),
      folder_(shm::open_at(AT_FDCWD, path_.c_str(), O_RDONLY | O_DIRECTORY)) {}

// Where there are no locks, everyone has it.
bool CommandLock::try_lock() {
  is_held_ = is_held_ || flock(folder_.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
  return is_held_;
}

void CommandLock::unlock() {
  if (std::exchange(is_held_, false)) flock(folder_.get(), LOCK_UN);
}

bool CommandLock::is_in_place() const {
  struct stat opened {};
  struct stat named {};
  return shm::stat_of(folder_.get(), opened) && stat(path_.c_str(), &named) == 0 &&
         opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

void require_no_commands(const std::string& trace) {
  if (CommandLock(trace).try_lock()) return;
  throw std::runtime_error("the command of --on-chunk is still working on the trace in '" + trace +
                           "'; wait for it, or choose another directory");
}

}  // namespace shmtrace::trace
