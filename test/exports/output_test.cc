// How every export treats its output.

#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "test/exports/export_fixture.h"

namespace shmtrace::test {
namespace {

const Args kFormats = {"perfetto", "chrome", "flamegraph", "folded", "pprof",
                       "lttng",    "spans",  "otlp",       "csv"};

class OutputTest : public ExportTest {
 protected:
  Result run_export(const std::string& format, const std::string& path, const Args& more = {},
                    const ProcessOptions& options = {}) const {
    return shmtrace(concat({"export", "--format", format, "-o", path, trace_}, more), options);
  }

  const std::string trace_ = hostile_trace();
};

TEST_F(OutputTest, AnExistingExportIsReplacedOnlyWhenAsked) {
  for (const std::string& format : kFormats) {
    const std::string file = scratch(format) + (format == "lttng" ? "/events" : "");
    EXPECT_TRUE(contains(run_export(format, scratch(format)).err, "wrote " + scratch(format) + ": 5 events"));
    const std::string whole = read_file(file);
    write_file(file, "mine");
    const Result refused = run_export(format, scratch(format));
    EXPECT_EQ(refused.status, 1);
    EXPECT_TRUE(contains(refused.err, "replace it with --force"));
    EXPECT_EQ(read_file(file), "mine");
    EXPECT_EQ(run_export(format, scratch(format), {"--force"}).status, 0);
    EXPECT_EQ(read_file(file), whole);
    if (format == "lttng") continue;
    EXPECT_EQ(exported(format, {trace_}), whole);
  }
}

TEST_F(OutputTest, ATellingExtensionStandsForTheFormat) {
  for (const auto& [name, format] : {std::pair("a.pftrace", "perfetto"),
                                     {"a.json", "chrome"},
                                     {"a.svg", "flamegraph"},
                                     {"a.folded", "folded"},
                                     {"a.csv", "csv"}}) {
    shmtrace_ok({"export", "-o", scratch(name), trace_});
    EXPECT_EQ(read_file(scratch(name)), exported(format, {trace_}));
  }
  EXPECT_EQ(read_file(export_to("b.svg", "csv", {trace_})), exported("csv", {trace_}));
  const Result refused = shmtrace({"export", "-o", scratch("a.txt"), trace_});
  EXPECT_EQ(refused.status, 2);
  EXPECT_TRUE(contains(refused.err, "give --format"));
}

TEST_F(OutputTest, ForceNeverRemovesATraceOrSomeoneElsesFiles) {
  const Args before = list_directory(trace_);
  EXPECT_TRUE(contains(run_export("lttng", trace_, {"--force"}).err, "is not an earlier export"));
  EXPECT_TRUE(contains(run_export("csv", trace_, {"--force"}).err, "is a directory"));
  EXPECT_TRUE(contains(run_export("csv", trace_ + "/metadata", {"--force"}).err, "is inside a trace"));
  EXPECT_EQ(list_directory(trace_), before);

  const std::string directory = export_to("ust/", "lttng", {trace_});
  write_file(directory + "symbols/notes", "mine");
  EXPECT_TRUE(
      contains(run_export("lttng", directory, {"--force"}).err, "symbols/notes' is no part of an export"));
  EXPECT_EQ(list_directory(directory + "symbols"), (Args{"names.txt", "notes"}));
}

TEST_F(OutputTest, AFailedExportLeavesNothingAndSparesTheOldFile) {
  const ProcessOptions cramped{.before_exec = [] {
    const rlimit limit{64, 64};
    setrlimit(RLIMIT_FSIZE, &limit);
  }};
  write_file(scratch("old"), "mine");
  for (const std::string& format : kFormats) {
    const Result result =
        run_export(format, scratch(format == "lttng" ? "new" : "old"), {"--force"}, cramped);
    EXPECT_EQ(result.status, 1);
    EXPECT_TRUE(contains(result.err, "File too large"));
    EXPECT_EQ(list_directory(scratch()), (Args{"hostile", "old"}));
    EXPECT_EQ(read_file(scratch("old")), "mine");
  }
  EXPECT_TRUE(contains(run_export("csv", "-", {}, {.stdout_file = "/dev/full"}).err, "No space left"));
  EXPECT_TRUE(contains(run_export("csv", scratch("no/such")).err, "cannot create '" + scratch("no/such")));
}

TEST_F(OutputTest, AnInterruptedExportLeavesNothing) {
  // It cannot finish: it warns of each pattern before it commits, and those fill a pipe that nobody reads.
  Args patterns;
  for (int i = 0; i < 40; ++i)
    patterns = concat(patterns, {"-e", std::string(4000, 'x') + std::to_string(i)});
  ASSERT_EQ(mkfifo(scratch("pipe").c_str(), 0600), 0);
  Process holder({"sh", "-c", "exec 3<>\"$0\"; echo open; read line", scratch("pipe")});
  holder.expect_line("open");
  Process exporter =
      start_shmtrace(concat({"export", "--format", "lttng", "-o", scratch("ust"), trace_}, patterns),
                     {.stderr_file = scratch("pipe")});
  wait_until([&] { return exists(scratch("ust.partial-" + exporter.pid_text() + "/metadata")); },
             "the export to start");
  EXPECT_EQ(exporter.stop(SIGINT).signal, SIGINT);
  EXPECT_EQ(list_directory(scratch()), (Args{"hostile", "pipe"}));
}

TEST_F(OutputTest, AClosedPipeEndsItQuietly) {
  const ProcessOptions closed{.before_exec = [] {
    int ends[2];
    if (pipe(ends) != 0 || dup2(ends[1], STDOUT_FILENO) < 0 || close(ends[0]) != 0) _exit(99);
  }};
  const Result result = run_export("csv", "-", {}, closed);
  EXPECT_EQ(result.signal, SIGPIPE);
  EXPECT_EQ(result.err, "");
}

TEST_F(OutputTest, ADamagedTraceGivesWhatIsSoundAndStatusOne) {
  UsTraceMaker maker(scratch("trace"));
  maker.add(1, "a:sound").done();
  const std::string lane = maker.add(2, "a:torn").done() + "/merged-00";
  ASSERT_EQ(truncate(lane.c_str(), off_t(read_file(lane).size() - 1)), 0);
  const Result result = shmtrace({"export", "--format", "csv", "-o", scratch("out"), scratch("trace")});
  EXPECT_EQ(result.status, 1);
  EXPECT_TRUE(contains(result.err, "merged-00"));
  EXPECT_TRUE(contains(read_file(scratch("out")), "a:sound"));
}

TEST_F(OutputTest, ImpossibleRequestsAreUsageErrors) {
  EXPECT_EQ(run_export("lttng", "-").status, 2);
  EXPECT_EQ(run_export("pdf", "-").status, 2);
  EXPECT_EQ(run_export("csv", "-", {"--malloc"}).status, 2);
  EXPECT_EQ(run_export("folded", "-", {"--malloc", "--locks"}).status, 2);
}

}  // namespace
}  // namespace shmtrace::test
