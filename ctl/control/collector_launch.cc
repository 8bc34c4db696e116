// Finds and spawns shmtrace-collector, and waits until it is ready.
#include "ctl/control/collector_launch.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/wait.h>

#include "ctl/control/programs.h"
#include "shm/view/output_path.h"

namespace shmtrace::ctl {
namespace {

constexpr char kProgram[] = "shmtrace-collector";

bool is_setuid() { return getauxval(AT_SECURE) != 0; }

// Prefers the collector that was installed with this library or command to one on the PATH.
std::string find_collector() {
  std::vector<std::string> folders;
  if (Dl_info library{}; dladdr(kProgram, &library) != 0 &&
                         std::string_view(library.dli_fname).find(".so") != std::string_view::npos) {
    folders.push_back(fmt::format("{}../bin/", folder_of(library.dli_fname)));
  }
  folders.push_back(folder_of("/proc/self/exe"));
  for (const std::string& folder : folders) {
    if (folder.starts_with('/') && access((folder + kProgram).c_str(), X_OK) == 0) return folder + kProgram;
  }
  if (is_setuid())
    throw std::runtime_error(
        "a setuid program does not search the PATH; install shmtrace-collector beside it");
  return kProgram;
}

pid_t spawn(std::vector<std::string> arguments, const std::string& shared_directory,
            const std::string& working_directory, int error_fd) {
  std::vector<std::string> environment{fmt::format("SHMTRACE_DIR={}", shared_directory)};
  for (char** entry = environ; !is_setuid() && entry != nullptr && *entry != nullptr; ++entry) {
    if (!std::string_view(*entry).starts_with("SHMTRACE_DIR=")) environment.emplace_back(*entry);
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, error_fd, STDERR_FILENO);
  if (!working_directory.empty()) posix_spawn_file_actions_addchdir_np(&actions, working_directory.c_str());
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, arguments[0].c_str(), &actions, nullptr, pointers_to(arguments).data(),
                                 pointers_to(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0)
    throw std::runtime_error(fmt::format("cannot run {}: {}; put shmtrace's bin folder on the PATH",
                                         arguments[0], strerror(error)));
  return pid;
}

std::string read_all(int fd) {
  std::string text;
  char buffer[512];
  for (long size = 0; (size = shm::sys(SYS_read, fd, buffer, sizeof buffer)) > 0 || size == -EINTR;)
    text.append(buffer, std::max(size, 0L));
  while (text.ends_with('\n')) text.pop_back();
  return text;
}

}  // namespace

shm::RingSettings Output::ring_settings(const RingRequest& ring) const {
  shm::refuse_url(directory);
  if (directory.empty() && (rotate_size != 0 || rotate_every_ns != 0 || keep != 0 || !on_chunk.empty()))
    throw std::invalid_argument("rotation needs an output directory");
  return ring.settings(directory.empty() ? shm::OnFull::kOverwrite : shm::OnFull::kDiscard);
}

void launch_collector(const shm::SharedDirectory& directory, const std::string& session,
                      const Output& output) {
  std::vector<std::string> arguments{find_collector(), "--daemon",
                                     fmt::format("--output={}", output.directory),
                                     fmt::format("--session={}", session)};
  if (directory.owner() != geteuid()) arguments.push_back(fmt::format("--user={}", directory.owner()));
  if (output.rotate_size != 0) arguments.push_back(fmt::format("--rotate-size={}", output.rotate_size));
  if (output.rotate_every_ns != 0)
    arguments.push_back(fmt::format("--rotate-every={}ns", output.rotate_every_ns));
  if (output.replace) arguments.emplace_back("--force");
  if (output.keep != 0) arguments.push_back(fmt::format("--keep={}", output.keep));
  if (!output.on_chunk.empty()) arguments.insert(arguments.end(), {"--on-chunk", output.on_chunk});

  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0)
    throw std::runtime_error(fmt::format("cannot start a collector: {}", strerror(errno)));
  const shm::Fd reading(ends[0]);
  const pid_t pid = spawn(arguments, directory.path(),
                          output.on_chunk.empty() ? "" : output.working_directory, shm::Fd(ends[1]).get());
  const std::string said = read_all(reading.get());
  // Ignore the exit status, which may be unavailable: the host program may ignore SIGCHLD, or reap every
  // child itself.
  while (waitpid(pid, nullptr, 0) < 0 && errno == EINTR) {
  }
  const shm::Tables tables = directory.tables();
  const shm::Session* created = tables.find(session);
  if (created != nullptr && directory.has_collector(created->id)) return;
  std::string_view message = said;
  shm::take_prefix(message, fmt::format("{}: ", kProgram));
  // Drop the advice about --force: the library has no such option, and `create` checks for a trace earlier.
  message = message.substr(0, message.rfind(", or replace it with --force"));
  throw std::runtime_error(message.empty() ? "the collector ended as it started" : std::string(message));
}

}  // namespace shmtrace::ctl
