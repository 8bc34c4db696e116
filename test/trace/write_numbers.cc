// write_numbers DIRECTORY ROTATE_SIZE KEEP
//
// Writes, or goes on writing, events numbered 0 to 2399 and six lost ones, in commits that each have a new
// class and use every kind of lane.
#include <cstdio>
#include <exception>
#include <string>

#include "trace/ctf/trace_writer.h"

namespace {

using shmtrace::trace::TraceWriter;

constexpr uint64_t kCommits = 6;
constexpr uint64_t kLongRun = 390;
constexpr uint64_t kShortRun = 10;

void write_commit(TraceWriter& writer, uint64_t commit) {
  const auto id = writer.declare({.name = "n:" + std::to_string(commit),
                                  .fields = {{"n", shmtrace::shm::FieldType::kU64}},
                                  .format = ""});
  shmtrace::shm::FieldValue value{.bits = commit * (kLongRun + kShortRun)};
  uint64_t& n = value.bits;
  for (const uint64_t count : {kLongRun, kShortRun}) {
    writer.begin_run({1, 1, 1}, count, count * sizeof n);
    for (const uint64_t end = n + count; n < end; ++n) {
      writer.add(id, 1000 + 10 * n, {&value, 1});
    }
    writer.end_run();
  }
  writer.add_gap({{1, 1, 1}, 992 + 10 * n, 998 + 10 * n, 1, "ring_full"});
  writer.commit(std::to_string(commit + 1));
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  try {
    TraceWriter writer({.directory = argv[1],
                        .rotation = {.size = std::stoul(argv[2]), .keep = uint32_t(std::stoul(argv[3]))},
                        .resume = true});
    for (uint64_t commit = std::stoul("0" + writer.resumed_progress()); commit < kCommits; ++commit) {
      write_commit(writer, commit);
      writer.rotate_if_due();
    }
    std::printf("%lu events, %lu lost\n", writer.totals().events, writer.totals().lost);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
