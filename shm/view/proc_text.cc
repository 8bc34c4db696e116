// Reads a file of /proc to its end, and lists the numbered entries of a folder there.
#include "shm/view/proc_text.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "shm/system.h"
#include "shm/text.h"
#include "shm/view/segment_file.h"

namespace shmtrace::shm {
namespace {

std::vector<int32_t> numbered_entries(const std::string& folder) {
  std::vector<int32_t> numbers;
  const Fd opened = open_at(AT_FDCWD, folder.c_str(), O_RDONLY | O_DIRECTORY);
  for (const std::string& name : list_directory(opened.get())) {
    if (const uint64_t number = leading_number(name)) numbers.push_back(static_cast<int32_t>(number));
  }
  std::ranges::sort(numbers);
  return numbers;
}

}  // namespace

std::string proc_text(int32_t pid, std::string_view name) {
  const Fd file = open_at(AT_FDCWD, fmt::format("/proc/{}/{}", pid, name).c_str(), O_RDONLY);
  std::string text;
  std::array<char, 4096> buffer{};
  for (ssize_t size = 0; file && (size = read(file.get(), buffer.data(), buffer.size())) > 0;)
    text.append(buffer.data(), size);
  return text;
}

std::vector<int32_t> all_process_ids() { return numbered_entries("/proc"); }

std::vector<int32_t> thread_ids_of(int32_t pid) {
  return numbered_entries(fmt::format("/proc/{}/task", pid));
}

}  // namespace shmtrace::shm
