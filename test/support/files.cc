#include "test/support/files.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <system_error>

namespace shmtrace::test {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(const std::string& what) {
  throw std::system_error(errno, std::generic_category(), what);
}

// Bazel starts a test in its runfiles. Remember where, in case a test changes directory.
const fs::path kRunfiles = fs::current_path();

}  // namespace

TempDir::TempDir(const std::string& parent) : path_(parent + "/shmtrace-test-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) fail("cannot create " + path_);
}

TempDir::~TempDir() {
  // Tests of permissions leave directories that cannot be emptied as they are.
  std::error_code ignored;
  fs::permissions(path_, fs::perms::owner_all, ignored);
  for (fs::recursive_directory_iterator it(path_, ignored), end; it != end; it.increment(ignored)) {
    if (fs::is_directory(it->symlink_status(ignored))) fs::permissions(*it, fs::perms::owner_all, ignored);
  }
  fs::remove_all(path_, ignored);
}

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

std::string read_file(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) fail("cannot read " + path);
  std::ostringstream content;
  content << file.rdbuf();
  return content.str();
}

void write_file(const std::string& path, std::string_view content) {
  std::ofstream file(path, std::ios::binary);
  if (!(file << content << std::flush)) fail("cannot write " + path);
}

std::vector<std::string> list_directory(const std::string& path) {
  std::vector<std::string> names;
  std::error_code missing;
  for (const auto& entry : fs::directory_iterator(path, missing)) names.push_back(entry.path().filename());
  std::sort(names.begin(), names.end());
  return names;
}

std::string runfile(const std::string& path) {
  std::string found = kRunfiles / path;
  if (!exists(found)) throw std::runtime_error("there is no " + found + "; add it to the suite's data");
  return found;
}

std::string program(const std::string& name) {
  // The suite's own folder comes first, as other folders may use the same name.
  if (const char* suite = std::getenv("TEST_BINARY")) {
    const fs::path beside = kRunfiles / fs::path(suite).parent_path() / name;
    if (fs::is_regular_file(beside)) return beside;
  }
  for (const auto& entry : fs::recursive_directory_iterator(kRunfiles)) {
    if (entry.path().filename() == name && entry.is_regular_file()) return entry.path();
  }
  throw std::runtime_error("there is no program '" + name + "'; add it to the suite's programs");
}

}  // namespace shmtrace::test
