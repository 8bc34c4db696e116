#include "trace/ctf/write_behind.h"

#include <fcntl.h>

#include "test/support/support.h"

namespace shmtrace::test {
namespace {

class WriteBehindTest : public IsolatedTest {
 protected:
  uint64_t cached_mib() const {
    return std::stoull(run_ok({"fincore", "--bytes", "--noheadings", "--output=RES", scratch("lane")}).out) >>
           20;
  }
};

TEST_F(WriteBehindTest, OnlyTheStartOfALargeFileLeavesTheCache) {
  const trace::File file(scratch("lane"), O_WRONLY | O_CREAT);
  const std::string mib(size_t{1} << 20, 'x');
  trace::WriteBehind behind;
  uint64_t size = 0;
  // The kernel drops only what is on disk.
  const auto append = [&](int count) {
    for (int i = 0; i < count; ++i) file.write_at(size + i * mib.size(), mib);
    run_ok({"sync", scratch("lane")});
    const uint64_t old_size = std::exchange(size, size + count * mib.size());
    behind.file_grew(file, old_size, size);
  };
  append(32);
  EXPECT_EQ(cached_mib(), 32U);
  append(4);
  const uint64_t cached = cached_mib();
  // dd is the judge, so that a fault of ours fails the test.
  run_ok({"dd", "if=" + scratch("lane"), "iflag=nocache", "count=0"});
  if (cached_mib() != 0) GTEST_SKIP() << "this file system keeps its files in memory";
  EXPECT_EQ(cached, 32U);
  EXPECT_TRUE(read_file(scratch("lane")) == std::string(size, 'x'));
}

}  // namespace
}  // namespace shmtrace::test
