/* Controls tracing from a program, for itself or for others. Link with `pkg-config --libs shmtrace-control`.
 *
 * Each call returns SHMTRACE_OK or an error, and shmtrace_control_message() then has the error, or any
 * warnings, in words. A null session means "default", and null options mean the defaults. Zero a structure of
 * options before filling it in: zero means the default. One handle serves one thread at a time, and does not
 * pass to a fork child. */
#ifndef SHMTRACE_CONTROL_H
#define SHMTRACE_CONTROL_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-use-using,readability-identifier-naming) */
typedef enum shmtrace_code {
  SHMTRACE_OK = 0,
  SHMTRACE_FAILED = 1,  /* Any other failure, such as a missing process or an unusable output directory. */
  SHMTRACE_INVALID = 2, /* A bad name, option or filter. */
  SHMTRACE_NO_SESSION = 3,
  SHMTRACE_SESSION_EXISTS = 4,
  SHMTRACE_NO_COLLECTOR = 5, /* shmtrace_session_wait() has nothing to wait for. */
  SHMTRACE_TIMED_OUT = 6     /* Also if the collector makes no progress. The call may be repeated. */
} shmtrace_code;

typedef enum shmtrace_on_full {
  SHMTRACE_ON_FULL_DEFAULT = 0, /* Discard if there is an output directory, else overwrite. */
  SHMTRACE_ON_FULL_DISCARD = 1,
  SHMTRACE_ON_FULL_OVERWRITE = 2,
  SHMTRACE_ON_FULL_WAIT = 3
} shmtrace_on_full;

typedef struct shmtrace_session_options {
  const char* output; /* The trace directory. If set, the session gets a collector. */
  uint64_t subbuf_size;
  uint32_t num_subbuf;
  shmtrace_on_full on_full;
  uint64_t rotate_size;
  uint64_t rotate_every_ns;
  uint64_t keep;
  uint64_t reserved[8];
} shmtrace_session_options;

typedef struct shmtrace_rule_options {
  int32_t pid; /* 0: every process. */
  const char* filter;
  uint64_t sample;
  const char* level; /* Only markers at least this severe, such as "warning". */
  uint64_t reserved[7];
} shmtrace_rule_options;

typedef struct shmtrace_session_info {
  int32_t started;
  int32_t collector_pid; /* 0 if there is none. */
  uint64_t processes;
  uint64_t written; /* Events in the trace, */
  uint64_t unread;  /* in memory only, */
  uint64_t lost;    /* and in neither. */
  uint64_t reserved[8];
} shmtrace_session_info;

typedef struct shmtrace_control shmtrace_control;
typedef void shmtrace_marker_visitor(void* context, int32_t pid, const char* name, int enabled);
/* NOLINTEND(modernize-use-using,readability-identifier-naming) */

#pragma GCC visibility push(default)

/* `user` is null, or for root another user's name. Null only if memory runs out; any other problem is
 * reported by the first call that uses the handle. */
shmtrace_control* shmtrace_control_open(const char* user);
/* Sessions and collectors go on. */
void shmtrace_control_close(shmtrace_control* control);
/* About the last call. Never null; good until the next call. */
const char* shmtrace_control_message(const shmtrace_control* control);

/* The session is stopped until it is started. */
shmtrace_code shmtrace_session_create(shmtrace_control* control, const char* session,
                                      const shmtrace_session_options* options);
shmtrace_code shmtrace_session_start(shmtrace_control* control, const char* session);
/* When one of these three returns, every earlier event is in the trace directory, if the session has a
 * collector. If that has died of a write error, they do their work and return SHMTRACE_FAILED. */
shmtrace_code shmtrace_session_stop(shmtrace_control* control, const char* session);
shmtrace_code shmtrace_session_flush(shmtrace_control* control, const char* session);
shmtrace_code shmtrace_session_destroy(shmtrace_control* control, const char* session);
/* A flush with a time-out, for which a missing collector is an error. */
shmtrace_code shmtrace_session_wait(shmtrace_control* control, const char* session, uint64_t timeout_ns);
shmtrace_code shmtrace_session_status(shmtrace_control* control, const char* session,
                                      shmtrace_session_info* info);

/* `pattern` is a marker's name or a glob. The change is in force when the call returns. A session other than
 * "default" must exist first. */
shmtrace_code shmtrace_marker_enable(shmtrace_control* control, const char* session, const char* pattern,
                                     const shmtrace_rule_options* options);
shmtrace_code shmtrace_marker_disable(shmtrace_control* control, const char* session, const char* pattern,
                                      int32_t pid);
/* Calls `visit` for each marker of process `pid`, or of every running process if that is 0. */
shmtrace_code shmtrace_marker_list(shmtrace_control* control, int32_t pid, shmtrace_marker_visitor* visit,
                                   void* context);

#pragma GCC visibility pop

#ifdef __cplusplus
}

#include <memory>
#include <string>

namespace shmtrace {

/* True if the call succeeded. */
struct [[nodiscard]] Result {
  shmtrace_code code;
  std::string message;
  explicit operator bool() const { return code == SHMTRACE_OK; }
};

/* The same calls for C++. */
class Control {
 public:
  explicit Control(const char* user = nullptr)
      : handle_(shmtrace_control_open(user), shmtrace_control_close) {}

  Result create(const std::string& session, const shmtrace_session_options& options = {}) {
    return result(shmtrace_session_create(get(), session.c_str(), &options));
  }
  Result create(const std::string& session, const std::string& output) {
    shmtrace_session_options options{};
    options.output = output.c_str();
    return create(session, options);
  }
  Result start(const std::string& session) { return result(shmtrace_session_start(get(), session.c_str())); }
  Result stop(const std::string& session) { return result(shmtrace_session_stop(get(), session.c_str())); }
  Result flush(const std::string& session) { return result(shmtrace_session_flush(get(), session.c_str())); }
  Result destroy(const std::string& session) {
    return result(shmtrace_session_destroy(get(), session.c_str()));
  }
  Result wait(const std::string& session, uint64_t timeout_ns) {
    return result(shmtrace_session_wait(get(), session.c_str(), timeout_ns));
  }
  Result status(const std::string& session, shmtrace_session_info& info) {
    return result(shmtrace_session_status(get(), session.c_str(), &info));
  }

  Result enable(const std::string& session, const std::string& pattern,
                const shmtrace_rule_options& options) {
    return result(shmtrace_marker_enable(get(), session.c_str(), pattern.c_str(), &options));
  }
  Result enable(const std::string& session, const std::string& pattern, int32_t pid = 0) {
    shmtrace_rule_options options{};
    options.pid = pid;
    return enable(session, pattern, options);
  }
  Result disable(const std::string& session, const std::string& pattern, int32_t pid = 0) {
    return result(shmtrace_marker_disable(get(), session.c_str(), pattern.c_str(), pid));
  }

  shmtrace_control* get() const { return handle_.get(); }

 private:
  Result result(shmtrace_code code) const { return {code, shmtrace_control_message(get())}; }

  std::unique_ptr<shmtrace_control, void (*)(shmtrace_control*)> handle_;
};

}  // namespace shmtrace
#endif

#endif
