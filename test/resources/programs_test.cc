// The preloads beside other allocators and tools, in awkward places, and in real programs from Debian.

#include <netinet/in.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "test/resources/resource_fixture.h"

namespace shmtrace::test {
namespace {

using Preloads = ResourceTest;

const Args kEverything = {"--malloc", "--locks"};

Args numbers_after(const std::string& text, const std::string& label) {
  std::string line = split_lines(text.substr(text.find(label) + label.size())).at(0);
  std::erase(line, ',');
  Args numbers;
  for (size_t at = 0; (at = line.find_first_of("0123456789", at)) != std::string::npos;
       at += numbers.back().size())
    numbers.push_back(line.substr(at, line.find_first_not_of("0123456789", at) - at));
  return numbers;
}

// The functions of the stack of the one allocation of that size.
Args stack_of(const std::vector<Value>& rows, int64_t size) {
  Args names;
  for (const Value& row : rows) {
    if (row["name"].string() != "malloc:malloc" || row["fields"]["size"].integer() != size) continue;
    names.clear();
    for (const Value& frame : row["fields"]["stack"].items()) names.push_back(frame["function"].string());
  }
  return names;
}

TEST_F(Preloads, NothingButThePlantedLeaksIsReportedAndTotalsAgreeWithValgrind) {
  const std::string trace = trace_of({"--malloc"}, {program("leaks"), "alone"});
  Leaks planted = kPlanted;
  planted.erase("leak_in_child");
  EXPECT_EQ(leaks_in(trace), planted);

  std::map<std::string, int64_t> ours;
  for (const Value& row : shmtrace_json({"report", "--malloc", trace})) {
    for (const char* key : {"leaked_blocks", "leaked_bytes", "calls", "allocated_bytes"})
      ours[key] += row[key].integer();
  }
  const std::string theirs = run_ok({"valgrind", program("leaks"), "alone"}).err;
  EXPECT_EQ(numbers_after(theirs, "in use at exit:"),
            (Args{std::to_string(ours["leaked_bytes"]), std::to_string(ours["leaked_blocks"])}));
  // So the tracer's own work is not among them. Its thread-local storage makes each new thread's table
  // longer.
  const Args usage = numbers_after(theirs, "total heap usage:");
  EXPECT_EQ(std::stol(usage.at(0)), ours["calls"]);
  EXPECT_NEAR(std::stod(usage.at(2)), static_cast<double>(ours["allocated_bytes"]), 3 * 64);
}

TEST_F(Preloads, ItWorksOverJemallocAndKeepsTheUsersOwnPreload) {
  const ProcessOptions jemalloc{.env = {"LD_PRELOAD=libjemalloc.so.2"}};
  const std::string trace = trace_of(kEverything, {program("leaks")}, jemalloc);
  EXPECT_EQ(leaks_in(trace), kPlanted);
  // jemalloc's own operators, which do not call malloc.
  EXPECT_GE(read_trace(trace).count("malloc:new"), 5U);
  EXPECT_TRUE(
      contains(record_command(kEverything, {"printenv", "LD_PRELOAD"}, jemalloc).out, ":libjemalloc.so.2"));
}

TEST_F(Preloads, AFailedReallocKeepsItsBlockAndRecordingGoesOnAfterBadAlloc) {
  const Recording recording = record_command({"--malloc"}, {program("leaks"), "fail"});
  EXPECT_EQ(recording.out, "started\ncaught\n") << recording;
  Leaks planted = kPlanted;
  planted["leak_malloc"] = {2, 2002};
  planted["leak_after_failed_realloc"] = {1, 1013};
  EXPECT_EQ(leaks_in(recording.directory), planted);
}

TEST_F(Preloads, TheCallerAloneStillLooksPastStrdupAndOperatorNew) {
  EXPECT_EQ(leaks_in(trace_of({"--malloc", "--stack-depth", "1"}, {program("leaks")})), kPlanted);
}

TEST_F(Preloads, ClangsUnoptimisedTemplatesAreNotBlamedAndNamesOutliveTheBinary) {
  run_ok({"clang++", "-std=c++17", "-g", "-O0", runfile("test/resources/leaks.cc"), "-o", scratch("leaks")});
  const std::string trace = trace_of({"--malloc"}, {scratch("leaks")});
  ASSERT_EQ(unlink(scratch("leaks").c_str()), 0);
  EXPECT_EQ(leaks_in(trace), kPlanted);
  EXPECT_GT(row_named(shmtrace_json({"report", "--malloc", trace}), "leak_vector")["line"].integer(), 0);
}

TEST_F(Preloads, AllocationInAwkwardPlacesNeitherRecursesNorDeadlocks) {
  const Recording recording = record_command(kEverything, {program("awkward"), program("plugin.so")},
                                             {.env = {"LD_PRELOAD=" + program("greedy_dlsym.so")}});
  ASSERT_EQ(recording.status, 0) << recording;
  EXPECT_EQ(recording.out, "done\n");

  Leaks leaks = leaks_in(recording.directory);
  EXPECT_EQ(leaks, (Leaks{{"leak_before_libraries", {1, 11}},
                          {"leak_in_handler", {1, 12}},
                          {"leak_in_fork_handler", {30, 390}},
                          {"leak_on_fiber", {1, 14}},
                          {"leak_deep_down", {1, 15}},
                          {"recurse", {1, 16}},
                          {"lie_about_frame", {1, 17}},
                          {"leak_in_constructor", {1, 19}}}));
}

TEST_F(Preloads, AWrongUnwindTableThatLeadsToAnUnmappedStackDoesNotCrashTheProgram) {
  Leaks leaks = leaks_in(trace_of({"--malloc"}, {program("fibers")}));
  EXPECT_EQ(leaks["leak_across_pages"].first, 2);
  EXPECT_EQ(leaks["leak_with_frame_at"].first, 32);
}

TEST_F(Preloads, ACxxHostsFirstNewNeitherWaitsForTheLoaderNorClearsItsError) {
  const Recording recording = record_command({"--malloc"}, {program("awkward"), program("plugin.so")},
                                             {.env = {"LD_PRELOAD=libstdc++.so.6"}});
  EXPECT_EQ(recording.out, "done\n") << recording;
}

TEST_F(Preloads, ABlockFreedBehindItsBackMakesTheLeaksDoubtful) {
  write_file(scratch("a.c"),
             "void* malloc(unsigned long); void __libc_free(void*);\n"
             "int main(void) { for (int i = 0; i < 3; ++i) __libc_free(malloc(9)); __builtin_trap(); }\n");
  run_ok({"gcc", scratch("a.c"), "-o", scratch("behind")});
  const Recording recording = record_command({"--malloc"}, {scratch("behind")});
  EXPECT_TRUE(contains(recording.err, "behind was killed by signal "));
  EXPECT_TRUE(contains(shmtrace_ok({"report", "--malloc", recording.directory}).err, "leaks may be false"));
}

TEST_F(Preloads, StacksAreFollowedWithoutFramePointersToABoundedDepth) {
  const Args command = {program("awkward"), program("plugin.so")};
  const auto rows = shmtrace_json(
      {"print", "-e", "malloc:malloc", "--filter", "size < 18", trace_of({"--malloc"}, command)});
  Args deep = stack_of(rows, 15);
  deep.resize(5);
  EXPECT_EQ(deep, (Args{"leak_deep_down", "with_alloca", "realigned", "with_large_frame", "main"}));
  EXPECT_EQ(stack_of(rows, 15).back(), "_start");
  EXPECT_EQ(stack_of(rows, 16), Args(24, "recurse"));
  const auto deeper = shmtrace_json({"print", "-e", "malloc:malloc", "--filter", "size == 16",
                                     trace_of({"--malloc", "--stack-depth", "64"}, command)});
  EXPECT_EQ(stack_of(deeper, 16), Args(64, "recurse"));
}

TEST_F(Preloads, AConditionWaitRecordsItsReleaseThoughNoOtherMarkerIsOn) {
  const auto releases = [&](const char* markers) {
    const Args command = {"env", "LD_PRELOAD=" + installed("lib/libshmtrace-locks.so"), program("threads"),
                          "kinds"};
    return record_ok({"-e", markers}, command).trace().count("lock:release");
  };
  const size_t all = releases("lock:*");
  EXPECT_GT(all, 0U);
  EXPECT_EQ(releases("lock:release"), all);
}

TEST_F(Preloads, AStaticOrSetuidProgramOrOneWithItsOwnMallocGetsAClearMessage) {
  write_file(scratch("a.c"), "int main(void) { return 3; }\n");
  run_ok({"gcc", "-static", scratch("a.c"), "-o", scratch("static")});
  const Recording linked = record_command({"--malloc"}, {scratch("static")});
  EXPECT_EQ(linked.status, 3);
  EXPECT_TRUE(contains(linked.err, "it is static, so it takes no preload"));

  write_file(scratch("b.c"), "void* malloc(unsigned long n) { return 0; }\n");
  run_ok({"gcc", scratch("a.c"), scratch("b.c"), "-o", scratch("own")});
  EXPECT_TRUE(contains(record_command({"--malloc"}, {scratch("own")}).err, "a malloc of its own"));

  if (geteuid() != 0) GTEST_SKIP() << "only root can make a program setuid to another user";
  ASSERT_EQ(chown(scratch("own").c_str(), kNobody, kNobody), 0);
  ASSERT_EQ(chmod(scratch("own").c_str(), 04755), 0);
  EXPECT_TRUE(contains(record_command({"--locks"}, {scratch("own")}).err,
                       "it is setuid or setgid, so it takes no preload"));
}

TEST_F(Preloads, WhereTheKernelRefusesSchedItSaysWhyAndRecordsTheRest) {
  const Recording recording = record_command({"--sched", "--malloc"}, {program("leaks")},
                                             {.before_exec = forbid({SYS_perf_event_open})});
  EXPECT_EQ(recording.status, 0);
  EXPECT_TRUE(
      contains(recording.err, "recording without --sched: perf_event_open: Operation not permitted; "));
  EXPECT_EQ(leaks_in(recording.directory), kPlanted);
}

using Perf = SchedTest;

TEST_F(Perf, SchedNeedsNoRoot) {
  if (std::stoi(read_file("/proc/sys/kernel/perf_event_paranoid")) > 2)
    GTEST_SKIP() << "this kernel keeps perf events for root";
  ASSERT_EQ(chmod(scratch().c_str(), 0777), 0);
  run_ok({"cp", "-rL", installed("bin"), installed("lib"), scratch()});
  run_ok({scratch("bin/shmtrace"), "record", "--sched", "-o", scratch("trace"), "--", "sleep", "0.01"},
         {.env = {"SHMTRACE_DIR=" + scratch("memory")}, .before_exec = drop_root_to(kNobody)});
  EXPECT_GE(read_trace(scratch("trace")).count("sched:sleep"), 1U);
}

// The recipe in docs/resources.md.
TEST_F(Perf, APerfRecordingOfTheSameRunLinesUpWithTheTrace) {
  run_ok({"perf",
          "record",
          "-N",
          "-B",
          "-k",
          "CLOCK_MONOTONIC",
          "-e",
          "cpu-clock:u",
          "-F",
          "4000",
          "--switch-events",
          "-o",
          scratch("perf.data"),
          "--",
          installed("bin/shmtrace"),
          "record",
          "-o",
          scratch("trace"),
          "--",
          program("threads"),
          "sched"});
  const TraceEvents naps = read_trace(scratch("trace")).named("t:nap");
  ASSERT_EQ(naps.size(), 8U);
  // Each 5 ms nap must hold its own sleep and waking, which are microseconds from its ends.
  std::vector<uint64_t> sleeps;
  std::vector<uint64_t> wakings;
  for (const std::string& line : split_lines(run_ok({"perf", "script", "-i", scratch("perf.data"), "--ns",
                                                     "--show-switch-events", "-F", "tid,time"})
                                                 .out)) {
    const Args numbers = numbers_after(line, "");
    if (std::stoi(numbers.at(0)) != naps[0].tid) continue;
    const uint64_t time = std::stoull(numbers.at(1) + numbers.at(2));
    if (contains(line, "SWITCH OUT") && !contains(line, "preempt")) sleeps.push_back(time);
    if (contains(line, "SWITCH IN")) wakings.push_back(time);
  }
  for (size_t i = 0; i < naps.size(); i += 2) {
    const auto sleep = std::lower_bound(sleeps.begin(), sleeps.end(), naps[i].time);
    ASSERT_NE(sleep, sleeps.end());
    const auto waking = std::lower_bound(wakings.begin(), wakings.end(), *sleep);
    ASSERT_NE(waking, wakings.end());
    EXPECT_LT(*waking, naps[i + 1].time);
  }
}

class RealPrograms : public ResourceTest {
 protected:
  static std::set<std::string> allocating_processes(const Recording& recording, size_t* count = nullptr) {
    EXPECT_TRUE(contains(recording.err, " 0 lost"));
    EXPECT_FALSE(contains(recording.err, "untraced"));
    EXPECT_EQ(run_ok({"babeltrace2", "-o", "dummy", recording.directory}).err, "");
    std::set<std::string> names;
    std::set<int64_t> pids;
    for (const Value& row : shmtrace_json({"report", "--malloc", "--top", "1", recording.directory})) {
      names.insert(row["process"].string());
      pids.insert(row["pid"].integer());
    }
    if (count != nullptr) *count = pids.size();
    return names;
  }

