// Files and temporary directories.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace shmtrace::test {

/// A new directory of mode 0700, removed with all in it on destruction.
class TempDir {
 public:
  explicit TempDir(const std::string& parent = "/tmp");
  ~TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;

  const std::string& path() const { return path_; }
  std::string path(std::string_view name) const { return path_ + "/" + std::string(name); }

 private:
  std::string path_;
};

bool exists(const std::string& path);
std::string read_file(const std::string& path);
void write_file(const std::string& path, std::string_view content);

/// The names in a directory, sorted; none if it does not exist.
std::vector<std::string> list_directory(const std::string& path);

/// The absolute path of one of the test's data files, given its path in the workspace.
std::string runfile(const std::string& path);

/// The absolute path of one of the suite's `programs`, given its target's name.
std::string program(const std::string& name);

}  // namespace shmtrace::test
