// Answers a verb or an option of the `lttng` command with its equivalent here.

#include <fmt/core.h>

#include <stdexcept>
#include <string_view>
#include <utility>

#include "ctl/commands/commands.h"

namespace shmtrace::ctl {
namespace {

constexpr std::pair<std::string_view, std::string_view> kLttngVerbs[] = {
    {"add-context",
     "every event has its pid and tid; for the CPU, give --context cpu to 'shmtrace create' or 'shmtrace "
     "record'"},
    {"add-trigger", "use 'shmtrace trigger -o DIR --on GLOB', with --run COMMAND for an action"},
    {"clear",
     "to start a trace afresh, use 'shmtrace save S -o FILE', 'shmtrace destroy S' and 'shmtrace load FILE', "
     "or go on in a new chunk with 'shmtrace rotate S'"},
    {"disable-channel", "a session has one channel; use 'shmtrace stop S'"},
    {"disable-event", "use 'shmtrace disable GLOB'"},
    {"disable-rotation",
     "rotation is fixed when a session is made; use 'shmtrace create' without --rotate-size and "
     "--rotate-every"},
    {"enable-channel",
     "a session has one channel; give --subbuf-size, --num-subbuf and --on-full to 'shmtrace create'"},
    {"enable-event", "use 'shmtrace enable GLOB', with --filter or --level"},
    {"enable-rotation", "give --rotate-size or --rotate-every to 'shmtrace create'"},
    {"list-triggers", "each trigger is a running 'shmtrace trigger' process"},
    {"regenerate", "each chunk and snapshot has its own metadata and state dump; use 'shmtrace rotate S'"},
    {"remove-trigger", "end that 'shmtrace trigger' process"},
    {"set-session",
     "there is no current session; give -s S to each command, as in 'shmtrace enable GLOB -s S'"},
    {"track", "use 'shmtrace enable GLOB --pid PID'"},
    {"untrack", "use 'shmtrace disable GLOB --pid PID'"},
    {"version", "use 'shmtrace --version'"},
    {"view", "use 'shmtrace print DIR'"},
};

struct LttngWord {
  std::string_view command;  // Empty for any.
  std::string_view word;
  std::string_view advice;
};
constexpr std::string_view kAllIsUserSpace = "leave it out, since only user space is traced";
constexpr LttngWord kLttngWords[] = {
    {"", "-u", kAllIsUserSpace},
    {"", "--userspace", kAllIsUserSpace},
    {"", "--loglevel", "use --level"},
    {"create", "--snapshot", "leave it out, since a session with no -o is a flight recorder"},
    {"destroy", "-a", "destroy each session that 'shmtrace status' shows"},
    {"disable", "-a", "use the pattern '*'"},
    {"enable", "-a", "use the pattern '*'"},
    {"enable", "--exclude", "run 'shmtrace disable GLOB' afterwards"},
    {"list", "-f", "leave it out, since the fields are always shown"},
    {"record", "--on-chunk", "that is an option of 'shmtrace create'"},
    {"snapshot", "record", "use 'shmtrace snapshot -o DIR'"},
};

}  // namespace

std::string_view advice_for_lttng_word(std::string_view command, std::string_view word) {
  for (const LttngWord& known : kLttngWords) {
    if (known.word == word && (known.command.empty() || known.command == command)) return known.advice;
  }
  return {};
}

void refuse_lttng_verb(std::span<char* const> arguments) {
  if (!arguments.empty() && std::string_view(arguments[0]) == "help") arguments = arguments.subspan(1);
  for (const auto& [verb, advice] : kLttngVerbs) {
    if (!arguments.empty() && verb == arguments[0])
      throw std::invalid_argument(fmt::format("unknown command '{}', which is LTTng's: {}", verb, advice));
  }
}

}  // namespace shmtrace::ctl
