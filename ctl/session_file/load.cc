// Creates the sessions of session files: all of them, or none.

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <stdexcept>

#include "base/log.h"
#include "ctl/control/rule_text.h"
#include "ctl/session_file/session_file.h"
#include "shm/filter/parser.h"
#include "trace/ctf/checkpoint.h"
#include "trace/ctf/chunk_holds.h"
#include "trace/ctf/file.h"
#include "trace/ctf/layout.h"
#include "trace/ctf/trace_directory.h"
#include "trace/symbols/paths.h"

namespace shmtrace::ctl {
namespace {

template <class Work>
void at_place(const std::string& place, Work work) try {
  work();
} catch (const std::exception& error) {
  throw std::runtime_error(fmt::format("{}: {}", place, error.what()));
}

// The date is that on which the trace's directory last changed: when it, or its last chunk, was begun.
std::string dated_name(const std::string& directory) {
  struct stat status {};
  stat(directory.c_str(), &status);
  tm parts{};
  char date[40];
  strftime(date, sizeof date, "%Y%m%d-%H%M%S", localtime_r(&status.st_mtime, &parts));
  std::string name = fmt::format("{}-{}", directory, date);
  for (int number = 2; lstat(name.c_str(), &status) == 0; ++number)
    name = fmt::format("{}-{}-{}", directory, date, number);
  return name;
}

// The chunks for which no command has succeeded. A collector that was cut off leaves its last one unheld.
std::vector<uint64_t> unsent_chunks(const std::string& directory) {
  const auto checkpoint = trace::read_checkpoint(directory);
  if (!checkpoint || checkpoint->chunk == 0) return {};
  std::vector<uint64_t> chunks = trace::held_chunks(directory);
  const bool has_data =
      std::ranges::any_of(checkpoint->lanes, [](const auto& lanes) { return !lanes.empty(); });
  if (has_data && std::ranges::count(chunks, checkpoint->chunk) == 0) chunks.push_back(checkpoint->chunk);
  return chunks;
}

class SessionLoader {
 public:
  SessionLoader(Sessions& sessions, const std::vector<SavedSession>& saved)
      : sessions_(sessions), saved_(saved) {}

  void load() {
    create_stopped();
    try {
      for (const SavedSession& session : saved_) {
        if (!session.output.directory.empty()) at_place(session.place, [&] { start_collector(session); });
      }
      start();
    } catch (const std::exception&) {
      undo();
      throw;
    }
    for (const Opened& opened : opened_) {
      if (!opened.aside.empty()) base::log_info(fmt::format("moved the earlier trace to {}", opened.aside));
    }
    for (const std::string& warning : warnings_) base::log_warning(warning);
    for (const uint64_t id : ids_) sessions_.warn_of_refusals(id);
    sessions_.repair();
    sessions_.require_reached();
  }

 private:
  /// An output that has been touched.
  struct Opened {
    const SavedSession* session;
    std::string directory;  ///< With links resolved, if it held a trace.
    bool existed;
    std::string aside{};  ///< Where its earlier trace went, if it had one.
    bool has_collector = false;
  };

  void create_stopped() {
    shm::Transaction transaction(sessions_.directory());
    for (const SavedSession& session : saved_) {
      at_place(session.place, [&] {
        ids_.push_back(transaction.create(session.name, session.ring, shm::SessionState::kStopped).id);
      });
      for (const SavedRule& rule : session.rules) at_place(rule.place, [&] { add_rule(transaction, rule); });
    }
    transaction.commit();
  }

  void add_rule(shm::Transaction& transaction, const SavedRule& rule) {
    const RuleRequest& request = rule.request;
    const shm::Scope scope = scope_of(request.pid);
    std::vector<std::string> warnings = shm::differences_from_lttng(request.filter);
    warnings.push_back(
        warn_of_replaced_rule(sessions_.directory(), transaction.tables(), ids_.back(), scope, request));
    if (!request.filter.empty()) {
      PatternCheck check(request.patterns, request.selector()->filter, request.least_level());
      for (const auto& file : sessions_.running(scope)) check.observe(*file);
      warnings.push_back(check.filter_problem());
      warnings.push_back(check.difference_from_lttng());
    }
    for (const std::string& warning : warnings) {
      if (!warning.empty()) warnings_.push_back(fmt::format("{}: {}", rule.place, warning));
    }
    request.add_to(transaction, ids_.back(), scope, rule.enable);
  }

  void start_collector(const SavedSession& session) {
    if (const std::string& place = session.output.working_directory;
        !session.output.on_chunk.empty() && access(place.c_str(), X_OK) != 0)
      trace::throw_file_error("run the command in", place, errno);
    std::string directory = session.output.directory;
    Opened& opened = opened_.emplace_back(Opened{&session, directory, access(directory.c_str(), F_OK) == 0});
    if (trace::holds_trace(directory)) {
      const trace::File lock = trace::lock_trace(directory);
      trace::require_no_commands(directory);
      // If the output is a link, the trace is moved beside its target, and the link stays good.
      opened.directory = directory = trace::resolved_path(directory);
      const std::string aside = dated_name(directory);
      if (std::rename(directory.c_str(), aside.c_str()) != 0)
        trace::throw_file_error("move aside the earlier trace in", directory, errno);
      opened.aside = aside;
      if (const auto unsent = unsent_chunks(aside); !unsent.empty() && !session.output.on_chunk.empty()) {
        warnings_.push_back(
            fmt::format("the command of on-chunk never succeeded for {} of the earlier trace's chunks, the "
                        "first being {}; run it for them by hand",
                        unsent.size(), trace::join_path(aside, trace::chunk_name(unsent.front()))));
      }
      // The new trace is no more open to others than the old one.
      struct stat status {};
      if (stat(aside.c_str(), &status) != 0 || mkdir(directory.c_str(), status.st_mode & 07777) != 0)
        trace::throw_file_error("make", directory, errno);
    }
    launch_collector(sessions_.directory(), session.name, session.output);
    opened.has_collector = true;
  }

  void start() {
    shm::Transaction transaction(sessions_.directory());
    for (const SavedSession& session : saved_) {
      if (session.started) transaction.require(session.name).state = shm::SessionState::kStarted;
    }
    transaction.commit();
  }

  void undo() {
    for (const Opened& opened : opened_) {
      try {
        if (opened.has_collector) {
          sessions_.destroy(opened.session->name);
          trace::remove_trace(opened.directory);
        }
        if (!opened.existed) rmdir(opened.directory.c_str());
        if (!opened.aside.empty() && std::rename(opened.aside.c_str(), opened.directory.c_str()) != 0)
          trace::throw_file_error("move back", opened.aside, errno);
      } catch (const std::exception& error) {
        base::log_warning(error.what());
      }
    }
    shm::Transaction transaction(sessions_.directory());
    for (const uint64_t id : ids_) transaction.remove(id);
    transaction.commit();
  }

  Sessions& sessions_;
  const std::vector<SavedSession>& saved_;
  std::vector<uint64_t> ids_;
  std::vector<Opened> opened_;
  std::vector<std::string> warnings_;
};

}  // namespace

void load_sessions(Sessions& sessions, const std::vector<SavedSession>& saved) {
  SessionLoader(sessions, saved).load();
}

}  // namespace shmtrace::ctl
