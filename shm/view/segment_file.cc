// Opens and checks a segment, and finds its process.
#include "shm/view/segment_file.h"

#include <dirent.h>
#include <fmt/core.h>

#include <bit>

namespace shmtrace::shm {
namespace {

// About 70 years. No working clock reads more, and sums of such times cannot overflow.
constexpr uint64_t kMaxSaneNs = uint64_t{1} << 61;

[[noreturn]] void refuse(const std::string& name, const std::string& why) {
  throw BadSegment(fmt::format("{} {}", name, why));
}

void check_header(const std::string& name, const SegmentHeader& header) {
  if (header.magic != kSegmentMagic) refuse(name, "is not a shmtrace segment, or its header is damaged");
  if (header.version != kSegmentVersion) {
    refuse(name, fmt::format("has format version {}, and this shmtrace reads version {}; use the shmtrace "
                             "that its program was run with, or a later one",
                             header.version, kSegmentVersion));
  }
  const ProcessInfo& process = header.process;
  const bool sound = std::has_single_bit(header.size) && header.size >= kMinSegmentSize &&
                     header.size <= kMaxSegmentSize && process.identity.pid > 0 &&
                     process.clock <= ClockKind::kCounter && process.started.ns < kMaxSaneNs &&
                     static_cast<uint64_t>(process.calendar_offset_ns) + kMaxSaneNs < 3 * kMaxSaneNs;
  if (!sound) refuse(name, "has a damaged header");
}

// `directory` is newly opened, so that its position is at the start.
std::vector<std::string> read_names(const Fd& directory) {
  std::vector<std::string> names;
  alignas(dirent64) char entries[32768];
  for (long size = 0; (size = sys(SYS_getdents64, directory.get(), entries, sizeof entries)) > 0;) {
    for (long at = 0; at < size; at += reinterpret_cast<const dirent64*>(entries + at)->d_reclen) {
      const std::string_view name = entries + at + offsetof(dirent64, d_name);
      if (name != "." && name != "..") names.emplace_back(name);
    }
  }
  return names;
}

}  // namespace

std::unique_ptr<SegmentFile> SegmentFile::open(int directory, const std::string& name, bool writable) {
  const Fd file = open_at(directory, name.c_str(), writable ? O_RDWR : O_RDONLY);
  if (file.error() == ENOENT) return nullptr;
  if (!file) {
    const std::string why = fmt::format("cannot be opened: {}", strerror(file.error()));
    if (file.error() == ELOOP || file.error() == ENXIO || file.error() == EISDIR) refuse(name, why);
    throw UnreadableSegment(fmt::format("{} {}", name, why));
  }
  struct stat status {};
  struct stat parent {};
  if (!stat_of(file.get(), status) || !S_ISREG(status.st_mode)) refuse(name, "is not a regular file");
  // A hard link must not trick root into writing a file that the directory's owner could not write.
  if (writable && (!stat_of(directory, parent) || status.st_uid != parent.st_uid))
    refuse(name, "belongs to another user");

  SegmentHeader header;
  if (sys(SYS_pread64, file.get(), &header, sizeof header, 0) != sizeof header) {
    refuse(name, status.st_size == 0 ? "is empty" : "is cut short within its header");
  }
  check_header(name, header);
  const bool cut_short = static_cast<uint64_t>(status.st_size) < header.size;
  if (cut_short && !mappings_are_guarded()) refuse(name, "is cut short");
  auto result = std::make_unique<SegmentFile>(directory, name, file.get(), header, writable);
  result->backed_bytes_ = static_cast<uint64_t>(status.st_blocks) * 512;
  result->cut_short_ = cut_short;
  return result;
}

SegmentFile::SegmentFile(int directory, std::string name, int fd, const SegmentHeader& header, bool writable)
    : directory_(directory),
      name_(std::move(name)),
      segment_(directory, name_, fd, header, writable),
      id_(header.id),
      process_(header.process),
      alive_when_opened_(byte_is_locked(fd, kAliveLockByte)) {}

std::string SegmentFile::command_line() const {
  std::string line;
  std::string_view rest = segment_.text(process_.command_line);
  // A program that has rewritten its title has padded it with NULs, which are no arguments.
  constexpr size_t kLeastPadding = 8;
  if (const size_t end = rest.find_last_not_of('\0') + 1; rest.size() - end >= kLeastPadding)
    rest = rest.substr(0, end);
  while (!rest.empty()) {
    const std::string_view argument = take_until(rest, '\0');
    if (!line.empty()) line += ' ';
    if (!argument.empty() && argument.find_first_of(" \t\n'\"\\") == std::string_view::npos) {
      line += argument;
      continue;
    }
    line += '\'';
    for (const char c : argument) c == '\'' ? line += "'\\''" : line += c;
    line += '\'';
  }
  return line;
}

bool SegmentFile::alive() const {
  if (!alive_when_opened_) return false;
  const Fd file = open_at(directory_, name_.c_str(), O_RDONLY);
  if (file) return byte_is_locked(file.get(), kAliveLockByte);
  // The file has been deleted, and its lock with it.
  const int32_t pid = find_pid();
  return file.error() != ENOENT || (pid != 0 && !process_status(pid).zombie);
}

int32_t SegmentFile::find_pid() const {
  static const ProcessStatus self = own_status();
  const ProcessIdentity& wanted = process_.identity;
  if (wanted.pid_namespace == self.identity.pid_namespace && self.proc_pid == self.identity.pid) {
    return process_status(wanted.pid, wanted.pid_namespace).identity.tag() == wanted.tag() ? wanted.pid : 0;
  }
  const Fd proc = open_at(AT_FDCWD, "/proc", O_RDONLY | O_DIRECTORY);
  for (const std::string& entry : list_directory(proc.get())) {
    const auto pid = static_cast<int32_t>(leading_number(entry));
    const bool same_start =
        process_status(pid, wanted.pid_namespace).identity.start_time == wanted.start_time;
    if (pid != 0 && same_start && process_status(pid).identity.tag() == wanted.tag()) return pid;
  }
  return 0;
}

int32_t SegmentFile::visible_pid() const {
  const int32_t pid = alive_when_opened_ ? find_pid() : 0;
  return pid != 0 ? pid : process_.identity.pid;
}

std::vector<std::string> list_directory(int directory) {
  return read_names(open_at(directory, ".", O_RDONLY | O_DIRECTORY));
}

std::vector<std::string> list_segments(int directory) {
  const Fd listing = open_at(directory, ".", O_RDONLY | O_DIRECTORY);
  if (!listing && listing.error() != ENOENT)
    throw std::runtime_error(fmt::format("cannot list the segments: {}", strerror(listing.error())));
  std::vector<std::string> names = read_names(listing);
  std::erase_if(names, [](const std::string& name) { return !name.starts_with(kSegmentPrefix); });
  return names;
}

}  // namespace shmtrace::shm
