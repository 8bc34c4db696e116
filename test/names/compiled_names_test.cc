// Reports and patterns know a function by its source, whatever the compiler or the linker made of it.

#include "test/names/names_fixture.h"

namespace shmtrace::test {
namespace {

using CompiledNames = NamesTest;

TEST_F(CompiledNames, StaticFunctionsThatLtoRenamedKeepTheirName) {
  write_file(scratch("one.c"), R"(
    volatile int sink;
    __attribute__((noinline)) static int step(int x) { return sink = x; }
    int other(int);
    int main(void) { return other(step(0)); })");
  write_file(scratch("two.c"), R"(
    extern volatile int sink;
    __attribute__((noinline)) static int step(int x) { return sink * x; }
    int other(int x) { return step(x); })");
  for (const std::string compiler : {"gcc -flto", "clang -flto=thin -fuse-ld=lld"}) {
    SCOPED_TRACE(compiler);
    ASSERT_TRUE(contains(shell(compiler + " -O2 -g -finstrument-functions one.c two.c -o app; nm app").out,
                         " step."));
    const auto rows = report_rows({record_app({"--only", "step"}).directory}, "");
    ASSERT_EQ(rows.size(), 1U);
    EXPECT_EQ(rows[0]["name"].string(), "step");
    EXPECT_EQ(rows[0]["calls"].integer(), 2);
    EXPECT_EQ(calls_in(record_app({"--hide", "file:one.c"}).directory), (Names{"other", "step"}));
  }
}

TEST_F(CompiledNames, ClonesAndColdPartsAreSitesUnderTheirSourceNames) {
  for (const std::string language : {"c", "c++"}) {
    const std::string symbols = shell("gcc -O2 -x " + language + " $P/reshaped.c -o app; nm app").out;
    ASSERT_TRUE(contains(symbols, ".constprop.") && contains(symbols, ".cold")) << symbols;
    const std::string trace = record_app({"--malloc"}).directory;
    const bool is_c = language == "c";
    EXPECT_EQ(leak_in(trace, 101), is_c ? "cloned, main" : "cloned(int, int), main");
    EXPECT_EQ(leak_in(trace, 102), is_c ? "split, main" : "split(int), main");
    EXPECT_TRUE(leak_in(trace, 103).starts_with(is_c ? "dispatched" : "dispatched(int)"));
    EXPECT_FALSE(contains(leak_in(trace, 103), "."));
  }
}

TEST_F(CompiledNames, InlinedFunctionsWithNoMangledNameKeepTheirScopes) {
  for (const std::string options : {"", "-flto", "-gsplit-dwarf"}) {
    SCOPED_TRACE(options);
    shell("g++ -O2 -g $P/scoped.cc -o app " + options);
    const std::string trace = record_app({"--malloc"}).directory;
    EXPECT_EQ(leak_in(trace, 1000), "db::(anonymous namespace)::Page::grow scoped.cc:9, main scoped.cc:19");
    EXPECT_EQ(leak_in(trace, 2000), "db::reserve scoped.cc:16, main scoped.cc:20");
    EXPECT_EQ(leak_in(trace, 3000), "main::{lambda}::operator() scoped.cc:21, main scoped.cc:22");
  }
}

TEST_F(CompiledNames, InlinedCallsThatTheCompilerLeftNamelessGetOneWarning) {
  shell("g++ -O2 -g -flto -gsplit-dwarf $P/scoped.cc -o app");
  const Recording recording = record_app({"--malloc"});
  const std::string leak = leak_in(recording.directory, 2000);
  if (leak.starts_with("db::reserve")) GTEST_SKIP() << "this gcc keeps the names";
  EXPECT_EQ(leak, "(inlined) scoped.cc:16, main scoped.cc:20");
  expect_one_warning(recording, {scratch("app"), "have no names", "-gsplit-dwarf"});
}

TEST_F(CompiledNames, DispatchedFunctionIsKnownByNameAndFile) {
  for (const std::string compiler :
       {"gcc", "gcc -fno-pie -no-pie -fuse-ld=lld", "gcc -Wl,-z,ibtplt", "clang"}) {
    SCOPED_TRACE(compiler);
    shell(compiler + " -O2 -g -finstrument-functions $P/reshaped.c -o app");
    const Names all = {"cloned", "complain", "dispatched", "main", "split"};
    EXPECT_EQ(calls_in(record_app({"--functions"}).directory), all);
    EXPECT_EQ(calls_in(record_app({"--only", "dispatched"}).directory), Names{"dispatched"});
    EXPECT_EQ(calls_in(record_app({"--hide", "file:reshaped.c"}).directory), Names{});
  }
}

TEST_F(CompiledNames, LibrarysFunctionWithAnAddressInTheExecutableBelongsToTheLibrary) {
  write_file(scratch("taker.c"), R"(
    int count_stock(int);
    int main(void) { int (*volatile call)(int) = count_stock; return call(0); })");
  shell(
      "gcc -g -shared -fPIC -finstrument-functions $P/stock.c -o libstock.so;"
      "gcc -g -fno-pie -no-pie -finstrument-functions taker.c -L. -lstock -Wl,-rpath,$PWD -o app");
  const Recording library = record_app({"--only", "module:libstock.so"});
  EXPECT_EQ(calls_in(library.directory), Names{"count_stock"});
  EXPECT_TRUE(contains(read_file(library.directory + "/metadata"),
                       "name=count_stock module=" + scratch("libstock.so")));
  EXPECT_EQ(calls_in(record_app({"--only", "file:stock.c"}).directory), Names{"count_stock"});
  EXPECT_EQ(calls_in(record_app({"--hide", "module:app"}).directory), Names{"count_stock"});
}

TEST_F(CompiledNames, PathsAreMatchedInTheirNormalForm) {
  shell(
      "mkdir build src vendor lib; cp $P/shop.c $P/stock.h src; cp $P/stock.[ch] vendor; cd build;"
      "gcc -g -shared -fPIC -finstrument-functions ../src/../vendor/stock.c -o ../lib/libstock.so;"
      "gcc -g -finstrument-functions ../src/shop.c -L../lib -lstock -Wl,-rpath,$PWD/../lib -o ../app");
  for (const std::string& pattern : Args{"file:src/*", "file:" + scratch("src/shop.c"), "file:../src/shop.c"})
    EXPECT_EQ(calls_in(record_app({"--hide", pattern}).directory), Names{"count_stock"}) << pattern;
  EXPECT_EQ(calls_in(record_app({"--only", "module:" + scratch("lib/*")}).directory), Names{"count_stock"});
  EXPECT_EQ(calls_in(record_app({"--hide", "module:build/*"}).directory), kShopCalls);
}

TEST_F(CompiledNames, SiteIsNeverALineOfASystemHeader) {
  write_file(scratch("app.c"), R"(#define _GNU_SOURCE
    #include <guard.h>
    #include <stdio.h>
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    int main(void) {
      char* text;
      return asprintf(&text, "%3999s", "") < 0 || wait_briefly(&mutex) == 0;
    })");
  write_file(scratch("guard.h"), R"(#include <pthread.h>
    static inline int wait_briefly(pthread_mutex_t* mutex) {
      pthread_mutex_lock(mutex);
      return pthread_mutex_timedlock(mutex, &(struct timespec){0, 0});
    })");
  shell(
      "install -D guard.h sysroot/usr/include/guard.h;"
      "gcc -O2 -g -D_FORTIFY_SOURCE=2 -isystem sysroot/usr/include app.c -o app");
  const std::string trace = record_app({"--malloc", "--locks"}).directory;
  EXPECT_EQ(leak_in(trace), "main app.c:7");
  const Value lock = report_rows({"--locks", trace}, "").at(0);
  for (const char* party : {"waiters", "holders"}) {
    for (const Value& site : lock[party].items()) EXPECT_EQ(site["file"].string(), scratch("app.c"));
  }
  EXPECT_EQ(lock["waiters"].items().size(), 1U);
}

}  // namespace
}  // namespace shmtrace::test
