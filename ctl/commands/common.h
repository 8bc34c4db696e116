// What several subcommands share.
#pragma once

#include <memory>
#include <string>

#include "base/json_line.h"
#include "base/log.h"
#include "base/units.h"
#include "ctl/commands/commands.h"
#include "ctl/control/sessions.h"

namespace shmtrace::ctl {

using base::count_of;
using base::log_info;
using base::log_warning;

/// Every subcommand's arguments start with these.
struct CommonArguments {
  static constexpr const char* kUserHelp = "As root: act on this user's processes.";

  std::string user;
  std::string session{shm::kDefaultSession};
  uint64_t pid = 0;
  bool json = false;

  void define_session(Command& command);
  void define_pid(Command& command, const std::string& help);
  void define_json(Command& command);
  /// It also undoes what any killed `record --attach` has left.
  Sessions open() const;
};

/// Where SIGPIPE is ignored, a std::system_error for EPIPE ends a command as that signal would have.
int run_quietly_on_closed_pipe(const std::function<int()>& action);

/// Adds a subcommand, with --user, whose action is `run(arguments)`. `define(command, arguments)` adds the
/// rest.
template <class Arguments, class Define, class Run>
void add_command(Command& tool, const std::string& name, const std::string& description, Define define,
                 Run run) {
  auto arguments = std::make_shared<Arguments>();
  Command& command = tool.subcommand(name, description);
  define(command, *arguments);
  command.option("--user", "NAME", arguments->user, Arguments::kUserHelp);
  command.action([arguments, run] { return run_quietly_on_closed_pipe([&] { return run(*arguments); }); });
}

struct RingArguments {
  uint64_t subbuf_size = 0;
  uint64_t num_subbuf = 0;
  std::string on_full;
  std::string context;

  void define(Command& command, const std::string& default_on_full);
  RingRequest request() const;
};

void define_selector(Command& command, RuleRequest& request);

std::string suggest_names(const std::string& pattern, const std::vector<std::string>& names);
/// The same for the markers of running processes, with the causes that no name explains. `instead_of_comma`
/// says how the command takes several patterns, like "repeat -e".
Suggest suggest_markers(const std::string& instead_of_comma);
void add_texts(base::JsonLine& line, const char* key, const std::vector<std::string>& texts);
/// Throws if standard output cannot be written.
void write_output(const std::string& text);

}  // namespace shmtrace::ctl
