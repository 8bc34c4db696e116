// Stages an export under a temporary name, and renames it or cleans it up.
#include "ctl/output/destination.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <charconv>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <system_error>
#include <utility>

#include "trace/ctf/file.h"
#include "trace/ctf/layout.h"
#include "trace/ctf/metadata.h"

namespace shmtrace::ctl {
namespace {

using trace::join_path;

[[noreturn]] void fail(const std::string& action, const std::string& name) {
  const int error = errno;
  if (error == EPIPE) throw std::system_error(error, std::generic_category());
  std::string message = fmt::format("cannot {} '{}': {}", action, name, std::strerror(error));
  if (error == ENOSPC || error == EDQUOT || error == EFBIG)
    message += "; write elsewhere, or export less with -e, --pid, --from or --to";
  throw std::runtime_error(message);
}

// The paths that have been created and not committed. They are global so that a signal handler can remove
// them.
std::array<std::string, 8> unfinished;
std::atomic<size_t> unfinished_count = 0;
// The files after the first are staged as `unfinished[0]`, a dot and their number.
std::atomic<size_t> last_numbered_file = 1;

void remove_unfinished() {
  std::array<char, PATH_MAX + 32> path{};
  for (size_t number = last_numbered_file.exchange(1); number > 1; --number) {
    char* end = path.data() + unfinished[0].copy(path.data(), PATH_MAX);
    *end++ = '.';
    *std::to_chars(end, &path.back(), number).ptr = '\0';
    unlink(path.data());
  }
  for (size_t i = unfinished_count.exchange(0); i-- > 0;) {
    if (unlink(unfinished[i].c_str()) != 0) rmdir(unfinished[i].c_str());
  }
}

void on_fatal_signal(int number) {
  remove_unfinished();
  std::signal(number, SIG_DFL);
  std::raise(number);
}

const char* unfinished_path(const std::string& path) {
  std::string& kept = unfinished.at(unfinished_count) = path;
  if (unfinished_count++ == 0) {
    for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
      if (std::signal(number, on_fatal_signal) == SIG_IGN) std::signal(number, SIG_IGN);
    }
  }
  return kept.c_str();
}

int create(const std::string& path, const std::string& name) {
  const int descriptor = open(unfinished_path(path), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor < 0) fail("create", name);
  return descriptor;
}

bool exists(const std::string& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0;
}

}  // namespace

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void OutputFile::write_out(bool is_last) {
  compressed_.clear();
  if (is_compressed()) compressor_->compress(text_, is_last, compressed_);
  const std::string& bytes = is_compressed() ? compressed_ : text_;
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t written = write(descriptor_, bytes.data() + done, bytes.size() - done);
    if (written < 0 && errno != EINTR) fail("write", name_);
    done += size_t(std::max<ssize_t>(written, 0));
  }
  size_ += bytes.size();
  text_.clear();
}

uint64_t OutputFile::close() {
  write_out(true);
  if (::close(std::exchange(descriptor_, -1)) != 0) fail("write", name_);
  return size_;
}

Destination::~Destination() { remove_unfinished(); }

void Destination::refuse_to_replace(const std::string& path) {
  throw std::runtime_error(
      fmt::format("'{}' already exists; choose another name, or replace it with --force", path));
}

void Destination::choose_names() {
  if (path_.empty()) throw std::invalid_argument("the path after -o is empty");
  std::array<char, PATH_MAX> real{};
  target_ = realpath(path_.c_str(), real.data()) != nullptr ? real.data() : path_;
  while (is_directory_ && target_.size() > 1 && target_.ends_with('/')) target_.pop_back();
  const size_t name_at = target_.rfind('/') + 1;
  const std::string parent = name_at == 0 ? "./" : target_.substr(0, name_at);
  if (trace::has_our_metadata(parent)) {
    throw std::runtime_error(fmt::format(
        "'{}' is inside a trace, which babeltrace2 could then not read; write it elsewhere", path_));
  }
  constexpr size_t kLongestStem = NAME_MAX - 32;
  staging_ = fmt::format("{}{}.partial-{}", parent, target_.substr(name_at, kLongestStem), getpid());
  std::signal(SIGXFSZ, SIG_IGN);
}

OutputFile& Destination::as_file() {
  if (is_standard()) return files_.emplace_back(dup(STDOUT_FILENO), "standard output");
  struct stat status {};
  if (stat(path_.c_str(), &status) == 0) {
    if (S_ISDIR(status.st_mode))
      throw std::runtime_error(fmt::format("'{}' is a directory; give -o the name of a file", path_));
    if (S_ISFIFO(status.st_mode) || S_ISCHR(status.st_mode)) {
      const int descriptor = open(path_.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY);
      if (descriptor < 0) fail("open", path_);
      return add_output(descriptor, path_);
    }
    if (!S_ISREG(status.st_mode))
      throw std::runtime_error(fmt::format("'{}' is not a file; choose another name", path_));
  }
  choose_names();
  if (!force_ && exists(target_)) refuse_to_replace(path_);
  const int descriptor = create(staging_, path_);
  // A private file stays private.
  if (S_ISREG(status.st_mode)) fchmod(descriptor, status.st_mode & ACCESSPERMS);
  return add_output(descriptor, path_);
}

