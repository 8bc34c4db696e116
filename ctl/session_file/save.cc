// Writes running sessions as a session file.

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <stdexcept>
#include <utility>

#include "base/log.h"
#include "ctl/control/rule_text.h"
#include "ctl/control/status.h"
#include "ctl/session_file/session_file.h"
#include "ctl/session_file/toml.h"

namespace shmtrace::ctl {
namespace {

// With the largest unit that loses nothing.
std::string in_whole_units(uint64_t value, std::initializer_list<std::pair<uint64_t, const char*>> units) {
  for (const auto& [size, name] : units) {
    if (value % size == 0) return fmt::format("{}{}", value / size, name);
  }
  return {};
}
std::string exact_size(uint64_t bytes) {
  return in_whole_units(bytes, {{1 << 30, "G"}, {1 << 20, "M"}, {1 << 10, "K"}, {1, ""}});
}
std::string exact_duration(uint64_t ns) {
  using shm::kSecond;
  return in_whole_units(
      ns,
      {{3600 * kSecond, "h"}, {60 * kSecond, "min"}, {kSecond, "s"}, {shm::kMillisecond, "ms"}, {1, "ns"}});
}

// Traced programs can write to the shared directory, so a command is never kept there. It comes from the
// command line of the collector, which must be this user's own, and not in a container.
std::string command_of_collector(int32_t pid) {
  const std::string process = fmt::format("/proc/{}/", pid);
  struct stat owner {};
  struct stat its_root {};
  struct stat our_root {};
  if (stat(process.c_str(), &owner) != 0 || owner.st_uid != geteuid() ||
      stat((process + "root").c_str(), &its_root) != 0 || stat("/", &our_root) != 0 ||
      its_root.st_dev != our_root.st_dev || its_root.st_ino != our_root.st_ino)
    return {};
  constexpr size_t kLongestCommandLine = size_t{1} << 20;
  std::string line(kLongestCommandLine, '\0');
  line.resize(shm::read_file((process + "cmdline").c_str(), line.data(), line.size()));
  std::string_view rest = line;
  if (!shm::take_until(rest, '\0').ends_with("shmtrace-collector")) return {};
  while (!rest.empty()) {
    std::string_view argument = shm::take_until(rest, '\0');
    if (argument == "--on-chunk") return std::string(shm::take_until(rest, '\0'));
    if (shm::take_prefix(argument, "--on-chunk=")) return std::string(argument);
  }
  return {};
}

class SessionWriter {
 public:
  SessionWriter(const shm::SharedDirectory& directory, const SessionStatus& status)
      : directory_(directory), status_(status) {}

  std::string write() {
    const shm::Session& session = status_.session;
    text_ = "[[session]]\n";
    add_string("name", std::string(shm::text_of(session.name)));
    text_ += fmt::format("started = {}\n", session.state == shm::SessionState::kStarted);
    if (status_.collector != CollectorState::kNone) add_output(directory_.control().live_of(session.id));
    add_string("subbuf-size", exact_size(session.ring.subbuf_size()));
    add_number("num-subbuf", session.ring.num_subbuf);
    add_string("on-full", shm::name_of(session.ring.on_full));
    if (session.ring.with_cpu != 0) add_string("context", "cpu");
    for (const RuleStatus& rule : status_.rules) add_rule(rule);
    return text_;
  }

 private:
  [[noreturn]] void fail(const std::string& why) const {
    throw std::runtime_error(
        fmt::format("cannot save session '{}': {}", shm::text_of(status_.session.name), why));
  }

  void add_string(const char* key, const std::string& value) {
    const std::optional<std::string> quoted = toml_string(value);
    if (!quoted) fail(fmt::format("TOML holds only UTF-8, and its {} is not: {}", key, value));
    text_ += fmt::format("{} = {}\n", key, *quoted);
  }
  void add_number(const char* key, uint64_t value) { text_ += fmt::format("{} = {}\n", key, value); }

  void add_output(const shm::SessionLive& live) {
    const uint32_t traits = live.traits.load();
    if ((traits & shm::SessionLive::kTellsOptions) == 0)
      fail("its collector is of release 0.1, which does not tell how it rotates; start today's in its place");
    if (status_.output.size() == sizeof live.output - 1)
      fail("its output's path is too long; the most is 510 bytes");
    add_string("output", status_.output);
    if (live.rotate_size != 0) add_string("rotate-size", exact_size(live.rotate_size));
    if (live.rotate_every_ns != 0) add_string("rotate-every", exact_duration(live.rotate_every_ns));
    if (live.keep != 0) add_number("keep", live.keep);
    if ((traits & shm::SessionLive::kRunsCommand) == 0) return;
    const std::string command = command_of_collector(status_.collector_pid);
    if (command.empty())
      fail(
          "only its collector knows the command of --on-chunk, and that has ended or is not yours; save as "
          "the user who runs it");
    add_string("on-chunk", command);
    std::error_code is_gone;
    const auto place =
        std::filesystem::canonical(fmt::format("/proc/{}/cwd", status_.collector_pid), is_gone);
    if (!is_gone) add_string("on-chunk-directory", place);
  }

  void add_rule(const RuleStatus& rule) {
    if (!rule.filter) {
      fail(fmt::format(
          "its rule for '{}' is from release 0.1, which did not keep the filter's text; give the rule again "
          "with 'shmtrace enable'",
          rule.pattern));
    }
    text_ += "\n[[session.rule]]\n";
    add_string(rule.enable ? "enable" : "disable", rule.pattern);
    if (!rule.filter->empty()) add_string("filter", *rule.filter);
    if (rule.sample > 1) add_number("sample", rule.sample);
    if (rule.least_level != 0) add_string("level", shm::name_of_level(rule.least_level));
    if (rule.pid == 0) return;
    add_number("pid", rule.pid);
    base::log_warning(
        fmt::format("the rule for '{}' names process {}; once that has ended, remove 'pid' from the file",
                    rule.pattern, rule.pid));
  }

  const shm::SharedDirectory& directory_;
  const SessionStatus& status_;
  std::string text_;
};

}  // namespace

std::string save_sessions(Sessions& sessions, const std::string& only) {
  sessions.repair();
  const uint64_t id = only.empty() ? 0 : sessions.find(only).id;
  std::string text;
  for (const SessionStatus& status : read_status(sessions.directory(), id, base::log_warning).sessions) {
    if (status.session.ends_with_collector == 0) {
      text += (text.empty() ? "" : "\n") + SessionWriter(sessions.directory(), status).write();
    } else if (id != 0) {
      throw std::runtime_error(fmt::format(
          "session '{}' ends with the command that made it; save one from 'shmtrace create'", only));
    }
  }
  if (text.empty())
    throw std::runtime_error(fmt::format("there is no session to save in {}", sessions.directory().path()));
  return text;
}

}  // namespace shmtrace::ctl
