// Opens the shared-memory directory and its control file, and explains why it cannot.
#include "shm/view/shared_directory.h"

#include <fmt/core.h>
#include <pwd.h>

#include "shm/view/shell_word.h"

namespace shmtrace::shm {
namespace {

std::string explain(const OpenedDirectory& opened, const std::string& path, uid_t owner) {
  switch (opened.refusal) {
    case Refusal::kForeignSymlink:
      return "it lies behind another user's symlink; remove that, or set SHMTRACE_DIR";
    case Refusal::kWrongOwner:
      return fmt::format(
          "its owner is not user {}; set SHMTRACE_DIR to one of your own, or as root add --user", owner);
    case Refusal::kWrongMode:
      return fmt::format("its mode lets other users in; run: chmod 700 {}", shell_word(path));
    default:
      return fmt::format("{}; set SHMTRACE_DIR to a directory that can be used", strerror(opened.fd.error()));
  }
}

}  // namespace

uid_t resolve_user(const std::string& name) {
  if (name.empty()) return geteuid();
  passwd entry{};
  passwd* found = nullptr;
  std::vector<char> buffer(16384);
  getpwnam_r(name.c_str(), &entry, buffer.data(), buffer.size(), &found);
  const bool numeric = name.size() <= 10 && name.find_first_not_of("0123456789") == std::string::npos &&
                       leading_number(name) < UINT32_MAX;
  if (found == nullptr && !numeric) throw std::invalid_argument(fmt::format("there is no user '{}'", name));
  const uid_t uid = found != nullptr ? found->pw_uid : static_cast<uid_t>(leading_number(name));
  if (uid != geteuid() && geteuid() != 0)
    throw std::runtime_error(fmt::format("only root can trace user '{}'", name));
  return uid;
}

std::string directory_of(uid_t owner) {
  const auto path = std::make_unique<Path>();
  directory_path(owner, *path);
  if (path->overflowed()) throw std::runtime_error("SHMTRACE_DIR is too long to be a path");
  return path->c_str();
}

Fd open_trusted(const std::string& path, uid_t owner) {
  OpenedDirectory opened = open_directory(path.c_str(), owner);
  if (opened.refusal != Refusal::kNone)
    throw std::runtime_error(fmt::format("cannot use {}: {}", path, explain(opened, path, owner)));
  return std::move(opened.fd);
}

void sort_by_age(std::vector<std::unique_ptr<SegmentFile>>& segments) {
  std::sort(segments.begin(), segments.end(),
            [](const auto& a, const auto& b) { return a->process().started.ns < b->process().started.ns; });
}

std::vector<std::unique_ptr<SegmentFile>> open_segments(int directory, bool writable, const Warn& warn,
                                                        size_t* unreadable) {
  std::vector<std::unique_ptr<SegmentFile>> segments;
  for (const std::string& name : list_segments(directory)) {
    try {
      if (auto segment = SegmentFile::open(directory, name, writable)) segments.push_back(std::move(segment));
    } catch (const UnreadableSegment& error) {
      warn(error.what());
      if (unreadable != nullptr) ++*unreadable;
    } catch (const BadSegment& error) {
      warn(error.what());
    }
  }
  sort_by_age(segments);
  return segments;
}

const Session* Tables::find(std::string_view name) const {
  for (const Session& session : sessions) {
    if (session.state != SessionState::kAbsent && text_of(session.name) == name) return &session;
  }
  return nullptr;
}

SharedDirectory::SharedDirectory(uid_t owner)
    : owner_(owner), path_(directory_of(owner)), directory_(open_trusted(path_, owner)) {
  const std::string control_path = fmt::format("{}/{}", path_, kControlName);
  control_file_ = open_control(fd(), owner);
  if (!control_file_)
    throw std::runtime_error(
        fmt::format("cannot open {}: {}", control_path, strerror(control_file_.error())));
  control_.emplace(control_fd(), 0, sizeof(Control), true);
  if (!adopt_control(control())) {
    throw std::runtime_error(fmt::format(
        "{} is damaged, or is another version's; remove it and restart the traced programs", control_path));
  }
}

// Copies without a lock, and starts again if another tool published new rules meanwhile. The fence keeps the
// copy before the second load of `generation`, which pairs with the store in Transaction::publish().
Tables SharedDirectory::tables() const {
  for (;;) {
    const uint64_t generation = control().generation.load();
    const RuleSet now = control().rule_set(generation);
    Tables copy{control().heads[generation & 1],
                {now.sessions.begin(), now.sessions.end()},
                {now.rules.begin(), now.rules.end()},
                std::string(now.text),
                now.default_session};
    full_fence();
    if (generation == control().generation.load()) return copy;
  }
}

std::string SharedDirectory::filter_text(uint16_t selector) const {
  char text[kMaxFilterLength] = {};
  const bool is_read =
      pread(control_fd(), text, sizeof text, static_cast<off_t>(filter_text_offset(selector))) > 0;
  return std::string(is_read ? text_of(text) : "");
}

std::vector<SegmentName> SharedDirectory::segment_names() const {
  std::vector<SegmentName> names;
  for (const std::string& text : list_directory(fd())) {
    if (const auto name = SegmentName::parse(text)) names.push_back(*name);
  }
  return names;
}

bool SharedDirectory::deleted() const {
  struct stat status {};
  return stat_of(control_fd(), status) && status.st_nlink == 0;
}

// Opens the control file again, because byte_is_locked() cannot see a lock held through the same open file.
Fd SharedDirectory::hold(uint64_t byte, LockMode mode) const {
  Fd file = open_at(fd(), kControlName, O_RDWR);
  if (!file)
    throw std::runtime_error(
        fmt::format("cannot open {}/{}: {}", path_, kControlName, strerror(file.error())));
  return lock_byte(file.get(), byte, mode) ? std::move(file) : Fd();
}

std::unique_ptr<Sweeper> SharedDirectory::sweeper(uint64_t patience_ns) const {
  return std::make_unique<Sweeper>(fd(), control_fd(), control(), patience_ns);
}

}  // namespace shmtrace::shm
