// <shmtrace/control.h>: turns C's arguments into requests, and exceptions into codes.

#include <fmt/core.h>

#include "ctl/control/include/shmtrace/control.h"
#include "ctl/control/sessions.h"
#include "ctl/control/status.h"
#include "shm/view/census.h"

namespace ctl = shmtrace::ctl;
namespace shm = shmtrace::shm;

struct shmtrace_control {
  std::string user;
  std::string message;
  std::optional<ctl::Sessions> sessions;
};

namespace {

struct NoCollector : std::runtime_error {
  using std::runtime_error::runtime_error;
};

std::string text_or(const char* text, std::string_view otherwise) {
  return std::string(text != nullptr ? text : otherwise);
}
std::string name_of(const char* session) { return text_or(session, shm::kDefaultSession); }

shmtrace_code code_of(const std::exception& error) {
  if (dynamic_cast<const std::invalid_argument*>(&error) != nullptr) return SHMTRACE_INVALID;
  if (dynamic_cast<const shm::NoSuchSession*>(&error) != nullptr) return SHMTRACE_NO_SESSION;
  if (dynamic_cast<const shm::SessionExists*>(&error) != nullptr) return SHMTRACE_SESSION_EXISTS;
  if (dynamic_cast<const NoCollector*>(&error) != nullptr) return SHMTRACE_NO_COLLECTOR;
  if (dynamic_cast<const ctl::TimedOut*>(&error) != nullptr) return SHMTRACE_TIMED_OUT;
  return SHMTRACE_FAILED;
}

template <class Work>
shmtrace_code call(shmtrace_control* control, Work work) noexcept {
  if (control == nullptr) return SHMTRACE_INVALID;
  control->message.clear();
  try {
    if (!control->sessions || control->sessions->directory().deleted()) {
      control->sessions.emplace(control->user, [control](const std::string& warning) {
        control->message += (control->message.empty() ? "" : "\n") + warning;
      });
    }
    work(*control->sessions);
    return SHMTRACE_OK;
  } catch (const std::exception& error) {
    try {
      control->message = error.what();
    } catch (const std::bad_alloc&) {
      control->message.clear();
    }
    return code_of(error);
  }
}

std::optional<shm::OnFull> mode_of(shmtrace_on_full on_full) {
  switch (on_full) {
    case SHMTRACE_ON_FULL_DEFAULT:
      return std::nullopt;
    case SHMTRACE_ON_FULL_DISCARD:
      return shm::OnFull::kDiscard;
    case SHMTRACE_ON_FULL_OVERWRITE:
      return shm::OnFull::kOverwrite;
    case SHMTRACE_ON_FULL_WAIT:
      return shm::OnFull::kWait;
  }
  throw std::invalid_argument("on_full is none of the SHMTRACE_ON_FULL values");
}

}  // namespace

shmtrace_control* shmtrace_control_open(const char* user) {
  try {
    return new shmtrace_control{text_or(user, ""), {}, {}};
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

void shmtrace_control_close(shmtrace_control* control) { delete control; }

const char* shmtrace_control_message(const shmtrace_control* control) {
  return control != nullptr ? control->message.c_str() : "the handle is null";
}

shmtrace_code shmtrace_session_create(shmtrace_control* control, const char* session,
                                      const shmtrace_session_options* options) {
  return call(control, [&](ctl::Sessions& sessions) {
    const shmtrace_session_options given = options != nullptr ? *options : shmtrace_session_options{};
    sessions.create(name_of(session), {given.subbuf_size, given.num_subbuf, mode_of(given.on_full)},
                    {text_or(given.output, ""), given.rotate_size, given.rotate_every_ns, given.keep});
  });
}

shmtrace_code shmtrace_session_start(shmtrace_control* control, const char* session) {
  return call(control, [&](ctl::Sessions& sessions) { sessions.start(name_of(session)); });
}

shmtrace_code shmtrace_session_stop(shmtrace_control* control, const char* session) {
  return call(control, [&](ctl::Sessions& sessions) { sessions.stop(name_of(session)); });
}

shmtrace_code shmtrace_session_flush(shmtrace_control* control, const char* session) {
  return call(control, [&](ctl::Sessions& sessions) { sessions.flush(name_of(session)); });
}

shmtrace_code shmtrace_session_destroy(shmtrace_control* control, const char* session) {
  return call(control, [&](ctl::Sessions& sessions) { sessions.destroy(name_of(session)); });
}

shmtrace_code shmtrace_session_wait(shmtrace_control* control, const char* session, uint64_t timeout_ns) {
  return call(control, [&](ctl::Sessions& sessions) {
    if (!sessions.flush(name_of(session), timeout_ns)) throw NoCollector(control->message);
  });
}

shmtrace_code shmtrace_session_status(shmtrace_control* control, const char* session,
                                      shmtrace_session_info* info) {
  return call(control, [&](ctl::Sessions& sessions) {
    if (info == nullptr) throw std::invalid_argument("info is null");
    const ctl::DirectoryStatus all =
        ctl::read_status(sessions.directory(), sessions.find(name_of(session)).id, [](const std::string&) {});
    if (all.sessions.empty())
      throw shm::NoSuchSession(fmt::format("session '{}' has just been destroyed", name_of(session)));
    const ctl::SessionStatus& status = all.sessions.front();
    *info = {status.session.state == shm::SessionState::kStarted ? 1 : 0,
             status.collector_pid,
             status.processes_seen,
             status.written,
             status.unread,
             shm::total_lost(status.lost),
             {}};
  });
}

shmtrace_code shmtrace_marker_enable(shmtrace_control* control, const char* session, const char* pattern,
                                     const shmtrace_rule_options* options) {
  return call(control, [&](ctl::Sessions& sessions) {
    const shmtrace_rule_options given = options != nullptr ? *options : shmtrace_rule_options{};
    sessions.enable(name_of(session), {{text_or(pattern, "")},
                                       given.pid,
                                       text_or(given.filter, ""),
                                       given.sample,
                                       text_or(given.level, "")});
  });
}

shmtrace_code shmtrace_marker_disable(shmtrace_control* control, const char* session, const char* pattern,
                                      int32_t pid) {
  return call(control, [&](ctl::Sessions& sessions) {
    sessions.disable(name_of(session), {{text_or(pattern, "")}, pid, {}, 0});
  });
}

shmtrace_code shmtrace_marker_list(shmtrace_control* control, int32_t pid, shmtrace_marker_visitor* visit,
                                   void* context) {
  return call(control, [&](ctl::Sessions& sessions) {
    if (visit == nullptr) throw std::invalid_argument("visit is null");
    const shm::Scope scope = ctl::scope_of(pid);
    for (const ctl::MarkerRow& row : sessions.list(pid))
      visit(context, row.pid, row.name.c_str(), row.sessions.empty() ? 0 : 1);
    sessions.require_reached(scope);
  });
}
