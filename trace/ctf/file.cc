// File operations that throw when they fail.
#include "trace/ctf/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <stdexcept>
#include <system_error>

namespace shmtrace::trace {

void throw_file_error(std::string_view action, const std::string& path, int error) {
  std::string message =
      "cannot " + std::string(action) + " '" + path + "': " + std::generic_category().message(error);
  if (error == ENOSPC || error == EDQUOT) message += "; free some space or write the trace elsewhere";
  if (error == EFBIG) message += "; raise 'ulimit -f' or rotate the trace";
  throw std::runtime_error(message);
}

// O_NONBLOCK, because a FIFO in a file's place must not hang us.
File::File(std::string path, int flags)
    : descriptor_(open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK, 0666)), path_(std::move(path)) {
  if (descriptor_ < 0) throw_file_error((flags & O_CREAT) != 0 ? "create" : "open", path_, errno);
}

File::~File() {
  if (is_open()) close(descriptor_);
}

bool File::try_lock() const {
  // A file system without locks should still take a trace.
  return flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

bool File::is_deleted() const {
  struct stat status {};
  return fstat(descriptor_, &status) == 0 && status.st_nlink == 0;
}

std::optional<uint64_t> File::size() const {
  struct stat status {};
  if (fstat(descriptor_, &status) != 0) throw_file_error("examine", path_, errno);
  return status.st_nlink != 0 ? std::optional(uint64_t(status.st_size)) : std::nullopt;
}

void File::write_at(uint64_t offset, std::string_view bytes) const {
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && offset + bytes.size() > limit.rlim_cur) {
    throw_file_error("write", path_, EFBIG);
  }
  while (!bytes.empty()) {
    const ssize_t written = pwrite(descriptor_, bytes.data(), bytes.size(), off_t(offset));
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) throw_file_error("write", path_, written < 0 ? errno : EIO);
    bytes.remove_prefix(size_t(written));
    offset += size_t(written);
  }
}

void File::start_write_back(uint64_t offset, uint64_t size) const {
  sync_file_range(descriptor_, off_t(offset), off_t(size), SYNC_FILE_RANGE_WRITE);
}

void File::drop_from_cache(uint64_t offset, uint64_t size) const {
  posix_fadvise(descriptor_, off_t(offset), off_t(size), POSIX_FADV_DONTNEED);
}

size_t File::read_at(uint64_t offset, char* out, size_t size) const {
  size_t done = 0;
  while (done < size) {
    const ssize_t got = pread(descriptor_, out + done, size - done, off_t(offset + done));
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) throw_file_error("read", path_, errno);
    if (got == 0) break;
    done += size_t(got);
  }
  return done;
}

std::optional<uint64_t> regular_file_size(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return uint64_t(status.st_size);
}

uint64_t directory_size(const std::string& path) {
  std::error_code error;
  uint64_t size = 0;
  for (std::filesystem::recursive_directory_iterator at(path, error); !error && at != end(at);
       at.increment(error))
    size += regular_file_size(at->path()).value_or(0);
  return size;
}

std::string read_file_start(const std::string& path, size_t limit) {
  if (!regular_file_size(path)) return {};
  // Read to the end of the open file: the name may pass to another one meanwhile.
  const File file(path, O_RDONLY);
  std::string text;
  for (size_t step = 4096; text.size() < limit; step *= 2) {
    const size_t have = text.size();
    const size_t want = std::min(step, limit - have);
    text.resize(have + want);
    const size_t got = file.read_at(have, text.data() + have, want);
    text.resize(have + got);
    if (got < want) break;
  }
  return text;
}

std::vector<std::string> list_directory(const std::string& path) {
  std::error_code error;
  std::vector<std::string> names;
  for (std::filesystem::directory_iterator at(path, error); !error && at != end(at); at.increment(error))
    names.push_back(at->path().filename());
  if (error) throw_file_error("open the directory", path, error.value());
  std::sort(names.begin(), names.end());
  return names;
}

void make_directory(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  // A file in its place is reported by whoever opens it.
  if (error && access(path.c_str(), F_OK) != 0) throw_file_error("create the directory", path, error.value());
}

void remove_path(const std::string& path) {
  if (std::remove(path.c_str()) != 0 && errno != ENOENT) throw_file_error("remove", path, errno);
}

}  // namespace shmtrace::trace
