// Programs that are started or loaded in unusual ways are traced, or get a message with the true cause.

#include "test/names/names_fixture.h"

namespace shmtrace::test {
namespace {

using Loader = NamesTest;

TEST_F(Loader, ProgramThatIsRunThroughItIsTracedAndNamed) {
  for (const std::string& runtime : Args{"", " " + installed("lib/libshmtrace.a")}) {
    const std::string loader =
        shell(kBuildShop + runtime + R"(; readelf -l app | sed -n 's/.*interpreter: \(.*\)]/\1/p')").out;
    const Args command = {split_lines(loader).at(0), "--library-path", "/nowhere", "./app"};
    const Recording calls = record_ok({"--only", "module:app"}, command, {.directory = scratch()});
    EXPECT_EQ(warnings_of(calls), Args{});
    EXPECT_EQ(calls_in(calls.directory), kShopCalls);
    EXPECT_EQ(calls.trace().only("shmtrace:process_start").string("executable"), scratch("app"));
    const Recording heap = record_ok({"--malloc"}, command, {.directory = scratch()});
    EXPECT_EQ(warnings_of(heap), Args{});
    EXPECT_EQ(leak_in(heap.directory), kShopLeak);
  }
}

#ifdef __x86_64__
TEST_F(Loader, ThirtyTwoBitProgramIsSaidToBeOne) {
  // It reads a byte and exits, with no C library.
  write_file(scratch("app.s"), R"(
    .globl _start
    _start: mov $3, %eax; xor %ebx, %ebx; mov %esp, %ecx; mov $1, %edx; int $0x80
            mov $1, %eax; int $0x80
  )");
  shell("gcc -m32 -nostdlib -static app.s -o app");
  if (run({"sh", "-c", scratch("app")}).status != 0) GTEST_SKIP() << "this kernel runs no 32-bit programs";
  for (const Args& options : {Args{}, Args{"--functions"}, Args{"--malloc", "--locks"}})
    expect_one_warning(record_app(options), {scratch("app") + " is a 32-bit program"});
  Process app({scratch("app")});
  expect_one_warning(
      shmtrace_ok({"record", "--pid", app.pid_text(), "--duration", "1ms", "-o", scratch("trace")}),
      {"is a 32-bit program"});
}
#endif

TEST_F(Loader, LibraryInAnotherNamespaceIsExplainedAndTracedOnceItIsLinked) {
  write_file(scratch("host.c"), R"(#define _GNU_SOURCE
    #include <dlfcn.h>
    int main(void) {
      int (*count)(int) = dlsym(dlmopen(LM_ID_NEWLM, "libstock.so", RTLD_NOW), "count_stock");
      return count(0);
    })");
  const std::string build_library = "gcc -shared -fPIC -finstrument-functions $P/stock.c -o libstock.so";
  shell(build_library + "; gcc host.c -Wl,-rpath,$PWD -o app");
  for (const char* option : {"--functions", "--malloc"})
    expect_one_warning(record_app({option}), {scratch("app") + " uses dlmopen"});
  shell(build_library + " " + installed("lib/libshmtrace.so.1") + " -Wl,-rpath," + installed("lib"));
  EXPECT_EQ(calls_in(record_app({"--functions"}).directory), Names{"count_stock"});
}

}  // namespace
}  // namespace shmtrace::test
