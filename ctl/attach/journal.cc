// Creates, lists and removes the journals in the shared directory.
#include "ctl/attach/journal.h"

#include <fmt/core.h>

#include <cstring>
#include <stdexcept>

#include "shm/attach/request.h"
#include "shm/directory.h"

namespace shmtrace::ctl {
namespace {

constexpr std::string_view kJournalPrefix = "attached-";

auto file_name_of(AttachmentName name) {
  return shm::SegmentName{name.family, name.pid}.text(kJournalPrefix);
}

}  // namespace

uint64_t AttachmentName::family_of(uint64_t stack_start) { return shm::hash_word(stack_start); }

uint64_t AttachmentName::id() const { return shm::hash_word(pid, family) | 1; }

std::optional<Journal> Journal::take(const shm::SharedDirectory& directory, AttachmentName name,
                                     uint64_t patience_ns) {
  const auto file_name = file_name_of(name);
  for (;;) {
    // A file that we make is given to the user. One that they made is not: it may be a link to another's.
    shm::Fd file = shm::open_at(directory.fd(), file_name.c_str(), O_RDWR | O_CREAT | O_EXCL);
    if (file && directory.owner() != geteuid()) shm::sys(SYS_fchown, file.get(), directory.owner(), -1);
    if (file.error() == EEXIST) {
      file = shm::open_at(directory.fd(), file_name.c_str(), O_RDWR);
      if (file.error() == ENOENT) continue;
    }
    struct stat status {};
    if (!file) {
      throw std::runtime_error(
          fmt::format("cannot open {}/{}: {}", directory.path(), file_name.view(), strerror(file.error())));
    }
    if (!shm::lock_byte_within(file.get(), 0, patience_ns)) return std::nullopt;
    // The tool that we waited for may have removed it.
    if (!shm::stat_of(file.get(), status) || status.st_nlink != 0)
      return Journal(directory.fd(), name, std::move(file));
  }
}

std::vector<AttachmentName> Journal::list(const shm::SharedDirectory& directory) {
  std::vector<AttachmentName> names;
  for (const std::string& text : shm::list_directory(directory.fd())) {
    if (const auto name = shm::SegmentName::parse(text, kJournalPrefix))
      names.push_back({name->pid, name->id});
  }
  return names;
}

std::string Journal::announce() const {
  shm::lock_byte(file_.get(), shm::kAttacherLockByte, shm::LockMode::kTry);
  return file_name_of(name_).c_str();
}

void Journal::remove() const { unlinkat(directory_, file_name_of(name_).c_str(), 0); }

}  // namespace shmtrace::ctl
