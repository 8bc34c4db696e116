// What is measured, and the targets. To add a row, write a function and list it in all_rows().

#include "test/bench/rows.h"

#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <ctime>
#include <filesystem>
#include <list>
#include <stdexcept>

#include "test/bench/bursts.h"
#include "test/bench/function_rows.h"
#include "test/bench/lttng_rows.h"
#include "test/bench/malloc_rows.h"
#include "test/bench/patch_rows.h"
#include "test/bench/profile_rows.h"
#include "test/bench/redis_rows.h"
#include "test/bench/shape_rows.h"
#include "test/bench/volume_rows.h"

namespace shmtrace::test {
namespace {

using Figures = std::vector<Figure>;

struct SideBySide {
  Shmtrace shmtrace;
  Lttng lttng;
  Recording ours{shmtrace};
  Recording theirs{lttng};

  // The medians of shmtrace, LTTng-UST and a bare counter read, from traces that lack nothing.
  std::vector<double> measure(const char* workload, int our_count, int their_count) {
    Probe bare(untraced_probe());
    auto ns = medians(kRepetitions, {warmed(ours, workload, our_count), warmed(theirs, workload, their_count),
                                     [&] { return bare.run("counter", kBurst); }});
    ours.finish_lossless();
    theirs.finish_lossless();
    return ns;
  }
};

Figures event() {
  SideBySide both;
  const auto ns = both.measure("event", kBurst, kLttngBurst);
  // 8 bytes of payload, 4 of event header, and 1% for packet headers.
  constexpr double kSizeTarget = 12.12;
  return {{"Event, two integers", ns[0], "ns", {Target::kTimesCheaper, 8}, kLttng, ns[1]},
          {"Event, two integers",
           ns[0],
           "ns",
           {Target::kTimesPeer, for_this_processor(1.1, 1.2)},
           "counter",
           ns[2]},
          {"Size on disk, 8-byte payload",
           both.ours.bytes_per_event(),
           "B",
           {Target::kAtMost, kSizeTarget},
           kLttng,
           both.theirs.bytes_per_event()}};
}

Figures eight_times_cheaper(const char* what, const char* workload) {
  const auto ns = SideBySide().measure(workload, kBurst / 2, kLttngBurst / 2);
  return {{what, ns[0], "ns", {Target::kTimesCheaper, 8}, kLttng, ns[1]}};
}

Figures disabled() {
  constexpr int kCount = 50'000'000;
  const auto ns = SideBySide().measure("disabled", kCount, kCount);
  return {{"Disabled marker", ns[0], "ns", {Target::kAbovePeer, 0.3}, kLttng, ns[1]}};
}

Figures first_event() {
  constexpr int kThreads = 15;
  const auto ns = SideBySide().measure("first-event", kThreads, kThreads);
  return {{"A thread's first event", ns[0] / 1e3, "us", {Target::kTimesPeer, 1}, kLttng, ns[1] / 1e3}};
}

Figures start_up() {
  const Shmtrace shmtrace;
  const Lttng lttng;
  const Command ours{{"test/bench/probe_start_up"}, shmtrace.probe().environment};
  const Command many = shmtrace.probe();
  Command theirs = lttng.probe();
  theirs.environment.emplace_back(library_path());
  // All four search the same folder first, so that a search is not put down to one of them.
  const Command untraced{untraced_probe().words, {library_path()}};
  const auto ms = medians(301, {[&] { return elapsed_ms(ours); }, [&] { return elapsed_ms(many); },
                                [&] { return elapsed_ms(theirs); }, [&] { return elapsed_ms(untraced); }});
  return {
      {"Start-up added, 5 markers", ms[0] - ms[3], "ms", {Target::kAtMost, 0.5}, kLttng, ms[2] - ms[3]},
      {"Start-up added, 105 markers", ms[1] - ms[3], "ms", {Target::kAtMost, 0.5}, kLttng, ms[2] - ms[3]}};
}

Figures filter() {
  Shmtrace with_filter({.rule = {"--filter", "a < 0"}});
  Shmtrace without;
  Recording rejecting(with_filter);
  Recording keeping(without);
  const auto ns =
      medians(kRepetitions, {warmed(rejecting, "event", kBurst), warmed(keeping, "event", kBurst)});
  keeping.finish_lossless();
  if (rejecting.finish() != 0) throw std::runtime_error("events passed a filter that should reject them all");
  return {{"Event rejected by a comparison", ns[0], "ns", {Target::kTimesPeer, 0.5}, "enabled", ns[1]}};
}

Figures compatible() {
  Shmtrace through_headers({.probe = "test/bench/probe_compatible"});
  Shmtrace native;
  Recording first(through_headers);
  Recording second(native);
  const auto ns = medians(kRepetitions, {warmed(first, "event", kBurst), warmed(second, "event", kBurst)});
  first.finish_lossless();
  second.finish_lossless();
  return {{"LTTng-UST tracepoint, rebuilt", ns[0], "ns", {Target::kTimesPeer, 1.1}, "native", ns[1]}};
}

Figures tail() {
  constexpr int kEvents = 400'000;
  SideBySide both;
  Probe bare(untraced_probe());
  const std::pair<const char*, int> points[] = {
      {"p50", 5000}, {"p99", 9900}, {"p99.9", 9990}, {"maximum", 10000}};
  double floor = 0;
  std::vector<std::function<double()>> steps = {[&] { return floor = bare.run("latencies", kEvents); }};
  for (Recording* recording : {&both.ours, &both.theirs}) {
    steps.push_back(warmed(*recording, "latencies", kEvents));
    for (const auto& point : points)
      steps.emplace_back([&, recording] { return recording->run("latency-at", point.second) - floor; });
  }
  const auto ns = medians(5, steps);
  both.ours.finish_lossless();
  both.theirs.finish_lossless();
  const double* ours = &ns[2];
  const double* theirs = ours + std::size(points) + 1;
  Figures figures = {
      {"p99.9, against the peer's p50", ours[2], "ns", {Target::kTimesPeer, 1}, kLttng, theirs[0]}};
  for (size_t i = 0; i < std::size(points); ++i)
    figures.push_back({std::string("  one event, ") + points[i].first,
                       ours[i],
                       "ns",
                       {Target::kNone, 0},
                       kLttng,
                       theirs[i]});
  return figures;
}

Figures two_threads() {
  constexpr int kEvents = 4'000'000;
  Shmtrace shmtrace({.ring = {"--on-full", "overwrite"}, .collector = false});
  shmtrace.start();
  Probe probe(shmtrace.probe());
  probe.run("two-threads", kEvents);
  const auto ns = medians(kRepetitions, {[&] { return probe.run("two-threads", kEvents); },
                                         [&] { return probe.run("one-thread", kEvents); }});
  return {{"Event, two threads at once", ns[0], "ns", {Target::kTimesPeer, 1.1}, "one", ns[1]}};
}

Figures footprint() {
  SideBySide both;
  both.ours.run("markers", 1);
  double bytes = 0;
  for (const auto& entry : std::filesystem::directory_iterator(both.shmtrace.memory())) {
    struct stat status {};
    if (entry.path().filename() != "control" && stat(entry.path().c_str(), &status) == 0)
      bytes += 512 * static_cast<double>(status.st_blocks);
  }
  const double empty = Probe(untraced_probe()).run("site-size", 1);
  return {{"Quiet process, 105 markers", bytes / 1024, "KiB", {Target::kAtMost, 128}},
          {"Code at a marker site",
           both.ours.run("site-size", 1) - empty,
           "B",
           {Target::kNone, 0},
           kLttng,
           both.theirs.run("site-size", 1) - empty}};
}

Figures overwrite() {
  Shmtrace overwriting({.ring = {"--on-full", "overwrite"}});
  Shmtrace discarding;
  Recording first(overwriting);
  Recording second(discarding);
  // A flight recorder's usual state is a ring that has wrapped.
  constexpr int kBurstsToWrap = 8;
  const auto ns =
      medians(kRepetitions, {warmed(first, "event", kBurst, kBurstsToWrap), warmed(second, "event", kBurst)});
  first.finish_lossless();
  second.finish_lossless();
  return {{"Event in overwrite mode", ns[0], "ns", {Target::kTimesPeer, 1.1}, "discard", ns[1]}};
}

Figures fork_cost() {
  constexpr int kForks = 40;
  // Enough for many of the collector's polls, each of which disturbs a burst or two.
  constexpr int kBursts = 101;
  Shmtrace shmtrace;
  Recording traced(shmtrace);
  Probe untraced(untraced_probe());
  traced.run("markers", 1);
  const auto ns = medians(
      kBursts, {[&] { return traced.run("fork", kForks); }, [&] { return untraced.run("fork", kForks); }});
  traced.finish_lossless();
  return {{"fork, 100 markers on", ns[0] / 1e6, "ms", {Target::kAbovePeer, 0.3}, "untraced", ns[1] / 1e6}};
}

Figures idle_collector() {
  constexpr uint64_t kProcesses = 100;
  Shmtrace shmtrace;
  shmtrace.start();
  std::list<Probe> probes;
  while (probes.size() < kProcesses) probes.emplace_back(shmtrace.probe()).run("event", 1);
  shmtrace.drain();

  clockid_t collector{};
  if (clock_getcpuclockid(shmtrace.collector_pid(), &collector) != 0) {
    throw std::runtime_error("cannot read the collector's CPU time");
  }
  const auto percent = medians(5, {[&] {
                                 const double start = now_ms();
                                 const double used = now_ms(collector);
                                 sleep(1);
                                 return 100 * (now_ms(collector) - used) / (now_ms() - start);
                               }});
  shmtrace.stop();
  const TraceCount count = count_trace(shmtrace.trace());
  if (count.events < kProcesses || count.gaps != 0)
    throw std::runtime_error("the collector missed processes");
  return {{"Idle collector, 100 processes", percent[0], "% CPU", {Target::kAtMost, 0.5}}};
}

double recover_full_ring_ms() {
  constexpr int kRingBytes = 32 << 20;
  Shmtrace shmtrace(
      {.ring = {"--on-full", "overwrite", "--subbuf-size", "1M", "--num-subbuf", "32"}, .collector = false});
  shmtrace.start();
  Probe probe(shmtrace.probe());
  // More payload than the ring holds.
  probe.run("event", kRingBytes / 8);
  const std::string pid = std::to_string(probe.child().pid());
  probe.child().stop(SIGKILL);

  const double ms = elapsed_ms({quietly({"prefix/bin/shmtrace", "recover", "-o", shmtrace.trace(), pid}),
                                shmtrace.probe().environment});
  // An event of two integers takes well under 24 bytes of a ring.
  if (count_trace(shmtrace.trace()).events < kRingBytes / 24) {
    throw std::runtime_error("the recovered trace holds less than a full ring");
  }
  return ms;
}

Figures recover() {
  return {
      {"Recover a full 32 MiB ring", medians(3, {recover_full_ring_ms})[0], "ms", {Target::kAtMost, 1000}}};
}

}  // namespace

const std::vector<Row>& all_rows() {
  constexpr bool kOnlyByName = false;
  static const std::vector<Row> kRows = {
      {"request", request_mix},
      {"server", traced_server},
      {"event", event},
      {"disabled", disabled},
      {"span", [] { return eight_times_cheaper("Span, one integer", "span"); }},
      {"string", [] { return eight_times_cheaper("Event, 32-byte string", "string"); }},
      {"printf", [] { return eight_times_cheaper("PRINTF, two integers", "printf"); }},
      {"compatible", compatible},
      {"prebuilt", prebuilt_tracepoint},
      {"cpu", cpu_context},
      {"tail", tail},
      {"threads", two_threads},
      {"pools", thread_pools},
      {"sessions", two_sessions},
      {"no-counter", no_counter},
      {"fresh-ring", fresh_ring},
      {"real-time", real_time},
      {"filter", filter},
      {"overwrite", overwrite},
      {"first-event", first_event},
      {"start-up", start_up},
      {"fork", fork_cost},
      {"idle", idle_collector},
      {"footprint", footprint},
      {"recover", recover},
      {"function", empty_function},
      {"stb", stb_functions},
      {"gtest", gtest_functions, kOnlyByName},
      {"hooks", filtered_functions},
      {"report", function_report},
      {"patch", patched_json},
      {"planning", patch_planning},
      {"probe", probe_hits},
      {"malloc", malloc_calls},
      {"heaptrack", malloc_program, kOnlyByName},
      {"redis", sampled_heap, kOnlyByName},
      {"perf-sqlite", profiled_sqlite, kOnlyByName},
      {"perf-python", profiled_python, kOnlyByName},
      {"rate", lossless_rate, kOnlyByName},
      {"reading", reading, kOnlyByName},
      {"exports", exports},
      {"answers", answers, kOnlyByName},
      {"seek", seeking, kOnlyByName},
      {"share", sharing, kOnlyByName},
  };
  return kRows;
}

}  // namespace shmtrace::test
