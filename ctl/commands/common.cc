// The options and helpers that several subcommands share.
#include "ctl/commands/common.h"

#include <stdio_ext.h>

#include <csignal>
#include <cstdio>
#include <system_error>

#include "base/json_line.h"
#include "base/suggest.h"
#include "collector/sources/preloads.h"
#include "collector/sources/sources.h"
#include "ctl/attach/detach.h"
#include "shm/view/advice.h"

namespace shmtrace::ctl {

void CommonArguments::define_session(Command& command) {
  command.option("-s,--session", "SESSION", session, "The session, if not 'default'.");
}

void CommonArguments::define_pid(Command& command, const std::string& help) {
  command.number_option("-p,--pid", "PID", pid, help, {1, INT32_MAX});
}

void CommonArguments::define_json(Command& command) { command.flag("--json", json, "Write JSON Lines."); }

Sessions CommonArguments::open() const {
  {
    shm::SharedDirectory directory(shm::resolve_owner(user));
    detach_abandoned(directory);
  }
  return {user, log_warning, suggest_markers("give each as an argument of its own")};
}

void RingArguments::define(Command& command, const std::string& default_on_full) {
  command.size_option("--subbuf-size", "SIZE", subbuf_size,
                      "A busy thread's sub-buffer, rounded up to a power of two. Default: 256K.", {1});
  command.number_option("--num-subbuf", "N", num_subbuf,
                        "Full sub-buffers that each process may have. Default: 128, within 32M.", {1});
  command.choice("--on-full", {"discard", "overwrite", "wait"}, on_full,
                 "What a full ring does. Default: " + default_on_full + ".");
  command.choice("--context", {"cpu"}, context, "Also record each event's CPU, as cpu_id.");
}

RingRequest RingArguments::request() const {
  RingRequest request{subbuf_size, num_subbuf, std::nullopt, !context.empty()};
  for (const shm::OnFull mode : {shm::OnFull::kDiscard, shm::OnFull::kOverwrite, shm::OnFull::kWait}) {
    if (on_full == shm::name_of(mode)) request.on_full = mode;
  }
  return request;
}

void define_selector(Command& command, RuleRequest& request) {
  command.option("--filter", "EXPR", request.filter,
                 "Keep only the events whose fields pass, as in 'bytes > 100 && peer == \"db*\"'.");
  command.number_option("--sample", "N", request.sample, "Keep one event in N.", {1, UINT32_MAX});
}

std::string suggest_names(const std::string& pattern, const std::vector<std::string>& names) {
  return base::did_you_mean(base::nearest_names(pattern, names));
}

Suggest suggest_markers(const std::string& instead_of_comma) {
  return [instead_of_comma](const std::string& pattern, const std::vector<std::string>& names) {
    if (pattern.find(',') != std::string::npos)
      return "; a comma does not separate patterns: " + instead_of_comma;
    const collector::MarkerGroup* group = collector::missing_group(pattern, names);
    return group != nullptr ? "; " + collector::how_to_start(*group) : suggest_names(pattern, names);
  };
}

int run_quietly_on_closed_pipe(const std::function<int()>& action) {
  try {
    return action();
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::broken_pipe) throw;
    __fpurge(stdout);
    clearerr(stdout);
    return 128 + SIGPIPE;
  }
}

void add_texts(base::JsonLine& line, const char* key, const std::vector<std::string>& texts) {
  std::string& out = line.key(key);
  base::append_json_array(out, texts, [&](const std::string& text) { base::append_json_string(out, text); });
}

void write_output(const std::string& text) {
  if (fwrite(text.data(), 1, text.size(), stdout) != text.size() || fflush(stdout) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write the output");
  }
}

}  // namespace shmtrace::ctl
