// `shmtrace save`, `load` and `unload`: sessions in files.

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "ctl/commands/common.h"
#include "ctl/session_file/session_file.h"
#include "shm/view/output_path.h"
#include "trace/ctf/file.h"
#include "trace/symbols/paths.h"

namespace shmtrace::ctl {
namespace {

struct SaveArguments : CommonArguments {
  std::string only;
  std::string output = "-";
};

struct LoadArguments : CommonArguments {
  std::vector<std::string> paths;
};

// A regular file is replaced in one step, so that a boot never finds half of it. No other user can write to
// the new one, or `load` would refuse its commands.
void write_session_file(const std::string& path, const std::string& text) {
  struct stat old {};
  const bool exists = stat(path.c_str(), &old) == 0;
  const bool is_special = exists && !S_ISREG(old.st_mode);
  const std::string target = exists && !is_special ? trace::resolved_path(path) : path;
  const std::string written = is_special ? path : fmt::format("{}.new-{}", target, getpid());
  const int flags = O_WRONLY | O_CLOEXEC | (is_special ? 0 : O_CREAT | O_EXCL);
  const shm::Fd file(open(written.c_str(), flags, exists ? old.st_mode & 0644 : 0644));
  if (!file) trace::throw_file_error("write", path, errno);
  errno = ENOSPC;  // For a short write.
  if (write(file.get(), text.data(), text.size()) == std::ssize(text) &&
      (is_special || (fsync(file.get()) == 0 && rename(written.c_str(), target.c_str()) == 0)))
    return;
  const int error = errno;
  if (!is_special) unlink(written.c_str());
  trace::throw_file_error("write", path, error);
}

int save(const SaveArguments& arguments) {
  shm::refuse_url(arguments.output);
  Sessions sessions = arguments.open();
  const std::string text = save_sessions(sessions, arguments.only);
  arguments.output == "-" ? write_output(text) : write_session_file(arguments.output, text);
  return 0;
}

int load(const LoadArguments& arguments) {
  Sessions sessions = arguments.open();
  load_sessions(sessions, read_session_files(arguments.paths, sessions.directory().path()));
  return 0;
}

int unload(const LoadArguments& arguments) {
  Sessions sessions = arguments.open();
  int status = 0;
  for (const SavedSession& session : read_session_files(arguments.paths, sessions.directory().path())) {
    try {
      if (sessions.directory().tables().find(session.name) != nullptr) sessions.destroy(session.name);
    } catch (const std::runtime_error& error) {
      base::log_error(error.what());
      status = 1;
    }
  }
  return status;
}

}  // namespace

void define_save_and_load(Command& tool) {
  const auto define_save = [](Command& command, SaveArguments& arguments) {
    command.positional("SESSION", arguments.only, "Only this session. Default: all.");
    command.option("-s,--session", "SESSION", arguments.only, "The same.");
    command.option("-o,--output", "PATH", arguments.output,
                   "The file to write or replace. Default: standard output.");
    command.example("shmtrace save web -o web.toml");
  };
  add_command<SaveArguments>(tool, "save", "Write sessions' settings and rules as a TOML file.", define_save,
                             save);
  const auto with_paths = [](const char* example) {
    return [example](Command& command, LoadArguments& arguments) {
      command.positional("PATH", arguments.paths, "Session files, or folders of *.toml files.").required();
      command.example(example);
    };
  };
  add_command<LoadArguments>(tool, "load", "Create the sessions of such files, and start them.",
                             with_paths("shmtrace load web.toml"), load);
  add_command<LoadArguments>(tool, "unload", "Destroy the sessions that such files name.",
                             with_paths("shmtrace unload web.toml"), unload);
}

}  // namespace shmtrace::ctl
