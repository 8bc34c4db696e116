// Turns pids, paths and session names into open segments and rings.
#include "ctl/forensics/sources.h"

#include <fmt/core.h>
#include <filesystem>
#include <set>

#include "base/words.h"
#include "collector/stream_options.h"
#include "shm/view/advice.h"
#include "shm/view/census.h"
#include "shm/view/output_path.h"
#include "trace/ctf/trace_directory.h"

namespace shmtrace::ctl {

std::vector<collector::RingSource> rings_of_session(const shm::SharedDirectory& directory, uint64_t session,
                                                    const shm::Warn& warn, size_t* unreadable) {
  std::vector<collector::RingSource> sources;
  for (auto& file : shm::open_segments(directory.fd(), false, warn, unreadable)) {
    const unsigned ring = file->segment().ring_of(session);
    if (ring != shm::kMaxRings) sources.push_back({std::move(file), ring});
  }
  return sources;
}

void require_all_read(size_t unreadable) {
  if (unreadable == 0) return;
  throw std::runtime_error(
      fmt::format("the events of segments that could not be opened or mapped are not saved ({} of them); "
                  "raise 'ulimit -v' or check their permissions, and try again before 'shmtrace clean'",
                  unreadable));
}

unsigned choose_ring(const shm::SegmentFile& file, const std::string& session, const shm::Warn& warn) {
  unsigned best = shm::kMaxRings;
  uint64_t most = 0;
  std::vector<std::string> names;
  for (unsigned index = 0; index < shm::kMaxRings; ++index) {
    const shm::RingHeader& ring = file.header().rings[index];
    if (ring.session.load() == 0 || ring.used.load() == 0 ||
        (!session.empty() && shm::text_of(ring.session_name) != session))
      continue;
    names.emplace_back(shm::text_of(ring.session_name));
    const uint64_t held = shm::take_census(file, index).held;
    if (best != shm::kMaxRings && held <= most) continue;
    best = index;
    most = held;
  }
  if (names.size() > 1) {
    warn(fmt::format(
        "{} has rings of several sessions: {}; reading '{}', which holds the most (-s picks another)",
        file.name(), base::join(names, " "), shm::text_of(file.header().rings[best].session_name)));
  }
  return best;
}

bool names_directory(const std::string& target) {
  std::error_code ignored;
  return target.find_first_not_of("0123456789") != std::string::npos &&
         std::filesystem::is_directory(target, ignored);
}

void prepare_folder(const std::string& path) {
  shm::refuse_url(path);
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (!error && access(path.c_str(), W_OK | X_OK) != 0) error.assign(errno, std::generic_category());
  if (error) throw std::runtime_error(fmt::format("cannot write in '{}': {}", path, error.message()));
  if (trace::holds_trace(path))
    throw std::runtime_error(
        fmt::format("'{}' holds a trace, which snapshots cannot go in; choose another directory", path));
}

SegmentFinder::SegmentFinder(const std::string& user, shm::Warn warn)
    : owner_(getenv("SHMTRACE_DIR") != nullptr ? shm::resolve_user(user) : shm::resolve_owner(user)),
      path_(shm::directory_of(owner_)),
      warn_(std::move(warn)) {}

int SegmentFinder::open_folder(const std::string& path) {
  // Anybody could have made a directory with the default name, so that one has to pass the usual checks.
  if (path == path_ && getenv("SHMTRACE_DIR") == nullptr)
    return folders_.emplace_back(shm::open_trusted(path_, owner_)).get();
  const int fd = open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (fd < 0) throw std::runtime_error(fmt::format("cannot open {}: {}", path, strerror(errno)));
  return folders_.emplace_back(fd).get();
}

std::vector<std::unique_ptr<shm::SegmentFile>> SegmentFinder::find_one(const std::string& target) {
  std::vector<std::unique_ptr<shm::SegmentFile>> files;
  if (names_directory(target)) {
    files = shm::open_segments(open_folder(target), false, warn_, &unreadable_);
    if (files.empty() && trace::holds_trace(target)) {
      throw std::runtime_error(fmt::format("'{}' holds a trace, not segments; to see it: shmtrace print {}",
                                           target, collector::path_argument(target)));
    }
    return files;
  }
  if (!target.empty() && target.find_first_not_of("0123456789") == std::string::npos) {
    files = shm::open_segments(open_folder(path_), false, warn_, &unreadable_);
    std::erase_if(files, [&](const auto& file) { return std::to_string(file->visible_pid()) != target; });
    if (files.empty()) require_all_read(unreadable_);
    if (files.empty())
      throw std::runtime_error(fmt::format("process {} has no segment in {}; '{}' lists those there are",
                                           target, path_, shm::suggested_command(owner_, "inspect")));
    return files;
  }
  const std::filesystem::path path(target);
  const std::string folder = path.has_parent_path()              ? path.parent_path().string()
                             : access(target.c_str(), F_OK) == 0 ? "."
                                                                 : path_;
  files.push_back(shm::SegmentFile::open(open_folder(folder), path.filename(), false));
  if (files.back() == nullptr)
    throw std::runtime_error(fmt::format("'{}' is no pid, segment or directory; '{}' lists the segments",
                                         target, shm::suggested_command(owner_, "inspect")));
  return files;
}

std::vector<std::unique_ptr<shm::SegmentFile>> SegmentFinder::find(const std::vector<std::string>& targets) {
  if (targets.empty()) return shm::open_segments(open_folder(path_), false, warn_, &unreadable_);
  std::vector<std::unique_ptr<shm::SegmentFile>> files;
  std::set<uint64_t> seen;
  for (const std::string& target : targets) {
    try {
      for (auto& file : find_one(target)) {
        if (seen.insert(file->segment_name().id).second) files.push_back(std::move(file));
      }
    } catch (const shm::UnreadableSegment& error) {
      if (targets.size() == 1) throw;
      warn_(error.what());
      ++unreadable_;
    } catch (const shm::BadSegment& error) {
      if (targets.size() == 1) throw;
      warn_(error.what());
    }
  }
  shm::sort_by_age(files);
  return files;
}

}  // namespace shmtrace::ctl
