// Reads session files, and checks all that can be checked without a shared-memory directory.

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <functional>
#include <map>
#include <stdexcept>

#include "base/suggest.h"
#include "base/units.h"
#include "base/words.h"
#include "collector/stream_options.h"
#include "ctl/control/programs.h"
#include "ctl/session_file/session_file.h"
#include "ctl/session_file/toml.h"
#include "shm/view/output_path.h"
#include "shm/view/shell_word.h"
#include "trace/ctf/file.h"
#include "trace/ctf/layout.h"

namespace shmtrace::ctl {
namespace {

using Kind = TomlValue::Kind;
using Setters = std::map<std::string, std::function<void(const TomlValue&)>>;

// Over twice what the most rules, patterns and filters of a directory take.
constexpr size_t kMaxSessionFileBytes = size_t{32} << 20;

/// A mistake whose message already has its place.
struct PlacedError : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

const std::string& string_in(const TomlValue& value) {
  if (value.kind != Kind::kString) throw std::invalid_argument("give a string, in quotes");
  if (value.text.find('\0') != std::string::npos) throw std::invalid_argument("it has a NUL character");
  return value.text;
}

const std::string& number_or_string_in(const TomlValue& value) {
  if (value.kind != Kind::kInteger && value.kind != Kind::kString)
    throw std::invalid_argument("give a whole number, or a string such as \"1.5G\" or \"10s\"");
  return value.text;
}

std::vector<std::string> strings_in(const TomlValue& value) {
  if (value.kind != Kind::kArray) return {string_in(value)};
  if (value.items.empty()) throw std::invalid_argument("the list is empty");
  std::vector<std::string> strings(value.items.size());
  std::ranges::transform(value.items, strings.begin(), string_in);
  return strings;
}

const std::vector<TomlValue>& tables_in(const TomlValue& value, const char* header) {
  if (value.kind != Kind::kArray ||
      std::ranges::count(value.items, Kind::kTable, &TomlValue::kind) != std::ssize(value.items))
    throw std::invalid_argument(fmt::format("start each with the line [[{}]]", header));
  return value.items;
}

auto quantity(uint64_t& target, uint64_t (*parse)(std::string_view), base::Range range) {
  return [&target, parse, range](const TomlValue& value) {
    target = parse(number_or_string_in(value));
    if (target < range.min || target > range.max)
      throw std::invalid_argument(
          fmt::format("'{}' is too {}", value.text, target < range.min ? "small" : "large"));
  };
}

class SessionReader {
 public:
  SessionReader(const std::string& path, const std::string& shared) : path_(path), shared_(shared) {
    // The owner and the mode are those of the file that is read, whatever happens to its name meanwhile.
    const shm::Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file || !shm::stat_of(file.get(), status_)) trace::throw_file_error("read", path, errno);
    char buffer[4096];
    for (ssize_t size = 0; (size = read(file.get(), buffer, sizeof buffer)) != 0;
         text_.append(buffer, size)) {
      if (size < 0) trace::throw_file_error("read", path, errno);
      if (text_.size() > kMaxSessionFileBytes)
        throw std::invalid_argument(fmt::format("{} is too large for a session file", path));
    }
    folder_ = folder_of(S_ISREG(status_.st_mode) ? path.c_str() : "");
    if (folder_.empty()) folder_ = collector::StreamOptions{.output = "."}.absolute_output();
  }

  void add_to(std::vector<SavedSession>& sessions) const {
    const size_t before = sessions.size();
    const auto add = [&](const TomlValue& list) {
      for (const TomlValue& table : tables_in(list, "session")) sessions.push_back(session_in(table));
    };
    apply(parse_toml(text_, path_), {{"session", add}});
    if (sessions.size() == before)
      throw std::invalid_argument(fmt::format("{}:1: there is no [[session]] in the file", path_));
  }

 private:
  std::string place_of(const TomlValue& value) const { return fmt::format("{}:{}", path_, value.line); }

  void at(const TomlValue& value, const std::function<void()>& check) const {
    try {
      check();
    } catch (const PlacedError&) {
      throw;
    } catch (const std::invalid_argument& error) {
      throw PlacedError(
          fmt::format("{}: {}{}{}", place_of(value), value.key, value.key.empty() ? "" : ": ", error.what()));
    }
  }

