// LTTng-UST's calls that replace its clock, its CPU numbers or its contexts. A program that makes them runs
// on, and is told that its trace does without.

#include <lttng/ust-clock.h>

#include <cerrno>
#include <ctime>

#include "lib/lttng/stand_in/readers.h"
#include "lib/lttng/stand_in/support.h"

namespace shmtrace::stand_in {
namespace {

int decline(std::string_view what) {
  warn({"the program's own ", what, " is not used: the stand-in takes no plugins"});
  return -ENOSYS;
}

uint64_t read_clock() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * uint64_t{1'000'000'000} + now.tv_nsec;
}

}  // namespace

// A program may ask for the trace's clock, in order to compare its own times with it.
#define SHMTRACE_CLOCK_PART(part, ours)                                                                      \
  SHMTRACE_EXPORT int lttng_ust_trace_clock_set_##part##_cb(lttng_ust_clock_##part##_function) { return 0; } \
  SHMTRACE_EXPORT int lttng_ust_trace_clock_get_##part##_cb(lttng_ust_clock_##part##_function* callback) {   \
    *callback = ours;                                                                                        \
    return 0;                                                                                                \
  }
SHMTRACE_CLOCK_PART(read64, read_clock)
SHMTRACE_CLOCK_PART(freq, [] { return uint64_t{1'000'000'000}; })
SHMTRACE_CLOCK_PART(uuid, [](char*) { return -ENOSYS; })
SHMTRACE_CLOCK_PART(name, [] { return "monotonic"; })
SHMTRACE_CLOCK_PART(description, [] { return "CLOCK_MONOTONIC"; })

SHMTRACE_EXPORT int lttng_ust_enable_trace_clock_override() { return decline("clock"); }
SHMTRACE_EXPORT int lttng_ust_getcpu_override(int (*)()) { return decline("CPU number"); }

SHMTRACE_EXPORT void* lttng_ust_context_provider_register(void*) {
  decline("context");
  return nullptr;
}
SHMTRACE_EXPORT void lttng_ust_context_provider_unregister(void*) {}

// LTTng's other libraries read these. Null says that there is no plugin.
extern "C" {
[[gnu::visibility("default")]] constinit void* lttng_ust_trace_clock = nullptr;
[[gnu::visibility("default")]] constinit void* lttng_ust_get_cpu_sym = nullptr;
}

}  // namespace shmtrace::stand_in
