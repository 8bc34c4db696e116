#include "test/bench/tracers.h"

#include <unistd.h>

#include <ctime>
#include <filesystem>
#include <stdexcept>
#include <utility>

namespace shmtrace::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* kSession = "bench";
constexpr uid_t kNobody = 65534;

// babeltrace2's counter prints lines such as "  12 Event messages".
uint64_t number_before(const std::string& text, const std::string& label) {
  const size_t at = text.find(label);
  if (at == std::string::npos) throw std::runtime_error("babeltrace2 printed no count of" + label);
  return std::stoull(text.substr(text.rfind('\n', at) + 1));
}

uint64_t number_after(const std::string& text, const std::string& label) {
  const size_t at = text.find(label);
  if (at == std::string::npos) throw std::runtime_error("there is no " + label + " in " + text);
  return std::stoull(text.substr(at + label.size()));
}

}  // namespace

double Probe::run(const std::string& workload, int count) {
  const std::string answer = child_.ask(workload + " " + std::to_string(count));
  emitted_ += std::stoull(answer.substr(answer.find(' ')));
  return std::stod(answer);
}

std::string library_path() {
  return "LD_LIBRARY_PATH=" + fs::canonical("prefix/lib/libshmtrace.so.1").parent_path().string();
}

Command untraced_probe() { return {{"test/bench/probe_untraced"}}; }

Shmtrace::~Shmtrace() {
  try {
    stop();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "bench: %s\n", error.what());
  }
}

Command Shmtrace::probe() const {
  return {{options_.probe}, Words{"SHMTRACE_DIR=" + memory_.path(), library_path()} + options_.environment};
}

std::string Shmtrace::command(Words words) const {
  words.insert(words.begin(), "prefix/bin/shmtrace");
  return run({words, probe().environment});
}

void Shmtrace::start() {
  started_ = true;
  command(Words{"create", kSession} + options_.ring + (options_.collector ? Words{"-o", trace()} : Words{}));
  // A rule that matches no running process draws a warning.
  Probe listed(probe());
  listed.run("counter", 1);
  command({"start", kSession});
  command(Words{"enable", "bench:*", "-s", kSession} + options_.rule);
  listed.child().finish();
}

void Shmtrace::drain() {
  if (options_.collector) command({"flush", kSession});
}

void Shmtrace::stop() {
  if (std::exchange(started_, false)) command({"destroy", kSession});
}

uint64_t Shmtrace::status(const std::string& key) const {
  return number_after(command({"status", kSession, "--json"}), "\"" + key + "\":");
}

Lttng::Lttng(Words channel) : channel_(std::move(channel)) {
  // Root's daemon ignores LTTNG_HOME and takes the system's place. The other user needs a probe it can reach.
  if (geteuid() == 0) {
    user_ = kNobody;
    if (chown(disk_.path().c_str(), kNobody, kNobody) != 0) {
      throw std::runtime_error("cannot give " + disk_.path() + " to the user that runs LTTng");
    }
  }
  daemon_.emplace(at_home({"lttng-sessiond", "--no-kernel", "--quiet"}));
  wait_for("lttng-sessiond", [&] { return fs::exists(disk_.path() + "/.lttng/lttng-sessiond.pid"); });
  command({"list"});
}

Command Lttng::at_home(Words words) const {
  return {std::move(words), {"HOME=" + disk_.path(), "LTTNG_HOME=" + disk_.path()}, user_};
}

// With --group set to one that does not exist, a member of `tracing` is not sent to the system's daemon.
std::string Lttng::command(const Words& words) const {
  return run(at_home(Words{"lttng", "--no-sessiond", "--mi=xml", "--group=shmtrace-bench"} + words));
}

Command Lttng::copy_of(const std::string& program) const {
  const fs::path copy = disk_.path() / fs::path(program).filename();
  if (!fs::exists(copy)) fs::copy_file(program, copy);
  return at_home({copy});
}

Command Lttng::probe() const { return copy_of("test/bench/probe_lttng"); }

// No contexts: LTTng-UST at its cheapest, without the pid and tid that shmtrace always records.
void Lttng::start() {
  command({"create", kSession, "--output", trace()});
  command(Words{"enable-channel", "--userspace", "events"} + channel_);
  command({"enable-event", "--userspace", "--channel=events",
           "bench:event,bench:begin,bench:end,bench:string,lttng_ust_tracef:*,lttng_ust_libc:*,"
           "lttng_ust_cyg_profile_fast:*"});
  command({"start"});
}

// LTTng has no flush that leaves a session running, and its consumer keeps up with bursts of our size.
void Lttng::drain() {}

uint64_t Lttng::lost() { return number_after(command({"list", kSession}), "<discarded_events>"); }

void Lttng::stop() { command({"destroy"}); }

TraceCount count_trace(const std::string& trace, const Words& options) {
  const std::string counts = run(
      {Words{"babeltrace2", trace} + options + Words{"--component=sink.utils.counter", "--params=step=+0"}});
  return {number_before(counts, " Event message"), number_before(counts, " Discarded event message") +
                                                       number_before(counts, " Discarded packet message")};
}

Recording::Recording(Tracer& tracer) : tracer_(tracer) {
  tracer_.start();
  probe_.emplace(tracer_.probe());
}

double Recording::run(const std::string& workload, int count) {
  const double cost = probe_->run(workload, count);
  tracer_.drain();
  return cost;
}

// Leaving out the start also leaves out the tracer's own events, which could make up for missing ones.
void Recording::begin_timing() {
  // A margin on both sides, for the error in a trace's offset from the calendar clock.
  constexpr useconds_t kMargin = 5000;
  usleep(kMargin);
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  usleep(kMargin);
  char option[64];
  std::snprintf(option, sizeof option, "--begin=%ld.%09ld", now.tv_sec, now.tv_nsec);
  timed_part_ = {option};
  untimed_events_ = probe_->emitted();
}

uint64_t Recording::finish() {
  tracer_.stop();
  const TraceCount count = count_trace(tracer_.trace(), timed_part_);
  if (count.gaps != 0) {
    throw std::runtime_error(tracer_.probe().words[0] +
                             " lost events, so its figure is void; use a quieter machine");
  }
  return count.events;
}

void Recording::finish_lossless() {
  const uint64_t found = finish();
  const uint64_t emitted = probe_->emitted() - untimed_events_;
  if (found < emitted) {
    throw std::runtime_error(tracer_.probe().words[0] + " emitted " + std::to_string(emitted) +
                             " events, but its trace holds " + std::to_string(found));
  }
}

double Recording::bytes_per_event() const {
  uint64_t bytes = 0;
  for (const auto& entry : fs::recursive_directory_iterator(tracer_.trace())) {
    const fs::path metadata = entry.path().parent_path() / "metadata";
    if (entry.is_regular_file() && entry.path() != metadata && fs::exists(metadata))
      bytes += entry.file_size();
  }
  return static_cast<double>(bytes) / static_cast<double>(probe_->emitted());
}

}  // namespace shmtrace::test
