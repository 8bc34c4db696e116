// record --malloc --sample-bytes, on a program whose true figures are known.
#include <cmath>
#include <csignal>
#include <map>
#include <set>

#include "test/heap/refusal.h"

namespace shmtrace::test {
namespace {

constexpr double kSiteBytes = 16 << 20;

/// How many blocks each site of churn.cc allocates.
const std::map<std::string, double> kSiteCalls = {
    {"keep_small", 65536},   {"keep_medium", 2048},    {"keep_large", 16},      {"keep_new", 32768},
    {"keep_unmoved", 4096},  {"drop_malloc", 65536},   {"drop_aligned", 16384}, {"drop_new", 32768},
    {"drop_realloc", 16384}, {"drop_elsewhere", 32768}};

class Sampling : public TracingTest {
 protected:
  /// Sampling is random, so the bound is seven standard deviations: chance passes it once in 10^10 times.
  static void expect_true_figures(const std::string& trace, double interval) {
    std::map<std::string, std::map<std::string, double>> sums;
    const Result report = shmtrace_ok({"report", "--malloc", "--json", trace});
    EXPECT_EQ(report.err, "");
    for (const Value& row : parse_json_lines(report.out)) {
      EXPECT_EQ(row["estimated"].boolean(), interval != 0);
      for (const char* key : {"allocated_bytes", "leaked_bytes", "calls"})
        sums[row["name"].string()][key] += row[key].number();
    }
    const double error = 7 * std::sqrt(interval / kSiteBytes);
    double all_bytes = 0;
    for (const auto& [site, calls] : kSiteCalls) {
      SCOPED_TRACE(site);
      std::map<std::string, double>& found = sums[site];
      EXPECT_NEAR(found["allocated_bytes"] / kSiteBytes, 1, error);
      EXPECT_NEAR(found["calls"] / calls, 1, 1.2 * error);  // drop_realloc's small blocks vary more.
      EXPECT_EQ(found["leaked_bytes"], site.starts_with("keep") ? found["allocated_bytes"] : 0);
      all_bytes += found["allocated_bytes"];
    }
    const auto sites = double(kSiteCalls.size());
    EXPECT_NEAR(all_bytes / kSiteBytes / sites, 1, error / std::sqrt(sites));
  }

  Process start_recording(const Process& app, const std::string& name, const Args& options) {
    Process recorder = start_shmtrace(concat(
        {"record", "--malloc", "--on-full", "wait", "--pid", app.pid_text(), "-o", scratch(name)}, options));
    recorder.wait_for_stderr("recording process");
    return recorder;
  }
  Process start_preloaded() {
    Process app = start("churn", {"obey"}, {.env = {"LD_PRELOAD=" + installed("lib/libshmtrace-malloc.so")}});
    app.expect_line("ready");
    return app;
  }
  static void churn(Process& app) {
    app.write_line("go");
    app.expect_line("done");
  }
};

TEST_F(Sampling, EstimatesAreUnbiasedForEverySizeAndEveryWayOfAllocating) {
  const std::string trace = record_ok({"--malloc", "--sample-bytes", "4K"}, {program("churn")}).directory;
  expect_true_figures(trace, 4096);
}

TEST_F(Sampling, EstimatesHoldOverAnAllocatorWithItsOwnOperators) {
  const Recording recording = record_ok({"--malloc", "--sample-bytes", "8K"}, {program("churn")},
                                        {.env = {"LD_PRELOAD=libjemalloc.so.2"}});
  expect_true_figures(recording.directory, 8192);
}

TEST_F(Sampling, OnlySamplesAndTheirReleasesAreRecorded) {
  const Trace trace = record_ok({"--malloc", "--sample-bytes", "256K"}, {program("churn")}).trace();
  std::set<int64_t> live;
  for (const TraceEvent& event : trace.events) {
    if (!event.name.starts_with("malloc:")) continue;
    if (event.name == "malloc:sample_free") {
      EXPECT_EQ(live.erase(event.integer("ptr")), 1U) << event;
    } else {
      EXPECT_TRUE(event.name == "malloc:sample" || event.name == "malloc:sample_kept") << event;
      live.insert(event.integer("ptr"));
    }
  }
  EXPECT_GT(trace.count("malloc:sample_free"), 150U);
  EXPECT_LT(trace.count("malloc:sample"), 1000U);
}

TEST_F(Sampling, SessionsThatSampleAndOneThatDoesNotEachGetTheirOwnFigures) {
  Process app = start_preloaded();
  Process coarse = start_recording(app, "coarse", {"--sample-bytes", "1M"});
  Process fine = start_recording(app, "fine", {"--sample-bytes", "16K"});
  Process exact = start_recording(app, "exact", {"--stack-depth", "1"});
  churn(app);
  for (Process* recorder : {&coarse, &fine, &exact}) EXPECT_EQ(recorder->stop(SIGINT).status, 0);
  expect_true_figures(scratch("coarse"), 16384);
  expect_true_figures(scratch("fine"), 16384);
  expect_true_figures(scratch("exact"), 0);
}

TEST_F(Sampling, ASessionThatGetsSamplesBesideAllAllocationsCountsEachBlockOnce) {
  Process app = start_preloaded();
  Process sampler = start_recording(app, "sampled", {"--sample-bytes", "16K"});
  Process everything =
      start_shmtrace({"record", "--on-full", "wait", "--pid", app.pid_text(), "-o", scratch("all")});
  everything.wait_for_stderr("recording process");
  churn(app);
  for (Process* recorder : {&sampler, &everything}) EXPECT_EQ(recorder->stop(SIGINT).status, 0);
  EXPECT_TRUE(contains(shmtrace_ok({"report", "-e", "malloc:sample", scratch("all")}).out, "malloc:sample"));
  expect_true_figures(scratch("all"), 0);
}

TEST_F(Sampling, ALaterSessionIsNotHeldToAnEarlierOnesInterval) {
  Process app = start_preloaded();
  for (const std::string interval : {"1G", "16K"}) {
    Process recorder = start_recording(app, interval, {"--sample-bytes", interval});
    churn(app);
    EXPECT_EQ(recorder.stop(SIGINT).status, 0);
  }
  const auto rows = shmtrace_json({"report", "--malloc", scratch("16K")});
  EXPECT_NEAR(rows_with(rows, "name", "keep_medium").at(0)["leaked_bytes"].number() / kSiteBytes, 1, 0.25);
}

TEST_F(Sampling, ABadIntervalIsRefused) {
  expect_refusal(shmtrace({"record", "--sample-bytes", "1M", "--", "true"}), "--sample-bytes needs --malloc");
  for (const char* size : {"0", "2G"})
    expect_refusal(shmtrace({"record", "--malloc", "--sample-bytes", size, "--", "true"}), "--sample-bytes");
}

}  // namespace
}  // namespace shmtrace::test
