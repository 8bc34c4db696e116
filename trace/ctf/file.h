// Files for the trace's writer and reader. Failures are std::runtime_error, with the path and the cause.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace shmtrace::trace {

/// Throws "cannot ACTION 'PATH': CAUSE".
[[noreturn]] void throw_file_error(std::string_view action, const std::string& path, int error);

class File {
 public:
  File() = default;
  /// `flags` as for open(2).
  File(std::string path, int flags);
  File(File&& other) noexcept { *this = std::move(other); }
  File& operator=(File&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    std::swap(path_, other.path_);
    return *this;
  }
  ~File();

  bool is_open() const { return descriptor_ >= 0; }

  /// Takes a lock that lasts until the file is closed. False if someone else has it.
  bool try_lock() const;

  /// Whether it has lost its last name.
  bool is_deleted() const;
  /// Nothing if it has been deleted.
  std::optional<uint64_t> size() const;

  /// Never raises SIGXFSZ.
  void write_at(uint64_t offset, std::string_view bytes) const;

  /// Advice, which the kernel may ignore.
  void start_write_back(uint64_t offset, uint64_t size) const;
  void drop_from_cache(uint64_t offset, uint64_t size) const;

  /// Reads less than `size` only at the end of the file.
  size_t read_at(uint64_t offset, char* out, size_t size) const;

 private:
  int descriptor_ = -1;
  std::string path_;
};

/// Nothing unless `path` is a regular file.
std::optional<uint64_t> regular_file_size(const std::string& path);

/// The sum of the sizes of all files in a directory and below it.
uint64_t directory_size(const std::string& path);

/// The first `limit` bytes of a regular file; empty if there is none.
std::string read_file_start(const std::string& path, size_t limit);

/// The names in a directory, sorted.
std::vector<std::string> list_directory(const std::string& path);

/// Also makes missing parents. It may exist already.
void make_directory(const std::string& path);

/// Removes a file or an empty directory. It may be gone already.
void remove_path(const std::string& path);

}  // namespace shmtrace::trace
