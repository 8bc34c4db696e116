// Everything at once, for SOAK_SECONDS: processes fork, exec and are killed, sessions come and go, markers
// are toggled, a collector is killed and restarted, and traces rotate. `./dev soak` runs it for ten minutes.

#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <map>
#include <random>

#include "test/soak/ledger.h"
#include "test/support/support.h"

namespace shmtrace::test {
namespace {

// Each thing that must level off, as it was in each round.
using Samples = std::map<std::string, std::vector<int64_t>>;

void sample_process(Samples& samples, const std::string& who, const std::string& pid) {
  const std::string status = read_file("/proc/" + pid + "/status");
  const std::string label = "RssAnon:";
  samples[who + " KiB"].push_back(std::stoll(status.substr(status.find(label) + label.size())));
  samples[who + " descriptors"].push_back(std::ssize(list_directory("/proc/" + pid + "/fd")));
}

void sample_directory(Samples& samples, const std::string& directory) {
  int64_t bytes = 0;
  const Args names = list_directory(directory);
  for (const std::string& name : names) {
    struct stat status {};
    if (stat((directory + "/" + name).c_str(), &status) == 0) bytes += 512 * status.st_blocks;
  }
  samples["shared KiB"].push_back(bytes / 1024);
  samples["shared files"].push_back(std::ssize(names));
}

// The middle of the run against its end. The slack is for a short run, in which little has settled.
void expect_level(const Samples& samples) {
  for (auto [what, values] : samples) {
    const size_t third = values.size() / 3;
    const auto median_from = [&, &values = values](size_t first) {
      std::sort(&values[first], &values[first] + third);
      return values[first + third / 2];
    };
    const int64_t middle = median_from(third);
    const int64_t end = median_from(2 * third);
    std::printf("%-24s %8ld in the middle, %8ld at the end\n", what.c_str(), middle, end);
    // Up to 128 crashed processes' segments are kept on purpose, and a short run is still gathering them.
    constexpr int64_t kSegments = 128 + 50 + 16;
    const int64_t kept = what == "shared files" ? kSegments : what == "shared KiB" ? kSegments * 128 : 0;
    EXPECT_LE(end, std::max(kept, middle + middle / 4 + (what.ends_with("KiB") ? 512 : 0))) << what;
  }
}

class Soak : public TracingTest {
 protected:
  void expect_every_event(const std::string& directory) {
    const std::string bytes = read_file(scratch("ledger"));
    const auto& ledger = *reinterpret_cast<const Ledger*>(bytes.data());
    std::vector<int> seen(ledger.count);
    uint64_t events = 0;
    for (const std::string& chunk : list_directory(directory)) {
      if (!chunk.starts_with("chunk-")) continue;
      const Trace trace = read_trace(directory + "/" + chunk);
      ASSERT_EQ(trace.lost, 0U) << chunk;
      for (const TraceEvent& event : trace.named("soak:n")) {
        const Value fields = event.fields();
        const int64_t row = fields["row"].integer();
        ASSERT_EQ(fields["n"].integer(), seen.at(row)++) << event;
        ASSERT_EQ(event.pid, ledger.rows[row].pid) << event;
        ++events;
      }
    }
    int killed = 0;
    for (int row = 0; row < ledger.count; ++row) {
      const LedgerRow& counted = ledger.rows[row];
      killed += 1 - counted.left;
      ASSERT_GE(seen[row], counted.emitted) << "process " << counted.pid;
      ASSERT_LE(seen[row], counted.emitted + 1 - counted.left) << "process " << counted.pid;
    }
    std::printf("%lu events of %d process images, %d of them killed, in %zu chunks\n", events, ledger.count,
                killed, list_directory(directory).size() - 1);
    EXPECT_GT(killed, 0);
  }
};

TEST_F(Soak, EveryEventIsAccountedForAndMemoryDescriptorsAndSharedFilesLevelOff) {
  const char* chosen = getenv("SOAK_SECONDS");
  const uint64_t until = now_ns() + std::stoull(chosen != nullptr ? chosen : "6") * 1'000'000'000;
  for (const char* session : {"judged", "steady"}) shmtrace_ok({"create", session, "--on-full", "discard"});
  const Args judged = {"-s", "judged", "--rotate-size", "128K"};
  Process collector = start_collector(scratch("judged"), judged);
  Process steady =
      start_collector(scratch("steady"), {"-s", "steady", "--rotate-size", "64K", "--keep", "2"});
  for (const char* session : {"judged", "steady"}) {
    shmtrace_ok({"enable", "soak:*", "-s", session});
    shmtrace_ok({"start", session});
  }
  Process herd = start("herd", {scratch("ledger")});
  const std::string oldest = herd.read_line();

  std::mt19937 random(1);
  Samples samples;
  int rounds = 0;
  for (; rounds < 12 || now_ns() < until; ++rounds) {
    const std::string passing = "passing-" + std::to_string(rounds);
    const bool streams = random() % 2 == 0;
    shmtrace_ok(concat({"create", passing}, streams ? Args{"-o", scratch("passing"), "--force"} : Args{}));
    shmtrace_ok({"enable", "*", "-s", passing});
    shmtrace_ok({"start", passing});
    shmtrace_ok({random() % 2 == 0 ? "enable" : "disable", "toggled:*", "-s", "judged"});
    if (random() % 2 == 0) {
      ASSERT_EQ(collector.stop(SIGKILL).signal, SIGKILL);
      shmtrace_ok({"list"});
      collector = start_collector(scratch("judged"), judged);
    }
    shmtrace_ok({"record", "--pid", oldest, "--duration", "100ms", "-o", scratch("brief"), "--force"});
    shmtrace_ok({"destroy", passing});
    if (streams) read_trace(scratch("passing"));

    for (const char* session : {"judged", "steady"}) shmtrace_ok({"flush", session});
    sample_process(samples, "collector", steady.pid_text());
    sample_process(samples, "program", oldest);
    sample_directory(samples, shm_dir());
  }

  EXPECT_EQ(herd.finish().status, 0);
  for (const char* session : {"judged", "steady"}) shmtrace_ok({"destroy", session});
  EXPECT_EQ(collector.wait().status, 0);
  EXPECT_TRUE(contains(steady.wait().err, " 0 lost"));
  std::printf("%d rounds\n", rounds);
  expect_every_event(scratch("judged"));
  expect_level(samples);
  shmtrace_ok({"clean"});
  EXPECT_EQ(list_directory(shm_dir()), Args{"control"});
}

}  // namespace
}  // namespace shmtrace::test
