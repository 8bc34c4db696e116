// A real server, Debian's redis, traced in each way beside the best peer for that way.

#include "test/bench/redis_rows.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <sstream>
#include <stdexcept>

#include "test/bench/redis_server.h"
#include "test/bench/tracers.h"

namespace shmtrace::test {
namespace {

Command recorder(const Shmtrace& shmtrace, const Words& options) {
  return {Words{"prefix/bin/shmtrace", "record", "-o", shmtrace.trace()} + options + Words{"--"},
          shmtrace.probe().environment};
}

/// The bytes that each site allocated. Throws if events are missing.
std::map<std::string, double> allocation_sites(const std::string& trace) {
  const std::string script =
      R"sh(prefix/bin/shmtrace report --malloc --skip 'z*alloc*' --json "$1" | )sh"
      R"sh(jq -r 'if .incomplete then error("events are missing") else "\(.allocated_bytes) \(.name)" end')sh";
  std::istringstream lines(run({{"sh", "-c", script, "sh", trace}}));
  std::map<std::string, double> sums;
  double bytes = 0;
  for (std::string name; lines >> bytes && std::getline(lines, name);) sums[name] += bytes;
  return sums;
}

/// The largest error, in percent, among the three sites that truly allocated most.
double worst_error(const std::map<std::string, double>& exact, std::map<std::string, double> estimated) {
  std::vector<std::pair<double, std::string>> sites;
  sites.reserve(exact.size());
  for (const auto& [name, bytes] : exact) sites.emplace_back(bytes, name);
  std::ranges::sort(sites, std::greater<>());
  double worst = 0;
  for (size_t i = 0; i < 3; ++i) {
    const auto& [bytes, name] = sites.at(i);
    worst = std::max(worst, 100 * std::abs(estimated[name] / bytes - 1));
  }
  return worst;
}

struct Way {
  const char* what;
  Words options;
  const char* peer;
  Words peer_command;  ///< The path of its output follows.
  int requests;        ///< In a round.
  double events;       ///< The least for each request, or the trace is not believed.
};

std::vector<Figure> compare(const Way& way) {
  constexpr int kRounds = 11;
  const Shmtrace shmtrace;
  const Scratch output(disk_directory());
  Redis untraced({});
  Redis ours(recorder(shmtrace, way.options));
  Redis theirs({way.peer_command + Words{output.path() + "/data"}});
  std::vector<std::function<double()>> steps;
  for (Redis* redis : {&ours, &theirs, &untraced})
    steps.emplace_back([&way, redis] { return redis->serve(way.requests, 16); });
  const auto ns = medians(kRounds, steps);
  for (Redis* redis : {&ours, &theirs}) redis->stop();
  const TraceCount count = count_trace(shmtrace.trace());
  if (count.gaps != 0 || double(count.events) < way.events * way.requests * kRounds)
    throw std::runtime_error(std::string("the trace of ") + way.what + " lacks events");
  return {{std::string("redis, ") + way.what, ns[0], "ns", {Target::kTimesPeer, 1}, way.peer, ns[1]},
          {"  the same", ns[0], "ns", {Target::kNone, 0}, "untraced", ns[2]}};
}

}  // namespace

std::vector<Figure> traced_server() {
  const Words uftrace = {"uftrace", "record", "--no-libcall", "--no-event", "-P"};
  const Way ways[] = {
      {"a probe",
       {"--probe", "call(client: ptr, flags: i32)"},
       "uftrace",
       uftrace + Words{"^call$", "-A", "^call$@arg1,arg2/i32", "-d"},
       64'000,
       2},
      {"--patch", {"--patch", "module:redis-server"}, "uftrace", uftrace + Words{".", "-d"}, 6'400, 50},
      {"--malloc", {"--malloc"}, "heaptrack", {"heaptrack", "-o"}, 16'000, 4},
      {"--profile",
       {"--profile"},
       "perf",
       {"perf", "record", "-N", "-e", "cpu-clock", "-F", "999", "--call-graph", "dwarf", "-o"},
       64'000,
       1e-4}};
  const OneCpu pinned;
  std::vector<Figure> figures;
  for (const Way& way : ways) std::ranges::copy(compare(way), std::back_inserter(figures));
  return figures;
}

std::vector<Figure> sampled_heap() {
  constexpr int kRounds = 31;
  constexpr double kMiB = 1 << 20;
  const OneCpu pinned;
  const Shmtrace sampling;
  const Shmtrace in_full;
  Redis untraced({});
  Redis sampled(recorder(sampling, {"--malloc", "--sample-bytes", "512K"}));
  Redis exact(recorder(in_full, {"--malloc"}));
  const auto measure = [&](int requests, int pipeline) {
    const auto ns = medians(kRounds, {[&] { return untraced.serve(requests, pipeline); },
                                      [&] { return sampled.serve(requests, pipeline); }});
    for (int round = 0; round < kRounds; ++round) exact.serve(requests, pipeline);
    return std::pair(ns[0], ns[1]);
  };
  const auto [plain_ns, sampled_ns] = measure(10'000, 1);
  const auto [piped_ns, sampled_piped_ns] = measure(32'000, 16);
  for (Redis* redis : {&sampled, &exact}) redis->stop();
  return {
      {"redis at 512K, CPU a request", sampled_ns, "ns", {Target::kTimesPeer, 1.05}, "untraced", plain_ns},
      {"The same, 16 in a pipeline", sampled_piped_ns, "ns", {Target::kNone, 0}, "untraced", piped_ns},
      {"Size of the trace",
       bytes_in(sampling.trace()) / kMiB,
       "MiB",
       {Target::kTimesCheaper, 100},
       "unsampled",
       bytes_in(in_full.trace()) / kMiB},
      {"Worst error of the top 3 sites",
       worst_error(allocation_sites(in_full.trace()), allocation_sites(sampling.trace())),
       "%",
       {Target::kAtMost, 20}}};
}

}  // namespace shmtrace::test