  void apply(const TomlValue& table, const Setters& setters) const {
    for (const TomlValue& value : table.items) {
      at(value, [&] {
        if (const auto setter = setters.find(value.key); setter != setters.end())
          return setter->second(value);
        std::vector<std::string> known;
        for (const auto& [key, setter] : setters) known.push_back(key);
        const std::string guess = base::did_you_mean(base::nearest_names(value.key, known));
        throw std::invalid_argument("there is no such key here" +
                                    (guess.empty() ? ", only " + base::list_of(known, "and") : guess));
      });
    }
  }

  SavedSession session_in(const TomlValue& table) const {
    SavedSession session;
    session.place = place_of(table);
    RingRequest ring;
    collector::StreamOptions stream;
    std::string command_directory;
    const auto check_ring = [&](auto set) {
      return [&ring, set](const TomlValue& value) {
        set(value);
        ring.settings({});
      };
    };
    apply(
        table,
        {{"name", [&](const TomlValue& value) { shm::check_session_name(session.name = string_in(value)); }},
         {"started",
          [&](const TomlValue& value) {
            if (value.kind != Kind::kBoolean)
              throw std::invalid_argument("give true or false, without quotes");
            session.started = value.text == "true";
          }},
         {"output", [&](const TomlValue& value) { stream.output = output_in(value); }},
         {"rotate-size", quantity(stream.rotate_size, base::parse_size, collector::kRotateSizeRange)},
         {"rotate-every",
          quantity(stream.rotate_every_ns, base::parse_duration, collector::kRotateEveryRange)},
         {"keep", quantity(stream.keep, base::parse_count, collector::kKeepRange)},
         {"on-chunk", [&](const TomlValue& value) { stream.on_chunk = command_in(value); }},
         {"on-chunk-directory", [&](const TomlValue& value) { command_directory = path_in(value); }},
         {"subbuf-size", check_ring(quantity(ring.subbuf_size, base::parse_size, {1}))},
         {"num-subbuf", check_ring(quantity(ring.num_subbuf, base::parse_count, {1}))},
         {"on-full", [&](const TomlValue& value) { ring.on_full = on_full_in(value); }},
         {"context", [&](const TomlValue& value) { ring.with_cpu = wants_cpu(value); }},
         {"rule", [&](const TomlValue& list) {
            for (const TomlValue& rule : tables_in(list, "session.rule"))
              session.rules.push_back(rule_in(rule));
          }}});
    at(table, [&] {
      if (session.name.empty()) throw std::invalid_argument("this session has no name");
      if (command_directory.empty()) {
        if (!stream.on_chunk.empty()) require_own_folder();
        command_directory = folder_;
      }
      const trace::Rotation rotation = stream.rotation();
      session.output = {stream.output, rotation.size,   rotation.every_ns, rotation.keep,
                        false,         stream.on_chunk, command_directory};
      session.ring = session.output.ring_settings(ring);
    });
    return session;
  }

  SavedRule rule_in(const TomlValue& table) const {
    SavedRule rule;
    rule.place = place_of(table);
    RuleRequest& request = rule.request;
    uint64_t pid = 0;
    const auto set_patterns = [&](const TomlValue& value) {
      if (!request.patterns.empty())
        throw std::invalid_argument("a rule has 'enable' or 'disable', not both");
      rule.enable = value.key == "enable";
      request.patterns = strings_in(value);
      std::ranges::for_each(request.patterns, shm::check_pattern);
    };
    apply(table, {{"enable", set_patterns},
                  {"disable", set_patterns},
                  {"filter",
                   [&](const TomlValue& value) {
                     request.filter = string_in(value);
                     request.selector();
                   }},
                  {"level",
                   [&](const TomlValue& value) {
                     request.level = number_or_string_in(value);
                     request.least_level();
                   }},
                  {"sample", quantity(request.sample, base::parse_count, {1, UINT32_MAX})},
                  {"pid", quantity(pid, base::parse_count, {1, INT32_MAX})}});
    request.pid = static_cast<int32_t>(pid);
    at(table, [&] {
      if (request.patterns.empty())
        throw std::invalid_argument("this rule has neither 'enable' nor 'disable'");
      if (!rule.enable && (request.is_selective() || !request.level.empty()))
        throw std::invalid_argument("'filter', 'sample' and 'level' go only with 'enable'");
      request.require_selectable();
    });
    return rule;
  }