  // Runs a script in two new folders.
  Recording expect_same(const std::string& script, int status) {
    for (const char* folder : {"plain", "traced"}) EXPECT_EQ(mkdir(scratch(folder).c_str(), 0700), 0);
    const Args home = {"HOME=" + scratch(), "PATH=/usr/bin:/bin"};
    const Result plain = run({"sh", "-ec", script}, {.env = home, .directory = scratch("plain")});
    Recording traced =
        record_command(kEverything, {"sh", "-ec", script}, {.env = home, .directory = scratch("traced")});
    EXPECT_EQ(plain.status, status) << plain;
    EXPECT_EQ(traced.status, status) << traced;
    EXPECT_NE(plain.out, "");
    EXPECT_EQ(traced.out, plain.out);
    EXPECT_EQ(traced.err.substr(0, traced.err.find("shmtrace: ")), plain.err);
    return traced;
  }
};

TEST_F(RealPrograms, GitCommitsPacksAndSearchesAsUntraced) {
  const Recording recording = expect_same(R"(
    export GIT_AUTHOR_DATE='2020-01-01 00:00Z' GIT_COMMITTER_DATE='2020-01-01 00:00Z'
    git init -q -b main . && cp /usr/include/std*.h . && git add .
    git -c user.name=test -c user.email=test@localhost commit -qm first
    git gc -q && git log --stat && git grep --threads 3 -c extern && git show no-such-commit)",
                                          128);
  EXPECT_TRUE(allocating_processes(recording).contains("git"));
}

TEST_F(RealPrograms, PythonsMultiprocessingWorksAsUntraced) {
  const Recording recording = expect_same(R"(python3 -c '
import math, multiprocessing, sys
for method in "fork", "spawn":
    with multiprocessing.get_context(method).Pool(2) as pool:
        print(pool.map(math.factorial, range(30)))
sys.exit(7)')",
                                          7);
  size_t processes = 0;
  allocating_processes(recording, &processes);
  EXPECT_GE(processes, 4U);
}

TEST_F(RealPrograms, AParallelMakeBuildsTheSameProgram) {
  const Recording recording = expect_same(R"(
    for n in a b c; do echo "int $n(int x) { return x + x; }" > $n.c; done
    echo 'int a(int); int main(void) { return a(2); }' > app.c
    echo 'app: app.o a.o b.o c.o' > Makefile
    make -s -j4 CC=gcc && cksum app && ./app)",
                                          4);
  const auto names = allocating_processes(recording);
  for (const char* name : {"make", "gcc", "cc1", "as", "ld"}) EXPECT_TRUE(names.contains(name)) << name;
}

