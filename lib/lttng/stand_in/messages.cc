// LTTng-UST's tracef and tracelog, whose tracepoints and provider are in the library.

#include <lttng/tracepoint-types.h>

#include <cstdarg>

#include "lib/include/shmtrace/detail/abi.h"
#include "lib/lttng/stand_in/readers.h"

// In the order of their numbers.
// clang-format off
#define SHMTRACE_LEVELS(X)                                                                       \
  X(EMERG) X(ALERT) X(CRIT) X(ERR) X(WARNING) X(NOTICE) X(INFO) X(DEBUG_SYSTEM) X(DEBUG_PROGRAM) \
  X(DEBUG_PROCESS) X(DEBUG_MODULE) X(DEBUG_UNIT) X(DEBUG_FUNCTION) X(DEBUG_LINE) X(DEBUG)
// clang-format on

namespace shmtrace::stand_in {
namespace {

#define SHMTRACE_ENUMERATOR(level) k##level,
enum Level { SHMTRACE_LEVELS(SHMTRACE_ENUMERATOR) };

constinit shmtrace_lttng_point tracef_point{};
constinit shmtrace_lttng_point tracelog_points[SHMTRACE_I_LTTNG_LEVELS] = {};

// Programs read only `state`, and call the functions below if it is set.
constexpr lttng_ust_tracepoint kAlwaysCalled{sizeof(lttng_ust_tracepoint), "", "", 1, nullptr, nullptr, ""};

[[gnu::constructor]] void list_messages() {
  shmtrace_lttng_add_messages(&tracef_point, 0);
  shmtrace_lttng_add_messages(tracelog_points, 1);
}

[[gnu::format(printf, 5, 0)]] void print(const shmtrace_lttng_point& point, const char* file, int line,
                                         const char* function, const char* format, va_list arguments) {
  const auto* flag = reinterpret_cast<const uint8_t*>(reinterpret_cast<intptr_t>(&point) + point.flag);
  if (__atomic_load_n(flag, __ATOMIC_RELAXED) != 0)
    shmtrace_lttng_vprint(&point, line, file, function, format, arguments);
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {
[[gnu::visibility("default")]] constinit lttng_ust_tracepoint lttng_ust_tracepoint_lttng_ust_tracef___event =
    kAlwaysCalled;
}

SHMTRACE_EXPORT void lttng_ust__vtracef(const char* format, va_list arguments) {
  print(tracef_point, "", 0, "", format, arguments);
}

SHMTRACE_EXPORT void lttng_ust__tracef(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  print(tracef_point, "", 0, "", format, arguments);
  va_end(arguments);
}

#define SHMTRACE_TRACELOG(level)                                                                       \
  extern "C" {                                                                                         \
  [[gnu::visibility("default")]] constinit lttng_ust_tracepoint                                        \
      lttng_ust_tracepoint_lttng_ust_tracelog___LTTNG_UST_TRACEPOINT_LOGLEVEL_##level = kAlwaysCalled; \
  }                                                                                                    \
  SHMTRACE_EXPORT void lttng_ust__vtracelog_LTTNG_UST_TRACEPOINT_LOGLEVEL_##level(                     \
      const char* file, int line, const char* function, const char* format, va_list arguments) {       \
    print(tracelog_points[k##level], file, line, function, format, arguments);                         \
  }                                                                                                    \
  SHMTRACE_EXPORT void lttng_ust__tracelog_LTTNG_UST_TRACEPOINT_LOGLEVEL_##level(                      \
      const char* file, int line, const char* function, const char* format, ...) {                     \
    va_list arguments;                                                                                 \
    va_start(arguments, format);                                                                       \
    print(tracelog_points[k##level], file, line, function, format, arguments);                         \
    va_end(arguments);                                                                                 \
  }
SHMTRACE_LEVELS(SHMTRACE_TRACELOG)
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

}  // namespace shmtrace::stand_in
