// Names that cannot be had from a module's file while it runs: it is stripped, replaced or deleted.

#include <csignal>

#include "test/names/names_fixture.h"

namespace shmtrace::test {
namespace {

using LateNames = NamesTest;

TEST_F(LateNames, TraceOfAStrippedProgramIsNamedWhereItIsRead) {
  for (const std::string id : {"0xab12cd34", "none"}) {
    SCOPED_TRACE("build id " + id);
    const std::string file = id == "none" ? "root/app.dbg" : "root/.build-id/ab/12cd34.debug";
    shell("rm -rf root; mkdir -p root/.build-id/ab; " + kBuildShop + " -Wl,--build-id=" + id +
          "; objcopy --only-keep-debug app " + file + "; strip app" +
          (id == "none" ? "; objcopy --add-gnu-debuglink=root/app.dbg app" : ""));
    const Recording recording = record_app({"--functions", "--malloc"});
    expect_one_warning(recording, {"has no symbols", "also when you read the trace"});
    const std::string& trace = recording.directory;
    shell("rm app");

    EXPECT_TRUE(leak_in(trace).starts_with("app+0x"));
    EXPECT_EQ(calls_in(trace, "root"), kShopCalls);
    EXPECT_EQ(leak_in(trace, 4000, "root"), kShopLeak);
    const ProcessOptions named = with_debug_path("root");
    EXPECT_TRUE(contains(shmtrace_ok({"print", "-e", "open_shop", trace}, named).out, "} open_shop"));
    EXPECT_TRUE(contains(shmtrace_ok({"export", "--format", "folded", "-o", "-", trace}, named).out,
                         "main;open_shop "));
    EXPECT_EQ(read_trace(trace).count("function:call"), 6U);

    shell(kBuildShop + " -O1 -Wl,--build-id; mv app " + file);
    const Result misled = shmtrace_ok({"report", trace}, named);
    expect_one_warning(misled, {"another build"});
    EXPECT_FALSE(contains(misled.out, "open_shop"));
  }
}

TEST_F(LateNames, DebugFileIsFoundByItsBuildIdUnderAnyName) {
  // The process knows the library only by a link, which is not there where the trace is read.
  shell(
      "mkdir root; clang -O2 -g -gsplit-dwarf -fPIC -finstrument-functions -c $P/shop.c $P/stock.c "
      "-Dmain=run;"
      "gcc -shared shop.o stock.o -Wl,--build-id,-soname,libshop.so.1 -o libshop.so.1.2;"
      "ln -s libshop.so.1.2 libshop.so.1; llvm-dwp *.dwo -o root/libshop.so.1.2.dwp;"
      "objcopy --only-keep-debug libshop.so.1.2 root/libshop.so.1.2.debug; strip libshop.so.1.2;"
      "echo 'int run(int, char**); int main(int c, char** v) { return run(c, v); }' |"
      "gcc -xc - -xnone libshop.so.1 -Wl,-rpath,$PWD -o app");
  const std::string trace = record_app({"--functions", "--malloc"}).directory;
  shell("rm libshop.so.1* *.dwo; echo text > root/README; mkfifo root/pipe");
  EXPECT_TRUE(calls_in(trace, "root").contains("open_shop"));
  EXPECT_EQ(leak_in(trace, 4000, "root"), "order stock.h:7, open_shop shop.c:8, run shop.c:11, main");
  EXPECT_EQ(warnings_of(shmtrace_ok({"report", "--malloc", trace}, with_debug_path("root"))), Args{});
}

TEST_F(LateNames, DebugPathThatDoesNotHelpGetsOneWarning) {
  shell(kBuildShop + " -O1 -Wl,--build-id; mv app other; mkdir empty; " + kBuildShop +
        " -s -Wl,--build-id=0xab12cd34");
  const std::string trace = record_app({"--functions", "--malloc"}).directory;
  for (const char* entry : {"missing", "empty", "other"}) {
    expect_one_warning(shmtrace_ok({"report", trace}, with_debug_path(entry)),
                       {"no debug file for " + scratch("app"), "ab12cd34"});
  }
  EXPECT_EQ(warnings_of(shmtrace_ok({"report", trace}, with_debug_path(""))), Args{});
}

TEST_F(LateNames, PatternThatCannotMatchIsToldWhatTheProgramLacks) {
  shell(kBuildShop + " -g0");
  expect_one_warning(record_app({"--only", "file:shop.c"}), {"matches", scratch("app"), "with -g"});
  shell("strip app");
  expect_one_warning(record_app({"--only", "open_shop"}), {"matches", scratch("app") + " is stripped"});
}

TEST_F(LateNames, LinesAreAddedToATraceThatHasOnlyNames) {
  shell(kBuildShop + " -Wl,--build-id; install -D app root/app; strip --strip-debug app");
  const std::string trace = record_app({"--malloc"}).directory;
  EXPECT_EQ(leak_in(trace), "open_shop, main");
  EXPECT_EQ(leak_in(trace, 4000, "root"), kShopLeak);
  shell("rm app");
  EXPECT_EQ(leak_in(trace), "open_shop, main");
}

TEST_F(LateNames, CrashedProgramsSegmentIsNamedAfterTheProgramIsGone) {
  shell(kBuildShop + " -Wl,--build-id; install -D app root/app; strip app");
  const Result crashed =
      run({scratch("app"), "crash"},
          {.env = {"SHMTRACE_ENABLE=*", "LD_PRELOAD=" + installed("lib/libshmtrace-malloc.so") + ":" +
                                            installed("lib/libshmtrace.so.1")}});
  ASSERT_NE(crashed.signal, 0);
  shell("rm app");
  const std::string pid = std::to_string(crashed.pid);
  EXPECT_TRUE(contains(shmtrace_ok({"inspect", pid}, with_debug_path("root")).out, "} open_shop"));
  shmtrace_ok({"recover", pid, "-o", scratch("trace")});
  EXPECT_EQ(calls_in(scratch("trace"), "root"), (Names{"main", "open_shop"}));
  EXPECT_EQ(leak_in(scratch("trace"), 4000, "root"), kShopLeak);
}

TEST_F(LateNames, LibraryThatWasReplacedOrDeletedUnderALiveProcessIsNamed) {
  // The second way of recording lacks the right to open /proc/PID/map_files, as all users but root do.
  const Args without_right = {"setpriv", "--bounding-set=-sys_admin,-checkpoint_restore"};
  const bool is_root = geteuid() == 0;
  const std::string yama = "/proc/sys/kernel/yama/ptrace_scope";
  if (!is_root && exists(yama) && !read_file(yama).starts_with('0'))
    GTEST_SKIP() << "the kernel lets only root read the memory of a process that it did not start";
  int traces = 0;
  for (const auto& [change, options] : {std::pair("echo new > new; mv new libstock.so", "-Wl,--build-id"),
                                        std::pair("rm libstock.so", "-Wl,--build-id=none -fuse-ld=lld")}) {
    const Args as = is_root ? without_right : Args{"env"};
    shell(std::string("gcc -shared -fPIC -finstrument-functions $P/stock.c -o libstock.so ") + options +
          "; gcc $P/patient.c -L. -lstock -Wl,-rpath,$PWD -o app");
    Process app(concat(as, {"env", "LD_PRELOAD=" + installed("lib/libshmtrace.so.1"), scratch("app")}));
    app.write_line();
    app.expect_line("2");
    shell(change);
    for (const Args& prefix : {Args{"env"}, as}) {
      const std::string trace = scratch("trace" + std::to_string(++traces));
      Process recorder(concat(prefix, {installed("bin/shmtrace"), "record", "--functions", "--pid",
                                       app.pid_text(), "-o", trace}));
      recorder.wait_for_stderr("recording process");
      app.write_line();
      app.expect_line("2");
      EXPECT_EQ(warnings_of(recorder.stop(SIGINT)), Args{});
      EXPECT_EQ(calls_in(trace), Names{"count_stock"}) << change << ", with " << prefix[0];
    }
  }
}

}  // namespace
}  // namespace shmtrace::test