  std::string path_in(const TomlValue& value) const {
    std::string path = string_in(value);
    if (path.starts_with("~/")) throw std::invalid_argument("'~' is not expanded here; give the whole path");
    while (path.size() > 1 && path.ends_with('/')) path.pop_back();
    return path.starts_with('/') ? path : trace::join_path(folder_, path);
  }

  std::string output_in(const TomlValue& value) const {
    if (string_in(value).empty())
      throw std::invalid_argument("it is empty; leave it out to keep the events in memory");
    shm::refuse_url(value.text);
    return path_in(value);
  }

  // Whoever can write there could supply the ./script of a command.
  void require_own_folder() const {
    struct stat folder {};
    if (stat(folder_.c_str(), &folder) == 0 && (folder.st_uid == geteuid() || folder.st_uid == 0) &&
        (folder.st_mode & (S_IWGRP | S_IWOTH)) == 0)
      return;
    throw std::invalid_argument(
        fmt::format("the command would run in {}, where other users can write; move the file, or give "
                    "'on-chunk-directory'",
                    folder_));
  }

  std::string command_in(const TomlValue& value) const {
    const auto refuse = [](const std::string& why) {
      throw std::invalid_argument(fmt::format("a command is not run from this file, since {}", why));
    };
    if (status_.st_uid != geteuid() && status_.st_uid != 0)
      refuse("another user owns it; load a copy of your own");
    if ((status_.st_mode & (S_IWGRP | S_IWOTH)) != 0)
      refuse(fmt::format("other users can write to it; run: chmod go-w {}", shm::shell_word(path_)));
    const std::string shared = folder_of(trace::join_path(shared_, shm::kControlName).c_str());
    if (!shared.empty() && folder_.starts_with(shared))
      refuse("traced programs can write to its directory; move it");
    return string_in(value);
  }

  static shm::OnFull on_full_in(const TomlValue& value) {
    for (const shm::OnFull mode : {shm::OnFull::kDiscard, shm::OnFull::kOverwrite, shm::OnFull::kWait}) {
      if (base::lower_case(string_in(value)) == shm::name_of(mode)) return mode;
    }
    throw std::invalid_argument(fmt::format("'{}' is not one of discard, overwrite, wait", value.text));
  }

  static bool wants_cpu(const TomlValue& value) {
    for (const std::string& context : strings_in(value)) {
      if (base::lower_case(context) != "cpu")
        throw std::invalid_argument(fmt::format("there is no '{}', only cpu", context));
    }
    return true;
  }

  std::string path_;
  std::string shared_;
  std::string folder_;  // Relative paths and commands start here.
  std::string text_;
  struct stat status_ {};
};

}  // namespace

std::vector<SavedSession> read_session_files(const std::vector<std::string>& paths,
                                             const std::string& shared) {
  std::vector<SavedSession> sessions;
  for (const std::string& path : paths) {
    if (struct stat status{}; stat(path.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) {
      SessionReader(path, shared).add_to(sessions);
      continue;
    }
    const size_t before = sessions.size();
    for (const std::string& name : trace::list_directory(path)) {
      if (name.ends_with(".toml") && !name.starts_with('.'))
        SessionReader(trace::join_path(path, name), shared).add_to(sessions);
    }
    if (sessions.size() == before)
      throw std::invalid_argument(fmt::format("the folder {} has no file named *.toml", path));
  }
  for (auto session = sessions.begin(); session != sessions.end(); ++session) {
    for (auto earlier = sessions.begin(); earlier != session; ++earlier) {
      const bool shares_output =
          !session->output.directory.empty() && session->output.directory == earlier->output.directory;
      if (session->name != earlier->name && !shares_output) continue;
      throw std::invalid_argument(
          fmt::format("{}: this session has the same {} as the one at {}", session->place,
                      session->name == earlier->name ? "name" : "output", earlier->place));
    }
  }
  return sessions;
}

}  // namespace shmtrace::ctl
