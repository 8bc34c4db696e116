// Resolves the folder of a file, and builds the arrays that exec takes.
#include "ctl/control/programs.h"

#include <cstdlib>
#include <memory>

namespace shmtrace::ctl {

std::string folder_of(const char* path) {
  const std::unique_ptr<char, decltype(&free)> real(realpath(path, nullptr), free);
  const std::string text = real != nullptr ? real.get() : "";
  return text.substr(0, text.rfind('/') + 1);
}

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace shmtrace::ctl
