#include "test/support/fixture.h"

#include <sys/stat.h>

#include <csignal>
#include <cstdlib>
#include <exception>

namespace shmtrace::test {
namespace {

/// Sends the reports of the sanitizer that reads `variable` to files that start with `prefix`.
void redirect_reports(const char* variable, const std::string& prefix) {
  const char* current = std::getenv(variable);
  const std::string options = current != nullptr ? current : "";
  setenv(variable, (options.substr(0, options.find(":log_path=")) + ":log_path=" + prefix).c_str(), 1);
}

/// Whether `pid` belongs to the test that owns `shm_dir`. A test may have scribbled on what `status` reads.
bool runs_in(pid_t pid, const std::string& shm_dir) {
  try {
    const std::string environment = read_file("/proc/" + std::to_string(pid) + "/environ");
    return environment.find("SHMTRACE_DIR=" + shm_dir) != std::string::npos;
  } catch (const std::exception&) {
    return false;
  }
}

pid_t collector_of(const Value& session) { return pid_t(session["collector_pid"].integer()); }

}  // namespace

IsolatedTest::IsolatedTest() {
  for (const char* name : {"SHMTRACE_ENABLE", "SHMTRACE_OFF", "SHMTRACE_NO_STATEDUMP"}) unsetenv(name);
  setenv("SHMTRACE_DIR", shm_dir().c_str(), 1);
  chmod(reports_.path().c_str(), 01733);  // Some children change user.
  for (const char* name : {"ASAN_OPTIONS", "TSAN_OPTIONS", "UBSAN_OPTIONS"}) {
    redirect_reports(name, reports_.path("report"));
  }
}

IsolatedTest::~IsolatedTest() {
  for (const std::string& name : list_directory(reports_.path())) {
    const std::string report = read_file(reports_.path(name));
    // A leak check that is cut short by a kill, or cannot see a fork parent's threads, only grumbles.
    if (report.find("Sanitizer: ") != std::string::npos ||
        report.find("runtime error") != std::string::npos) {
      ADD_FAILURE() << "a child process wrote a sanitizer's report:\n" << report;
    }
  }
}

Process IsolatedTest::start(const std::string& name, const Args& args, const ProcessOptions& options) {
  return Process(concat({program(name)}, args), options);
}

Result IsolatedTest::run_program(const std::string& name, const Args& args, const ProcessOptions& options) {
  return start(name, args, options).finish();
}

TracingTest::~TracingTest() {
  try {
    end_collectors();
  } catch (const std::exception& error) {
    ADD_FAILURE() << "cannot end the test's collectors: " << error.what();
  }
}

void TracingTest::end_collectors() const {
  if (list_directory(shm_dir()).empty()) return;
  const ProcessOptions here = {.env = {"SHMTRACE_DIR=" + shm_dir()}};
  for (const Value& session : parse_json_lines(shmtrace({"status", "--json"}, here).out)) {
    const pid_t pid = collector_of(session);
    if (pid <= 0 || !runs_in(pid, shm_dir())) continue;
    // Let it end by itself if it can, so that its leak check runs.
    kill(pid, SIGCONT);
    try {
      shmtrace_ok({"destroy", session["session"].string()}, here);
      wait_until([pid] { return !is_alive(pid); }, "a destroyed session's collector to end", 10);
    } catch (const std::exception&) {
      if (runs_in(pid, shm_dir())) kill(pid, SIGKILL);
      wait_until([pid] { return !is_alive(pid); }, "a killed collector to end");
    }
  }
}

Result TracingTest::shmtrace(const Args& args, const ProcessOptions& options) {
  return start_shmtrace(args, options).finish();
}

Result TracingTest::shmtrace_ok(const Args& args, const ProcessOptions& options) {
  return run_ok(concat({installed("bin/shmtrace")}, args), options);
}

std::vector<Value> TracingTest::shmtrace_json(const Args& args) {
  return parse_json_lines(shmtrace_ok(concat(args, {"--json"})).out);
}

Process TracingTest::start_shmtrace(const Args& args, const ProcessOptions& options) {
  return Process(concat({installed("bin/shmtrace")}, args), options);
}

Process TracingTest::start_collector(const std::string& directory, const Args& args,
                                     const ProcessOptions& options) {
  Process collector(concat({installed("bin/shmtrace-collector"), "-o", directory}, args), options);
  const auto is_settled = [&] {
    for (const Value& session : parse_json_lines(shmtrace({"status", "--json"}, {.env = options.env}).out)) {
      if (collector_of(session) == collector.pid()) return true;
    }
    return !collector.running();
  };
  wait_until(is_settled, "the collector to start");
  return collector;
}

Recording TracingTest::record_command(const Args& options, const Args& command,
                                      const ProcessOptions& process_options) {
  const std::string directory = scratch("recording-" + std::to_string(++recordings_));
  const Args line = concat(concat({"record", "-o", directory}, options), concat({"--"}, command));
  return {shmtrace(line, process_options), directory};
}

Recording TracingTest::record_ok(const Args& options, const Args& command,
                                 const ProcessOptions& process_options) {
  Recording recording = record_command(options, command, process_options);
  if (recording.status == 0) return recording;
  throw std::runtime_error("recording " + command.at(0) + " gave " +
                           ::testing::PrintToString<Result>(recording));
}

Recording TracingTest::record(const Args& options, const std::string& name, const Args& args,
                              const ProcessOptions& process_options) {
  return record_command(options, concat({program(name)}, args), process_options);
}

Trace TracingTest::record_trace(const Args& options, const std::string& name, const Args& args,
                                const ProcessOptions& process_options) {
  return record_ok(options, concat({program(name)}, args), process_options).trace();
}

}  // namespace shmtrace::test