OutputFile& Destination::add_output(int descriptor, const std::string& name) {
  OutputFile& file = files_.emplace_back(descriptor, name);
  file.compress_with(compressor_for(name));
  return file;
}

OutputFile& Destination::as_binary_file(const std::string& what) {
  if (is_standard() && isatty(STDOUT_FILENO) != 0)
    throw std::invalid_argument(
        fmt::format("{} is binary; give -o a file, or redirect standard output", what));
  return as_file();
}

std::string Destination::numbered_path(size_t number) const {
  if (number == 1) return path_;
  const std::string_view plain = without_compression(path_);
  const size_t dot = plain.find_last_of("./");
  const size_t at = dot != std::string_view::npos && plain[dot] == '.' ? dot : plain.size();
  return fmt::format("{}-{:06}{}", path_.substr(0, at), number, path_.substr(at));
}

OutputFile& Destination::next_file() {
  if (staging_.empty()) return files_.back();
  closed_size_ += files_.back().close();
  files_.pop_back();
  const std::string name = numbered_path(last_numbered_file = ++file_count_);
  if (!force_ && exists(name)) refuse_to_replace(name);
  struct stat first {};
  if (stat(staging_.c_str(), &first) != 0) fail("create", name);
  const int descriptor = open(fmt::format("{}.{}", staging_, file_count_).c_str(),
                              O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, first.st_mode & ACCESSPERMS);
  if (descriptor < 0) fail("create", name);
  return add_output(descriptor, name);
}

void Destination::commit_numbered_files() const {
  for (size_t number = 2; number <= file_count_; ++number) {
    if (rename(fmt::format("{}.{}", staging_, number).c_str(), numbered_path(number).c_str()) != 0)
      fail("create", numbered_path(number));
  }
}

void Destination::refuse_further_files() const {
  const std::string next = numbered_path(file_count_ + 1);
  if (!force_ && !staging_.empty() && exists(next)) refuse_to_replace(next);
}

void Destination::remove_further_files() const {
  for (size_t number = file_count_ + 1; force_ && !staging_.empty() && exists(numbered_path(number));
       ++number)
    trace::remove_path(numbered_path(number));
}

void Destination::as_directory(const std::function<bool(const std::string&)>& is_export) {
  if (is_standard())
    throw std::invalid_argument("this format is a directory, so it cannot go to standard output; name one");
  is_directory_ = true;
  choose_names();
  struct stat status {};
  if (lstat(target_.c_str(), &status) == 0 &&
      (!S_ISDIR(status.st_mode) || !trace::list_directory(target_).empty())) {
    if (!is_export(target_)) {
      throw std::runtime_error(
          fmt::format("'{}' already exists and is not an earlier export, so even --force does not replace "
                      "it; choose another name",
                      path_));
    }
    if (!force_) refuse_to_replace(path_);
  }
  if (mkdir(unfinished_path(staging_), 0777) != 0) fail("create", path_);
}

void Destination::add_folder(const std::string& name) {
  members_.push_front(name);
  if (mkdir(unfinished_path(join_path(staging_, name)), 0777) != 0) fail("create", join_path(path_, name));
}

OutputFile& Destination::add_file(const std::string& name) {
  members_.push_front(name);
  return files_.emplace_back(create(join_path(staging_, name), join_path(path_, name)),
                             join_path(path_, name));
}

void Destination::remove_earlier_export() const {
  const auto check = [&](const std::string& folder) {
    for (const std::string& name : trace::list_directory(join_path(target_, folder))) {
      if (std::find(members_.begin(), members_.end(), folder + name) != members_.end()) continue;
      throw std::runtime_error(
          fmt::format("'{}' is no part of an export; move it away, or choose another name",
                      join_path(path_, folder + name)));
    }
  };
  check("");
  for (const std::string& name : members_) {
    if (exists(join_path(target_, name + "/."))) check(name + "/");
  }
  for (const std::string& name : members_) trace::remove_path(join_path(target_, name));
}

uint64_t Destination::commit() {
  uint64_t size = closed_size_;
  for (OutputFile& file : files_) size += file.close();
  if (staging_.empty()) return size;
  if (is_directory_ && force_ && exists(target_)) remove_earlier_export();
  commit_numbered_files();
  // A directory replaces only an empty one anyway.
  const unsigned flags = force_ || is_directory_ ? 0 : RENAME_NOREPLACE;
  int result = renameat2(AT_FDCWD, staging_.c_str(), AT_FDCWD, target_.c_str(), flags);
  if (result != 0 && errno == EINVAL && flags != 0) {  // Network file systems lack the flag.
    if (exists(target_)) refuse_to_replace(path_);
    result = rename(staging_.c_str(), target_.c_str());
  }
  if (result != 0 && (errno == EEXIST || errno == ENOTEMPTY)) refuse_to_replace(path_);
  if (result != 0) fail("create", path_);
  unfinished_count = 0;
  last_numbered_file = 1;
  return size;
}

}  // namespace shmtrace::ctl
