// Patched functions beside uftrace's, and probes beside the kernel's uprobes. Each measurement is a whole
// run.

#include "test/bench/patch_rows.h"

#include <filesystem>
#include <stdexcept>

#include "test/bench/tracers.h"

namespace shmtrace::test {
namespace {

constexpr int kRuns = 5;

Command recording(const Shmtrace& ours, const Words& options, const Words& program) {
  return {quietly(Words{"prefix/bin/shmtrace", "record", "--force", "-o", ours.trace()} + options +
                  Words{"--"} + program),
          ours.probe().environment};
}

// The old trace is removed first, which takes time too.
double fresh_run_ms(const std::string& trace, const Command& command) {
  std::filesystem::remove_all(trace);
  return elapsed_ms(command);
}

double whole_events(const Shmtrace& ours) {
  const TraceCount count = count_trace(ours.trace());
  if (count.gaps != 0) throw std::runtime_error("shmtrace lost events");
  return static_cast<double>(count.events);
}

}  // namespace

std::vector<Figure> patched_json() {
  const Words program = {"test/bench/calls_json", "100"};
  const Shmtrace ours;
  const Shmtrace idle;
  const Scratch theirs(disk_directory());
  const std::string data = theirs.path() + "/uftrace.data";
  const Command uftrace{Words{"uftrace", "record", "-P", ".", "--no-libcall", "--no-event", "-d", data} +
                        program};
  const auto cpu_ms = [](const Command& command) {
    const std::string output = run(command);
    return std::stod(output.substr(output.rfind("cpu_ns ") + 7)) / 1e6;
  };
  const auto ms = medians(
      kRuns, {[&] {
                return fresh_run_ms(ours.trace(), recording(ours, {"--patch", "module:calls_json"}, program));
              },
              [&] { return fresh_run_ms(data, uftrace); }, [&] { return cpu_ms({program}); },
              [&] {
                return cpu_ms(recording(idle, {"--patch", "main"}, program));
              }});
  const std::string their_calls = run(
      {{"sh", "-c",
        R"(uftrace report --no-pager -f call -d "$0" | awk '$1 ~ /^[0-9]+$/ { n += $1 } END { print n }')",
        data}});
  return {{"nlohmann/json, all patched", ms[0], "ms", {Target::kTimesPeer, 0.4}, "uftrace -P", ms[1]},
          {"  thousands of calls",
           whole_events(ours) / 2000,
           "",
           {Target::kNone, 0},
           "uftrace -P",
           std::stod(their_calls) / 1000},
          {"  only main patched", ms[3], "ms", {Target::kTimesPeer, 1.02}, "untraced", ms[2]}};
}

std::vector<Figure> patch_planning() {
  // A part of gcc, with about 40,000 functions. It calls few of them to print its version.
  const std::string program = "/usr/bin/x86_64-linux-gnu-lto-dump";
  const Shmtrace ours;
  const double functions = std::stod(
      run({quietly({"sh", "-c", R"(prefix/bin/shmtrace list --functions --json "$0" | wc -l)", program})}));
  const std::string module = "module:" + std::filesystem::canonical(program).filename().string();
  const auto ms =
      medians(kRuns, {[&] {
                        return fresh_run_ms(ours.trace(), recording(ours, {"--patch", module, "--depth", "1"},
                                                                    {program, "--version"}));
                      },
                      [&] {
                        return fresh_run_ms(ours.trace(), recording(ours, {}, {program, "--version"}));
                      }});
  return {{"Patch 15,000 functions", (ms[0] - ms[1]) * 15000 / functions, "ms", {Target::kAtMost, 500}}};
}

std::vector<Figure> probe_hits() {
  struct Case {
    const char* what;
    const char* kind;
    Words options;
    int events;
    Target target;
  };
  const Case cases[] = {
      {"Probe, two integers",
       "function",
       {"--probe", "add(a: i64, b: i64) -> i64"},
       2,
       {Target::kTimesCheaper, 20}},
      {"USDT hit, two integers", "usdt", {"--usdt", "bench:hit"}, 1, {Target::kTimesCheaper, 20}},
      {"Probe, 31-byte str", "string", {"--probe", "first_of(text: str) -> i64"}, 2, {Target::kNone, 0}}};
  std::vector<Figure> figures;
  for (const Case& each : cases) {
    const int hits = each.target.kind == Target::kNone ? 200'000 : 2'000'000;
    const Shmtrace ours;
    const Words program = {"test/bench/calls_probed", each.kind};
    const auto ns = medians(
        kRuns,
        {[&] { return std::stod(run(recording(ours, each.options, program + Words{std::to_string(hits)}))); },
         [&] {
           return std::stod(run({program + Words{"100000", "uprobe"}}));
         }});
    if (whole_events(ours) < 1.0 * hits * each.events) throw std::runtime_error("shmtrace missed hits");
    // A uprobe needs root.
    figures.push_back(ns[1] != 0 ? Figure{each.what, ns[0], "ns", each.target, "uprobe", ns[1]}
                                 : Figure{each.what, ns[0], "ns", {Target::kNone, 0}});
  }
  return figures;
}

}  // namespace shmtrace::test