sockaddr_in free_loopback_address() {
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  socklen_t size = sizeof address;
  const int fd = socket(AF_INET, SOCK_STREAM, 0);
  EXPECT_EQ(bind(fd, reinterpret_cast<sockaddr*>(&address), size), 0);
  EXPECT_EQ(getsockname(fd, reinterpret_cast<sockaddr*>(&address), &size), 0);
  close(fd);
  return address;
}

// The body; empty if nobody listens.
std::string fetch(const sockaddr_in& address, const std::string& path) {
  const int fd = socket(AF_INET, SOCK_STREAM, 0);
  const std::string request = "GET " + path + "\r\n";
  std::string reply;
  if (connect(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
      write(fd, request.data(), request.size()) > 0) {
    char buffer[4096];
    for (ssize_t size = 0; (size = read(fd, buffer, sizeof buffer)) > 0;) reply.append(buffer, size);
  }
  close(fd);
  return reply;
}

TEST_F(RealPrograms, NginxServesTheSameFromWorkersThatDropToAnotherUser) {
  ASSERT_EQ(chmod(scratch().c_str(), 0755), 0);
  const auto serve = [&](const Args& wrapper) {
    const sockaddr_in address = free_loopback_address();
    std::string temporary;
    for (const std::string kind : {"client_body", "proxy", "fastcgi", "uwsgi", "scgi"})
      temporary += kind + "_temp_path temp; ";
    write_file(scratch("nginx.conf"),
               "daemon off; worker_processes 2; pid pid; events {} http { access_log off; " + temporary +
                   "server { listen 127.0.0.1:" + std::to_string(ntohs(address.sin_port)) +
                   "; root /usr/include; } }");
    Process server(concat(wrapper, {"/usr/sbin/nginx", "-p", scratch(), "-c", "nginx.conf", "-e", "stderr"}));
    wait_until([&] { return !fetch(address, "/stdio.h").empty(); }, "nginx to answer");
    for (int i = 0; i < 100; ++i) EXPECT_EQ(fetch(address, "/stdio.h"), read_file("/usr/include/stdio.h"));
    kill(std::stoi(read_file(scratch("pid"))), SIGQUIT);
    return server.wait();
  };
  const Result plain = serve({});
  const Recording traced{
      serve({installed("bin/shmtrace"), "record", "--malloc", "--locks", "-o", scratch("trace"), "--"}),
      scratch("trace")};
  EXPECT_EQ(plain.status, 0) << plain;
  EXPECT_EQ(traced.status, 0) << traced;
  size_t processes = 0;
  EXPECT_EQ(allocating_processes(traced, &processes), std::set<std::string>{"nginx"});
  EXPECT_EQ(processes, 3U);
}

}  // namespace
}  // namespace shmtrace::test
