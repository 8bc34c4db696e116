// What this folder's suites share.
#pragma once

#include "test/support/support.h"

namespace shmtrace::test {

#ifdef __SANITIZE_ADDRESS__
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

/// For events from program.h's SIGNED_EVENT.
inline ::testing::AssertionResult have_true_ids(const TraceEvents& events) {
  if (events.empty()) return ::testing::AssertionFailure() << "there are no events";
  for (const TraceEvent& event : events) {
    const Value fields = event.fields();
    if (event.pid != fields["true_pid"].integer() || event.tid != fields["true_tid"].integer()) {
      return ::testing::AssertionFailure() << "wrong ids: " << event;
    }
  }
  return ::testing::AssertionSuccess();
}

/// The last name that the trace gives a thread.
inline std::string thread_name(const Trace& trace, int32_t tid) {
  const TraceEvents names = of_thread(trace.named("shmtrace:thread_name"), tid);
  return names.empty() ? "" : names.back().string("name");
}

/// Runs the C compiler on this folder's sources, with the installed headers.
inline void compile(const Args& arguments) {
  run_ok(concat({"gcc", "-D_GNU_SOURCE", "-I.", "-I" + runfile("prefix/include")}, arguments));
}

}  // namespace shmtrace::test
