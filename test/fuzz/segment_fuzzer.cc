// Damages the version 1 segment, recovers it into a trace and reads that back.
//
// Most of a segment is empty and the rest is full of offsets, so an input is not a segment but a list of
// edits.
#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include "collector/drain/snapshot.h"
#include "ctl/forensics/last_events.h"
#include "shm/view/census.h"
#include "test/fuzz/require.h"
#include "trace/ctf/trace_reader.h"

asm(".pushsection .rodata\n"
    "segment_begin: .incbin \"test/fixtures/v1.segment\"\n"
    "segment_end:\n"
    ".popsection");
extern "C" const char segment_begin[], segment_end[];

namespace shmtrace::test {
namespace {

constexpr size_t kBlock = 64;

struct Edit {
  uint8_t part;
  uint8_t action;
  uint16_t place;
  uint32_t value;
};

// Lets each part of the segment get its share of edits, however small it is.
class Workbench {
 public:
  Workbench() {
    const shm::Layout layout = shm::Layout::for_size(original_.size());
    const uint64_t starts[] = {
        0,           shm::kCatalogueStart, layout.threads, layout.words, layout.headers, layout.states,
        layout.data, layout.size};
    for (size_t part = 0; part + 1 < std::size(starts); ++part) {
      std::vector<size_t>& blocks = used_blocks_.emplace_back();
      for (size_t at = starts[part]; at < starts[part + 1]; at += kBlock) {
        if (original_.substr(at, kBlock).find_first_not_of('\0') != std::string_view::npos)
          blocks.push_back(at);
      }
      used_parts_.emplace_back(starts[part], blocks.back() + kBlock - starts[part]);
    }
    if (mkdtemp(path_.data()) == nullptr) abort();
    directory_ = shm::open_at(AT_FDCWD, path_.c_str(), O_RDONLY);
    shm::guard_mappings();
  }
  ~Workbench() {
    trace::remove_trace(trace());
    rmdir(trace().c_str());
    unlinkat(directory_.get(), "segment", 0);
    rmdir(path_.c_str());
  }

  std::string trace() const { return path_ + "/trace"; }

  /// Throws shm::BadSegment.
  std::unique_ptr<shm::SegmentFile> open_edited(std::span<const uint8_t> input) const {
    const shm::Fd file = shm::open_at(directory_.get(), "segment", O_RDWR | O_CREAT | O_TRUNC);
    for (const auto& [at, size] : used_parts_) shm::write_at(file.get(), &original_[at], size, at);
    size_t size = original_.size();
    for (; input.size() >= sizeof(Edit); input = input.subspan(sizeof(Edit))) {
      Edit edit{};
      memcpy(&edit, input.data(), sizeof edit);
      const std::vector<size_t>& blocks = used_blocks_[edit.part % used_blocks_.size()];
      const size_t at = blocks[edit.place / kBlock % blocks.size()] + edit.place % kBlock;
      if (edit.action == UINT8_MAX) size = at;
      apply(file.get(), at, edit);
    }
    if (ftruncate(file.get(), off_t(size)) != 0) abort();
    return shm::SegmentFile::open(directory_.get(), "segment", false);
  }

 private:
  // Sets or adds to an aligned number of 1, 2, 4 or 8 bytes.
  static void apply(int fd, size_t at, Edit edit) {
    const size_t width = size_t{1} << (edit.action & 3);
    at -= at % width;
    uint64_t number = 0;
    if ((edit.action & 4) != 0 && pread(fd, &number, width, off_t(at)) < 0) abort();
    number += uint64_t(int64_t{int32_t(edit.value)}) << ((edit.action & 8) != 0 ? 4 * width : 0);
    shm::write_at(fd, &number, width, at);
  }

  std::string_view original_{segment_begin, size_t(segment_end - segment_begin)};
  std::vector<std::vector<size_t>> used_blocks_;
  std::vector<std::pair<size_t, size_t>> used_parts_;
  std::string path_ = "/dev/shm/shmtrace-fuzz-XXXXXX";
  shm::Fd directory_;
};

void recover_and_read(std::unique_ptr<shm::SegmentFile> file, const std::string& directory, bool pristine) {
  shm::take_census(*file, 0);
  const ctl::LastEvents inspected(*file, 0, 4);
  std::vector<collector::RingSource> sources;
  sources.push_back({std::move(file), 0});
  trace::remove_trace(directory);
  const auto warn = [&](const std::string&) { require(!pristine, "the fixture is sound"); };
  const uint64_t kept = collector::write_snapshot(std::move(sources), directory, "fuzz", {}, warn).tally.kept;
  require(!pristine || kept != 0, "the fixture has events");

  trace::TraceReader reader({directory});
  uint64_t events = 0;
  uint64_t time = 0;
  while (const trace::Record* record = reader.next()) {
    const auto* event = std::get_if<trace::Event>(record);
    if (event == nullptr) continue;
    require(std::exchange(time, event->time) <= event->time, "the trace is in order");
    ++events;
  }
  require(reader.warnings().empty(), "the trace is sound");
  require(events >= kept, "the trace has every event that was kept");
}

}  // namespace
}  // namespace shmtrace::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const shmtrace::test::Workbench bench;
  try {
    shmtrace::test::recover_and_read(bench.open_edited({data, size}), bench.trace(), size == 0);
  } catch (const shmtrace::shm::BadSegment&) {
    shmtrace::test::require(size != 0, "the fixture opens");
  }
  return 0;
}
