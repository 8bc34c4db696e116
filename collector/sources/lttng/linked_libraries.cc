// Reads the loader's list of a program's libraries, and a process's mappings.
#include "collector/sources/lttng/linked_libraries.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "shm/system.h"
#include "shm/text.h"
#include "trace/symbols/elf_file.h"
#include "trace/symbols/paths.h"

namespace shmtrace::collector {
namespace {

std::string read_to_end(const shm::Fd& file) {
  std::string text;
  std::array<char, 4096> buffer{};
  for (ssize_t size = 0; file && (size = read(file.get(), buffer.data(), buffer.size())) > 0;)
    text.append(buffer.data(), size);
  return text;
}

// It runs our own loader, as ldd does: the one that the program names could be any code.
std::string list_by_loader(std::string program, std::vector<std::string> environment) {
  const auto own = trace::ElfFile::open("/proc/self/exe");
  std::string loader = own != nullptr ? own->contents_of(".interp") : "";
  int ends[2];
  if (loader.empty() || pipe2(ends, O_CLOEXEC) != 0) return {};
  const shm::Fd reading(ends[0]);
  environment.emplace_back("LD_TRACE_LOADED_OBJECTS=1");
  std::vector<char*> variables;
  variables.reserve(environment.size() + 1);
  for (std::string& variable : environment) variables.push_back(variable.data());
  variables.push_back(nullptr);
  char* const arguments[] = {loader.data(), program.data(), nullptr};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_adddup2(&actions, ends[1], stream);
  pid_t pid = 0;
  const int error = posix_spawn(&pid, loader.c_str(), &actions, nullptr, arguments, variables.data());
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  std::string text = read_to_end(reading);
  if (error == 0) waitpid(pid, nullptr, 0);
  return text;
}

}  // namespace

bool is_lttng_library(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return name.starts_with("liblttng-ust.so.") || name.starts_with("liblttng-ust-tracepoint.so.");
}

// Each line is like "\tNAME => PATH (ADDRESS)", or "\tNAME => not found".
std::vector<std::string> lttng_libraries_of_program(const std::string& program,
                                                    std::vector<std::string> environment) {
  const auto elf = trace::ElfFile::open(program);
  if (elf == nullptr || !elf->has_interpreter()) return {};
  const std::string list = list_by_loader(trace::resolved_path(program), std::move(environment));
  std::vector<std::string> paths;
  for (std::string_view rest = list; !rest.empty();) {
    std::string_view line = shm::take_until(rest, '\n');
    shm::take_prefix(line, "\t");
    const std::string_view name = shm::take_until(line, ' ');
    if (!is_lttng_library(name)) continue;
    const bool is_found = shm::take_prefix(line, "=> ") && line != "not found";
    paths.emplace_back(is_found ? line.substr(0, line.rfind(" (")) : name);
  }
  return paths;
}

std::vector<std::string> lttng_libraries_of_process(int32_t pid) {
  const std::string maps =
      read_to_end(shm::open_at(AT_FDCWD, fmt::format("/proc/{}/maps", pid).c_str(), O_RDONLY));
  std::vector<std::string> paths;
  for (std::string_view rest = maps; !rest.empty();) {
    const std::string_view line = shm::take_until(rest, '\n');
    if (line.find('/') != std::string_view::npos && is_lttng_library(line))
      paths.emplace_back(line.substr(line.find('/')));
  }
  return paths;
}

}  // namespace shmtrace::collector
