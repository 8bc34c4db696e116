// Large numbers, other users, namespaces, and clients of the installed control library.
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <set>

#include "test/sessions/session_fixture.h"

namespace shmtrace::test {
namespace {

using ScaleTest = SessionFixture;

TEST_F(ScaleTest, EnableRacingWithAThousandStartsMissesNone) {
  constexpr size_t kRacers = 1000;
  constexpr size_t kMarkers = 4;
  begin("s", {"race:none"});
  Process launcher = start("puppet", {"launch 1000"});
  std::vector<uint64_t> started;
  std::vector<uint64_t> returned;
  while (started.size() < kRacers) {
    started.push_back(std::stoull(launcher.read_line()));
    if (started.size() % 100 != 1 || returned.size() == kMarkers) continue;
    shmtrace_ok({"enable", "-s", "s", "race:" + std::to_string(returned.size())});
    returned.push_back(now_ns());
  }
  ASSERT_EQ(launcher.finish().status, 0);
  const Trace trace = end("s");
  for (size_t marker = 0; marker < kMarkers; ++marker) {
    const Numbers numbers = trace.values("race:" + std::to_string(marker), "n");
    const std::set<int64_t> seen(numbers.begin(), numbers.end());
    for (int64_t n = 0; n < int64_t{kRacers}; ++n) {
      ASSERT_TRUE(started[n] < returned[marker] || seen.contains(n))
          << "racer " << n << " began after " << marker;
      ASSERT_TRUE(seen.contains(-1 - n)) << "racer " << n << " never got marker " << marker;
    }
  }
}

TEST_F(ScaleTest, FiftyThousandMarkersAreListedAndWork) {
  constexpr size_t kMarkers = 50'000;
  Process app = start("many_markers");
  app.expect_line("ready");
  begin("s", {"*"});
  // babeltrace2 takes many seconds over 50,000 kinds of event, so it judges a trace of the last 1,000.
  begin("last", {"many:49???"});
  EXPECT_TRUE(fails(shmtrace({"enable", "-s", "s", "many:49999x"}), 0, "did you mean 'many:49999'"));
  const Args rows = split_lines(shmtrace_ok({"list", "--json"}).out);
  ASSERT_EQ(rows.size(), kMarkers);
  for (const std::string& row : rows) ASSERT_TRUE(contains(row, "\"enabled\":true"));
  app.write_line();
  app.expect_line("done");
  EXPECT_EQ(end("last").values("many:*", "n"), iota(1000, 49'000));
  shmtrace_ok({"destroy", "s"});
  size_t n = 0;
  for (const std::string& row : split_lines(shmtrace_ok({"print", "--json", scratch("s")}).out)) {
    if (!contains(row, "\"name\":\"many:")) continue;
    ASSERT_TRUE(contains(row, "\"many:" + std::to_string(n) + "\""));
    ASSERT_TRUE(contains(row, "{\"n\":" + std::to_string(n++) + "}"));
  }
  EXPECT_EQ(n, kMarkers);
}

using InstalledLibraryTest = SessionFixture;

TEST_F(InstalledLibraryTest, ProgramsInCAndCxxTraceThemselvesWhole) {
  const ProcessOptions tools = {.env = {"PKG_CONFIG_PATH=" + installed("lib/pkgconfig")}};
  for (const auto& [compiler, source] :
       {std::pair("cc -std=c11", "self_control.c"), std::pair("c++ -std=c++17", "self_control.cc")}) {
    SCOPED_TRACE(source);
    const std::string build =
        std::string(compiler) +
        " -Wall -Wextra -Werror -o \"$0\" \"$1\" $(pkg-config --cflags --libs shmtrace shmtrace-control)";
    run_ok({"sh", "-c", build, scratch("client"), runfile(std::string("test/sessions/") + source)}, tools);
    const Result result = run({scratch("client"), scratch(source)});
    ASSERT_EQ(result.status, 0) << result;
    const Trace trace = read_trace(scratch(source));
    for (const char* name : {"self:a", "self:b", "self:c"}) EXPECT_EQ(trace.values(name, "n"), iota(100));
    EXPECT_EQ(trace.count("self:off"), 0U);
    EXPECT_EQ(trace.count("shmtrace:statedump_end"), 1U);
    EXPECT_TRUE(fails(run({scratch("client"), scratch(source)}), 1, "error 1: "));
    EXPECT_TRUE(shmtrace_json({"status"}).empty());
  }
}

using NamespaceTest = SessionFixture;

TEST_F(NamespaceTest, TwoProcessesWithPidOneAreToldApart) {
  const Args unshare = {"unshare", "--pid", "--fork", "--kill-child", "--mount-proc"};
  if (run(concat(unshare, {"true"})).status != 0) GTEST_SKIP() << "needs the right to make pid namespaces";
  Puppet first(concat(unshare, {program("puppet")}), {});
  Puppet second(concat(unshare, {program("puppet")}), {});
  const std::vector<Value> rows = rows_with(shmtrace_json({"list"}), "name", "net:rx");
  ASSERT_EQ(rows.size(), 2U);
  const auto outer_pid = [&](size_t i) { return static_cast<pid_t>(rows[i]["pid"].integer()); };

  begin("s", {"net:rx", "--pid", std::to_string(outer_pid(1))});
  shmtrace_ok({"enable", "-s", "s", "net:tx"});
  shmtrace_ok({"clean"});
  EXPECT_EQ(enabled(outer_pid(0)), Args{"net:tx"});
  EXPECT_EQ(enabled(outer_pid(1)), (Args{"net:rx", "net:tx"}));
  EXPECT_EQ(status("s")["processes_running"].integer(), 2);
  EXPECT_EQ(first.order("emit 1"), 1);
  EXPECT_EQ(second.order("emit 2"), 1);
  second.order("spawn 3");
  const Trace trace = end("s");
  EXPECT_EQ(trace.values("net:rx", "n"), (Numbers{2, 3}));
  const TraceEvents sent = trace.named("net:tx");
  ASSERT_EQ(values(sent, "n"), (Numbers{1, 2, 3}));
  EXPECT_NE(sent[0].image, sent[1].image);
}

/// Runs as root on a /dev/shm of its own, with copies of the programs that any user can run.
class UserTest : public SessionFixture {
 protected:
  static constexpr uid_t kOwner = kNobody;
  static constexpr uid_t kStranger = 61001;
  static constexpr char kPuppet[] = "/dev/shm/puppet";
  static constexpr char kTool[] = "/dev/shm/tool";
  static constexpr char kOwnersDirectory[] = "/dev/shm/shmtrace-65534";

  void SetUp() override {
    mounted_ = geteuid() == 0 && unshare(CLONE_NEWNS) == 0 &&
               mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
               mount("tmpfs", "/dev/shm", "tmpfs", 0, "mode=1777") == 0;
    if (!mounted_) GTEST_SKIP() << "needs root, and the right to mount";
    unsetenv("SHMTRACE_DIR");
    run_ok({"install", program("puppet_static"), kPuppet});
    run_ok({"install", installed("bin/shmtrace"), kTool});
  }
  void TearDown() override {
    if (!mounted_) return;
    shmtrace({"destroy", "s", "--user", "nobody"});
    umount2("/dev/shm", MNT_DETACH);
  }

  static ProcessOptions as(uid_t user, const Args& env = {}) {
    return {.env = env, .directory = "/", .before_exec = drop_root_to(user)};
  }
  static void make_directory(const std::string& path, uid_t owner, mode_t mode) {
    ASSERT_TRUE(mkdir(path.c_str(), 0) == 0 && chown(path.c_str(), owner, owner) == 0 &&
                chmod(path.c_str(), mode) == 0);
  }
  static void make_symlink(const char* target, const char* path, uid_t owner) {
    ASSERT_TRUE(symlink(target, path) == 0 && lchown(path, owner, owner) == 0);
  }

  /// The tools say why, the program runs untraced, and neither writes in `real_path`.
  static void expect_refused(const std::string& path, const std::string& real_path, const char* cause) {
    const ProcessOptions options = as(kOwner, {"SHMTRACE_DIR=" + path, "SHMTRACE_ENABLE=*"});
    EXPECT_TRUE(fails(run({kTool, "enable", "*"}, options), 1, cause));
    EXPECT_TRUE(fails(shmtrace({"list", "--user", "nobody"}, {.env = options.env}), 1, cause));
    const Result result = run({kPuppet, "emit 1", "fork 2"}, options);
    EXPECT_EQ(result.status, 0);
    EXPECT_EQ(result.out + result.err, "");
    EXPECT_EQ(list_directory(real_path), Args{});
  }

 private:
  bool mounted_ = false;
};

TEST_F(UserTest, AnotherUserCanNeitherReadASegmentNorSetAFlag) {
  ProcessOptions careless = as(kOwner);
  careless.before_exec = [become = careless.before_exec] {
    umask(0);
    become();
  };
  const Puppet app({kPuppet}, careless);
  const Args files = list_directory(kOwnersDirectory);
  ASSERT_EQ(files.size(), 2U);
  for (const std::string& name : files) {
    const std::string path = std::string(kOwnersDirectory) + "/" + name;
    EXPECT_EQ(run_ok({"stat", "-c", "%a", kOwnersDirectory, path}).out, "700\n600\n");
    EXPECT_TRUE(fails(run({"head", "-c1", path}, as(kStranger)), 1, "Permission denied"));
  }
  const ProcessOptions aimed = as(kStranger, {std::string("SHMTRACE_DIR=") + kOwnersDirectory});
  EXPECT_TRUE(fails(run({kTool, "enable", "*"}, aimed), 1, "its owner is not user 61001"));
  EXPECT_TRUE(fails(run({kTool, "enable", "*", "--user", "nobody"}, as(kStranger)), 1, "only root"));
  EXPECT_TRUE(
      fails(run({kTool, "enable", "*", "--pid", app.pid_text()}, as(kStranger)), 0, "no marker matches"));
  EXPECT_EQ(enabled(app.pid(), {"--user", "nobody"}), Args{});
}

TEST_F(UserTest, DirectoryWithTheWrongOwnerOrModeIsRefused) {
  make_directory(kOwnersDirectory, kStranger, 0777);
  expect_refused("", kOwnersDirectory, "its owner is not user 65534");
  make_directory("/dev/shm/open", kOwner, 0750);
  expect_refused("/dev/shm/open", "/dev/shm/open", "chmod 700 /dev/shm/open");
}

TEST_F(UserTest, RootIsToldWhenToNameAUserAndWhenItsOwnDirectoryIsInTheWay) {
  const Puppet app({kPuppet}, as(kOwner));
  const Args record = {"record", "--force", "-o", scratch("t"), "--pid", app.pid_text(), "--duration", "1ms"};
  EXPECT_TRUE(fails(shmtrace(record), 0, "belongs to user nobody; add --user nobody"));
  const Result mixed =
      shmtrace(concat(record, {"--user", "nobody"}), {.env = {"SHMTRACE_DIR=/dev/shm/shmtrace-0"}});
  EXPECT_TRUE(fails(mixed, 1, "unset SHMTRACE_DIR"));
  EXPECT_FALSE(contains(mixed.err, "add --user"));
  const Args command = {"setpriv", "--reuid=65534", kPuppet, "emit 1"};
  EXPECT_TRUE(fails(record_command({}, command), 0, "setpriv changes user"));
}

TEST_F(UserTest, OnlyTheUsersOwnSymlinksAreFollowed) {
  make_directory("/dev/shm/real", kOwner, 0700);
  make_symlink("real", "/dev/shm/theirs", kStranger);
  make_symlink("theirs", "/dev/shm/chained", kOwner);
  for (const char* path :
       {"/dev/shm/theirs", "/dev/shm/theirs/", "/dev/shm/theirs/below", "/dev/shm/chained"})
    expect_refused(path, "/dev/shm/real", "another user's symlink");
  make_symlink("real", "/dev/shm/mine", kOwner);
  const ProcessOptions options = as(kOwner, {"SHMTRACE_DIR=/dev/shm/mine"});
  const Puppet app({kPuppet}, options);
  EXPECT_TRUE(contains(run_ok({kTool, "list"}, options).out, "net:rx"));
}

TEST_F(UserTest, SetuidProgramIgnoresTheEnvironment) {
  ASSERT_TRUE(chown(kPuppet, kOwner, kOwner) == 0 && chmod(kPuppet, 04755) == 0);
  Puppet app({kPuppet}, as(kStranger, {"SHMTRACE_DIR=/dev/shm/chosen", "SHMTRACE_ENABLE=*", "SHMTRACE_OFF=1",
                                       "SHMTRACE_NO_STATEDUMP=1"}));
  if (app.order("euid") != int32_t{kOwner}) GTEST_SKIP() << "the setuid bit has no effect here";
  EXPECT_FALSE(exists("/dev/shm/chosen"));
  EXPECT_EQ(enabled(app.pid(), {"--user", "nobody"}), Args{});
  const Args as_owner = {"--user", "nobody"};
  shmtrace_ok(concat({"record", "-o", scratch("t"), "--pid", app.pid_text(), "--duration", "1ms"}, as_owner));
  EXPECT_EQ(read_trace(scratch("t")).count("shmtrace:statedump_start"), 1U);
}

TEST_F(UserTest, RootDrivesAnotherUsersSessionWithUser) {
  const auto as_root = [](const Args& arguments) { shmtrace_ok(concat(arguments, {"--user", "nobody"})); };
  // Root comes first, so the user's programs need what root has created.
  as_root({"create", "s", "-o", scratch("t")});
  as_root({"start", "s"});
  Puppet app({kPuppet}, as(kOwner));
  EXPECT_TRUE(shmtrace_json({"list"}).empty());
  as_root({"enable", "-s", "s", "net:rx", "--pid", app.pid_text()});
  EXPECT_EQ(enabled(app.pid(), {"--user", "65534"}), Args{"net:rx"});
  app.order("emit 0");
  app.order("spawn 1");
  as_root({"destroy", "s"});
  EXPECT_EQ(read_trace(scratch("t")).values("net:rx", "n"), iota(2));
}

TEST_F(UserTest, RootRecordsACommandAsAnotherUserAndThatUsersProcess) {
  Puppet command({kTool, "record", "--user", "nobody", "-o", scratch("command"), "--", kPuppet}, {});
  EXPECT_EQ(command.order("euid"), int32_t{kOwner});
  command.order("spawn 1");
  EXPECT_EQ(command.finish().status, 0);
  EXPECT_EQ(read_trace(scratch("command")).values("net:rx", "n"), Numbers{1});

  Puppet app({kPuppet}, as(kOwner));
  Process recorder =
      start_shmtrace({"record", "--user", "nobody", "-o", scratch("pid"), "--pid", app.pid_text()});
  recorder.wait_for_stderr("recording process");
  app.order("emit 2");
  app.finish();
  EXPECT_EQ(recorder.wait().status, 0);
  EXPECT_EQ(read_trace(scratch("pid")).values("net:rx", "n"), Numbers{2});
}

TEST_F(UserTest, DirectoryThatTheUserCannotWriteIsAnErrorBeforeTheCommandRuns) {
  make_directory("/dev/shm/locked", 0, 0755);
  for (const char* output : {"/dev/shm/locked", "/dev/shm/locked/trace"})
    EXPECT_TRUE(
        fails(run({kTool, "record", "-o", output, "--", "echo", "ran"}, as(kOwner)), 1, "Permission denied"));
}

}  // namespace
}  // namespace shmtrace::test
