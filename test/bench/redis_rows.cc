// `record --malloc --sample-bytes 512K` on Debian's redis, beside an untraced server and one recorded in
// full.

#include "test/bench/redis_rows.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <sstream>
#include <stdexcept>

#include "test/bench/tracers.h"

namespace shmtrace::test {
namespace {

/// Keeps this process, and those that it starts meanwhile, on one CPU. Otherwise a request's cost varies by a
/// fifth with where the scheduler has put the server and its client.
class OneCpu {
 public:
  OneCpu() {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    if (sched_getaffinity(0, sizeof before_, &before_) != 0 || sched_setaffinity(0, sizeof one, &one) != 0)
      throw std::runtime_error("cannot choose a CPU");
  }
  ~OneCpu() { sched_setaffinity(0, sizeof before_, &before_); }
  OneCpu(const OneCpu&) = delete;
  OneCpu& operator=(const OneCpu&) = delete;

 private:
  cpu_set_t before_{};
};

/// A server of our own that saves nothing, and listens only on a socket in a private folder.
class Redis {
 public:
  /// With no `options` it is not traced.
  explicit Redis(const Words& options) : child_(command(options)) {
    wait_for("redis to listen", [&] { return access(socket().c_str(), F_OK) == 0; });
    const std::string info = run({{"redis-cli", "-s", socket(), "info", "server"}});
    const std::string label = "process_id:";
    pids_ = {std::stoi(info.substr(info.find(label) + label.size()))};
    if (!options.empty()) pids_.push_back(child_.pid());
  }

  /// Returns the nanoseconds of CPU time for each request, the collector's included.
  double serve(int requests, int pipeline) {
    const double before = cpu_ms();
    run({{"redis-benchmark", "-s", socket(), "-q", "-t", "set,get,lpush,lpop", "-r", "100000", "-d", "512",
          "-n", std::to_string(requests / 4), "-P", std::to_string(pipeline)}});
    return (cpu_ms() - before) * 1e6 / requests;
  }

  void stop() {
    run({{"redis-cli", "-s", socket(), "shutdown"}});
    child_.finish();
  }

  double trace_mib() const {
    uintmax_t bytes = 0;
    for (const auto& file : std::filesystem::recursive_directory_iterator(shmtrace_.trace()))
      bytes += file.is_regular_file() ? file.file_size() : 0;
    return double(bytes) / (1 << 20);
  }

  /// The bytes that each site allocated. Throws if events are missing.
  std::map<std::string, double> sites() const {
    const std::string script =
        R"sh(prefix/bin/shmtrace report --malloc --skip 'z*alloc*' --json "$1" | )sh"
        R"sh(jq -r 'if .incomplete then error("events are missing") else "\(.allocated_bytes) \(.name)" end')sh";
    std::istringstream lines(run({{"sh", "-c", script, "sh", shmtrace_.trace()}}));
    std::map<std::string, double> sums;
    double bytes = 0;
    for (std::string name; lines >> bytes && std::getline(lines, name);) sums[name] += bytes;
    return sums;
  }

 private:
  std::string socket() const { return home_.path() + "/socket"; }

  Command command(const Words& options) const {
    // Debian's redis-tools has the server under this name, and unlike redis-server it starts no service.
    const std::string program = home_.path() + "/redis-server";
    std::filesystem::create_symlink("/usr/bin/redis-check-rdb", program);
    const Words server = {program, "--port", "0",          "--unixsocket", socket(),   "--save",
                          "",      "--dir",  home_.path(), "--logfile",    "/dev/null"};
    if (options.empty()) return {server};
    // With exec, the child is the collector.
    return {Words{"sh", "-c", R"(exec "$@" 2>/dev/null)", "sh", "prefix/bin/shmtrace", "record", "-o",
                  shmtrace_.trace()} +
                options + Words{"--"} + server,
            shmtrace_.probe().environment};
  }

  double cpu_ms() const {
    double sum = 0;
    for (const pid_t pid : pids_) {
      clockid_t clock = 0;
      if (clock_getcpuclockid(pid, &clock) != 0) throw std::runtime_error("redis has ended");
      sum += now_ms(clock);
    }
    return sum;
  }

  Shmtrace shmtrace_;
  Scratch home_{disk_directory()};
  Child child_;
  std::vector<pid_t> pids_;
};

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

}  // namespace

std::vector<Figure> sampled_heap() {
  constexpr int kRounds = 31;
  const OneCpu pinned;
  Redis untraced({});
  Redis sampled({"--malloc", "--sample-bytes", "512K"});
  Redis exact({"--malloc"});
  const auto compare = [&](int requests, int pipeline) {
    const auto ns = medians(kRounds, {[&] { return untraced.serve(requests, pipeline); },
                                      [&] { return sampled.serve(requests, pipeline); }});
    for (int round = 0; round < kRounds; ++round) exact.serve(requests, pipeline);
    return std::pair(ns[0], ns[1]);
  };
  const auto [plain_ns, sampled_ns] = compare(10'000, 1);
  const auto [piped_ns, sampled_piped_ns] = compare(32'000, 16);
  for (Redis* redis : {&untraced, &sampled, &exact}) redis->stop();
  return {
      {"redis at 512K, CPU a request", sampled_ns, "ns", {Target::kTimesPeer, 1.05}, "untraced", plain_ns},
      {"The same, 16 in a pipeline", sampled_piped_ns, "ns", {Target::kNone, 0}, "untraced", piped_ns},
      {"Size of the trace",
       sampled.trace_mib(),
       "MiB",
       {Target::kTimesCheaper, 100},
       "unsampled",
       exact.trace_mib()},
      {"Worst error of the top 3 sites",
       worst_error(exact.sites(), sampled.sites()),
       "%",
       {Target::kAtMost, 20}}};
}

}  // namespace shmtrace::test
