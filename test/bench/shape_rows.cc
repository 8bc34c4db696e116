// Measures events in those shapes, and states the targets.
#include "test/bench/shape_rows.h"

#include <sched.h>

#include <ctime>
#include <stdexcept>

#include "test/bench/bursts.h"
#include "test/bench/request_mix.h"

namespace shmtrace::test {
namespace {

using Figures = std::vector<Figure>;

constexpr const char* kAlone = "alone";
constexpr int kPoolThreads = 64;

// Costs in three processes of one session. Their traces are too long to read back, so the tracer's own count
// of losses vouches for them.
struct PoolCosts {
  double alone;
  double beside_idle;
  double after_ended;
  double in_each_busy;

  PoolCosts(Tracer& tracer, int burst, bool may_lose) {
    constexpr int kBatches = 20;
    constexpr int kEndedInABatch = 50;
    tracer.start();
    Probe plain(tracer.probe());
    Probe idle(tracer.probe());
    Probe ended(tracer.probe());
    const auto step = [&](Probe& probe, const char* workload, int count) {
      return [&tracer, &probe, workload, count] {
        const double ns = probe.run(workload, count);
        tracer.drain();
        return ns;
      };
    };
    step(idle, "idle-threads", kPoolThreads)();
    for (int batch = 0; batch < kBatches; ++batch) step(ended, "ended-threads", kEndedInABatch)();
    const std::vector<std::function<double()>> steps = {
        step(plain, "event", burst), step(idle, "event", burst), step(ended, "event", burst),
        step(plain, "busy-threads", 4 * burst / kPoolThreads)};
    // Until a ring that overwrites has wrapped.
    medians(may_lose ? 6 : 1, steps);
    const uint64_t lost = may_lose ? 0 : tracer.lost();
    const auto ns = medians(kRepetitions, steps);
    if (!may_lose && tracer.lost() != lost)
      throw std::runtime_error("events were lost, so the figure is void; use a quieter machine");
    tracer.stop();
    alone = ns[0], beside_idle = ns[1], after_ended = ns[2], in_each_busy = ns[3];
  }
};

// One process's first events: each new page of the ring is paid for as it is reached.
std::vector<double> first_latencies(Tracer& tracer) {
  constexpr int kEvents = 200'000;
  Probe probe(tracer.probe());
  probe.run("event", 1);
  probe.run("text-latencies", kEvents);
  std::vector<double> us = {probe.run("latency-at", 9999) / 1e3, probe.run("latency-at", 10000) / 1e3};
  probe.child().finish();
  tracer.drain();
  return us;
}

// Without the right to, the loop's worst case is that of the scheduler, for both tracers alike.
void give_real_time_priority(Probe& probe) {
  const sched_param priority{.sched_priority = 50};
  sched_setscheduler(probe.child().pid(), SCHED_FIFO | SCHED_RESET_ON_FORK, &priority);
}

// The time that a process has run outside the kernel.
double user_ns(pid_t pid) {
  constexpr clockid_t kUserTime = 1;  // The kernel's CPUCLOCK_VIRT. glibc's clock for a process has 2.
  clockid_t clock{};
  if (clock_getcpuclockid(pid, &clock) != 0) throw std::runtime_error("cannot read the collector's CPU time");
  return now_ms((clock & ~3) | kUserTime) * 1e6;
}

}  // namespace

Figures request_mix() {
  constexpr int kRequests = kBurst / kRequestThreads / kEventsOfARequest;
  constexpr int kBursts = 201;  // User time is counted in timer ticks, so it needs a long run.
  Shmtrace shmtrace;
  shmtrace.start();
  Probe server(shmtrace.probe());
  Probe bare(untraced_probe());
  const auto serve = [&] {
    const double ns = server.run("requests", kRequests) / kEventsOfARequest;
    shmtrace.drain();
    return ns;
  };
  const auto ns = medians(kBursts, {serve, [&] { return bare.run("counter", kBurst); }});
  const double collector = user_ns(shmtrace.collector_pid()) / static_cast<double>(server.emitted());
  if (shmtrace.lost() != 0 || shmtrace.status("events") < server.emitted())
    throw std::runtime_error("events were lost, so the figure is void; use a quieter machine");
  shmtrace.stop();
  return {{"Request mix, each event", ns[0], "ns", {Target::kTimesPeer, 1.2}, "counter", ns[1]},
          {"  the collector's user time", collector, "ns", {Target::kTimesPeer, 0.4}, "counter", ns[1]}};
}

Figures thread_pools() {
  constexpr Target kFlat{Target::kTimesPeer, 1.3};
  Figures figures;
  for (const std::string mode : {"wait", "discard", "overwrite"}) {
    const bool overwrites = mode == "overwrite";
    Shmtrace shmtrace({.ring = {"--on-full", mode}, .collector = !overwrites});
    const PoolCosts ns(shmtrace, kBurst, overwrites);
    figures.push_back({"64 idle threads, " + mode, ns.beside_idle, "ns", kFlat, kAlone, ns.alone});
    figures.push_back({"1,000 ended threads, " + mode, ns.after_ended, "ns", kFlat, kAlone, ns.alone});
    figures.push_back({"64 busy threads, " + mode, ns.in_each_busy, "ns", kFlat, kAlone, ns.alone});
  }
  Lttng lttng;
  const PoolCosts theirs(lttng, kLttngBurst / 2, false);
  constexpr size_t kDiscard = 3;
  size_t row = kDiscard;
  for (const double peer : {theirs.beside_idle, theirs.after_ended, theirs.in_each_busy}) {
    const Figure ours = figures[row++];
    figures.push_back({ours.what, ours.value, "ns", {Target::kNone, 0}, kLttng, peer});
  }
  return figures;
}

Figures two_sessions() {
  Shmtrace both;
  Shmtrace single;
  Recording first(both);
  Recording second(single);
  both.command({"create", "flight", "--on-full", "overwrite"});
  both.command({"start", "flight"});
  both.command({"enable", "bench:*", "-s", "flight"});
  constexpr int kBurstsToWrap = 8;
  const auto ns =
      medians(kRepetitions, {warmed(first, "event", kBurst, kBurstsToWrap), warmed(second, "event", kBurst)});
  first.finish_lossless();
  second.finish_lossless();
  return {{"Event in two sessions", ns[0], "ns", {Target::kTimesPeer, 1.6}, "one", ns[1]}};
}

Figures no_counter() {
  Shmtrace shmtrace({.environment = {"SHMTRACE_CLOCK=monotonic"}});
  Recording recording(shmtrace);
  Probe bare(untraced_probe());
  const auto ns =
      medians(kRepetitions, {warmed(recording, "event", kBurst), [&] { return bare.run("clock", kBurst); }});
  recording.finish_lossless();
  return {{"Event with no trusted counter", ns[0], "ns", {Target::kTimesPeer, 1.3}, "clock", ns[1]}};
}

Figures fresh_ring() {
  Shmtrace recording;
  Shmtrace flight_recorder({.ring = {"--on-full", "overwrite"}, .collector = false});
  Lttng lttng;
  std::vector<double> last;
  std::vector<std::function<double()>> steps;
  for (Tracer* tracer : std::initializer_list<Tracer*>{&recording, &flight_recorder, &lttng}) {
    tracer->start();
    steps.emplace_back([&, tracer] { return (last = first_latencies(*tracer))[0]; });
    steps.emplace_back([&] { return last[1]; });
  }
  const auto us = medians(7, steps);
  if (recording.lost() != 0 || lttng.lost() != 0) throw std::runtime_error("events were lost");
  lttng.stop();
  return {{"Fresh ring, 100 B, p99.99", us[0], "us", {Target::kTimesPeer, 1}, kLttng, us[4]},
          {"  in a flight recorder", us[2], "us", {Target::kTimesPeer, 1}, kLttng, us[4]},
          {"Fresh ring, 100 B, worst", us[1], "us", {Target::kNone, 0}, kLttng, us[5]},
          {"  in a flight recorder", us[3], "us", {Target::kNone, 0}, kLttng, us[5]}};
}

Figures real_time() {
  constexpr int kEvents = 1'000'000;
  constexpr int kCycles = 500;
  Shmtrace shmtrace({.environment = {"SHMTRACE_REALTIME=64M"}});
  Lttng lttng;
  shmtrace.start();
  lttng.start();
  Probe ours(shmtrace.probe());
  Probe theirs(lttng.probe());
  const double faults = ours.run("faults", kEvents);
  const double calls = ours.run("system-calls", 1);
  shmtrace.drain();
  give_real_time_priority(ours);
  give_real_time_priority(theirs);
  const auto ns = medians(7, {[&] { return ours.run("beside-mapper", kCycles); },
                              [&] { return theirs.run("beside-mapper", kCycles); }});
  shmtrace.drain();
  if (shmtrace.lost() != 0 || lttng.lost() != 0) throw std::runtime_error("events were lost");
  lttng.stop();
  return {{"Page faults in 1,000,000 events", faults, "", {Target::kAtMost, 0}},
          {"System calls in them", calls, "", {Target::kAtMost, 0}},
          {"Worst event beside a mapper", ns[0] / 1e3, "us", {Target::kTimesPeer, 1}, kLttng, ns[1] / 1e3}};
}

}  // namespace shmtrace::test
