// Build files that ask for LTTng-UST by its own name, and builds that mix its headers with our libraries.

#include "test/lttng/lttng_fixture.h"

namespace shmtrace::test {
namespace {

class BuildFilesTest : public LttngTest {
 protected:
  // A real installation, with its links.
  void SetUp() override {
    run_ok({runfile("packaging/install.sh"), installed(""), scratch("prefix")});
    write_file(scratch("input"), "1\n2\n");
  }

  std::string stand_in() const { return scratch("prefix/lib/shmtrace-lttng"); }
  std::string use_stand_in() const { return "export PKG_CONFIG_PATH=" + stand_in() + "/pkgconfig && "; }

  Numbers steps(const Args& options, const std::string& puppet) {
    return record_ok(options, {scratch(puppet)}, {.stdin_file = scratch("input")})
        .trace()
        .values("puppet:step", "n");
  }
  bool has_our_headers(const std::string& file) const {
    return contains(run_ok({"nm", "-D", scratch(file)}).out, "shmtrace_lttng_add_module");
  }

  /// Builds a provider's library, and a program with it, from a project that finds LTTng-UST in that way.
  void build_with_cmake(const std::string& find, const std::string& use, const std::string& options) const {
    write_file(scratch("CMakeLists.txt"),
               "cmake_minimum_required(VERSION 3.16)\nproject(user C)\n" + find +
                   "\ninclude_directories(${SOURCES})\n" +
                   "add_library(steps SHARED ${SOURCES}/step.c)\n"
                   "target_compile_definitions(steps PRIVATE TRACEPOINT_CREATE_PROBES TRACEPOINT_DEFINE)\n"
                   "target_link_libraries(steps " +
                   use +
                   ")\n"
                   "add_executable(puppet ${SOURCES}/puppet.c)\ntarget_link_libraries(puppet steps)\n");
    build(use_stand_in() + "cmake -S $S -B $S/build -DSOURCES=$PWD " + options +
          " && cmake --build $S/build");
  }
};

TEST_F(BuildFilesTest, NothingOfLttngsNameIsInstalledWhereTheSystemLooks) {
  const Args named = split_lines(
      run_ok({"find", scratch("prefix"), "-name", "*lttng-ust*", "-o", "-name", "tracepoint.h"}).out);
  EXPECT_GE(named.size(), 9U);
  for (const std::string& path : named) EXPECT_TRUE(contains(path, "/shmtrace-lttng/"));
}

TEST_F(BuildFilesTest, PkgConfigServesLttngsNameWithEitherHeadersAndAnyLinker) {
  const std::string puppet = "gcc -I. -DTRACEPOINT_CREATE_PROBES -DTRACEPOINT_DEFINE puppet.c -o $S/puppet ";
  for (const std::string linker : {"bfd", "gold", "lld"}) {
    for (const std::string wanted : {"--cflags --libs", "--libs"}) {
      build(use_stand_in() + puppet + "-fuse-ld=" + linker + " $(pkg-config " + wanted +
            " 'lttng-ust >= 2.13')");
      EXPECT_EQ(has_our_headers("puppet"), wanted != "--libs");
      EXPECT_EQ(steps({}, "puppet"), (Numbers{1, 2})) << linker << " " << wanted;
    }
  }
}

TEST_F(BuildFilesTest, CmakesOwnModuleFindsTheStandIn) {
  build_with_cmake("find_package(LTTngUST 2.13 REQUIRED)", "LTTng::UST", "-DCMAKE_PREFIX_PATH=" + stand_in());
  EXPECT_TRUE(has_our_headers("build/libsteps.so"));
  EXPECT_EQ(steps({}, "build/puppet"), (Numbers{1, 2}));
}

// ROS 2 does this. It gets the system's headers and library, and so a prebuilt program.
TEST_F(BuildFilesTest, ProjectThatTakesOnlyTheLibrariesNamesWorks) {
  build_with_cmake("find_package(PkgConfig)\npkg_check_modules(LTTNG REQUIRED lttng-ust)",
                   "${LTTNG_LIBRARIES}", "");
  EXPECT_EQ(steps({"--lttng"}, "build/puppet"), (Numbers{1, 2}));
}

TEST_F(BuildFilesTest, LttngsHeadersWithTheRuntimeAloneFailToLink) {
  const Result result = compile(
      "gcc -I. -shared -fPIC -DTRACEPOINT_CREATE_PROBES -DTRACEPOINT_DEFINE step.c $L -o $S/steps.so && "
      "gcc -I. puppet.c $S/steps.so $L -o $S/puppet");
  EXPECT_NE(result.status, 0);
  EXPECT_TRUE(contains(result.err, "undefined reference to `lttng_ust_probe_register'"));
}

}  // namespace
}  // namespace shmtrace::test
