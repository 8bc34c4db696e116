// Each chunk of a rotated trace starts with the calls and spans that are open.

#include "test/functions/function_fixture.h"

namespace shmtrace::test {
namespace {

class ChunkTest : public FunctionTest {
 protected:
  void SetUp() override {
    const std::string lib = installed("lib");
    const std::string app = compile(kGcc.command + " -g -pthread",
                                    {source("long_request.c"), "-I" + installed("include"), "-L" + lib,
                                     "-Wl,-rpath," + lib, "-lshmtrace"},
                                    "long_request");
    Process recorder = start_shmtrace(
        concat(words("record --functions --locks --rotate-size 16K --subbuf-size 4K --num-subbuf 2"),
               {"-o", whole(), "--", app}));
    recorder.expect_line("started");
    wait_until([&] { return bool(contains(shmtrace({"print", whole()}).out, "lock:wait")); }, "the wait");
    recorder.write_line();
    recorder.expect_line("served");
    ASSERT_EQ(recorder.finish().status, 0);
    ASSERT_TRUE(exists(chunk(6)));
  }

  std::string whole() const { return scratch("trace"); }
  std::string chunk(int number) const { return whole() + "/chunk-00000" + std::to_string(number); }

  static std::vector<Value> restated_in(const Args& directories) {
    std::vector<Value> rows = shmtrace_json(concat({"print"}, directories));
    std::erase_if(rows, [](const Value& row) { return !row.has("restated"); });
    return rows;
  }

  /// The names of the restated spans and calls in the main thread, or in the other.
  static Args restated_names(const Args& directories, bool in_main_thread) {
    Args names;
    for (const Value& row : restated_in(directories)) {
      const bool is_main = row["tid"].integer() == row["pid"].integer();
      if (is_main == in_main_thread && row["name"].string() != "leaf") names.push_back(row["name"].string());
    }
    return names;
  }
};

TEST_F(ChunkTest, ChunkReadAloneHasWhatWasOpenInBusyAndIdleThreads) {
  for (const int number : {3, 4}) {
    EXPECT_EQ(restated_names({chunk(number)}, true), (Args{"main", "serve", "app:request", "flood"}));
    EXPECT_EQ(restated_names({chunk(number)}, false), (Args{"waiter", "lock:wait"}));
    for (const Value& row : restated_in({chunk(number)})) {
      if (row["name"].string() == "app:request") {
        EXPECT_EQ(row["fields"]["path"].string(), "/long");
      } else if (row["name"].string() == "lock:wait") {
        EXPECT_EQ(row["fields"]["stack"].at(0)["function"].string(), "waiter");
      }
    }
    EXPECT_TRUE(contains(shmtrace_ok({"export", "--format", "folded", "-o", "-", chunk(number)}).out,
                         ";main;serve;app:request;flood;leaf "));
    EXPECT_EQ(read_trace(chunk(number)).only("app:request").string("path"), "/long");
    EXPECT_FALSE(reported(chunk(number)).contains("serve")) << "the call belongs to an earlier chunk";
  }
}

TEST_F(ChunkTest, ReadersShowARestatedBeginningOnlyWhereTheRealOneIsMissing) {
  EXPECT_TRUE(restated_in({whole()}).empty());
  EXPECT_EQ(reported(whole()).at("serve"), 1);
  EXPECT_EQ(reported(whole()).at("leaf"), 10000);
  EXPECT_EQ(reported(whole(), "guessed"), Counts{});
  const Args open = {"main", "serve", "app:request", "flood"};
  EXPECT_EQ(restated_names({chunk(3), chunk(4)}, true), open);
  EXPECT_EQ(restated_names({chunk(3), chunk(5)}, true), concat(open, open));
}

}  // namespace
}  // namespace shmtrace::test
