// RingWriters against a RingReader, as threads on one mapping, where ThreadSanitizer can see both sides.
// It does without GoogleTest so that it can be cross-compiled too.

#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>
#include <random>
#include <thread>
#include <vector>

#include "shm/ring_writer.h"
#include "shm/view/ring_reader.h"

#ifdef __SANITIZE_THREAD__
extern "C" void AnnotateIgnoreReadsBegin(const char* file, int line);
extern "C" void AnnotateIgnoreReadsEnd(const char* file, int line);
#endif

#define REQUIRE(condition) ((condition) ? void() : fail(__LINE__, #condition))

namespace shmtrace::test {
namespace {

using namespace shm;

constexpr uint64_t kSession = 0x4200;
constexpr uint32_t kThreads = 4;
constexpr uint32_t kLargestText = 20'000;
constexpr uint32_t kPatternShifts = 4093;

[[noreturn]] void fail(int line, const char* condition) {
  fprintf(stderr, "FAILED at stress.cc:%d: %s\n", line, condition);
  _Exit(1);
}

struct Scenario {
  const char* name;
  uint32_t num_subbuf;
  uint8_t subbuf_size_log2;
  uint32_t writers_per_thread;
  uint32_t events_per_writer;
  uint64_t segment_size;
  bool short_of_memory = false;
};

constexpr Scenario kScenarios[] = {
    {"the smallest ring", 1, 12, 1, 15'000, 64 << 20},
    {"small and large sub-buffers", 4, 15, 1, 15'000, 64 << 20},
    {"more busy writers than may hold a large sub-buffer", 2, 21, 4, 1'500, 128 << 20},
    {"a segment that is smaller than the ring", 64, 15, 1, 15'000, kMinSegmentSize, true},
};

struct Payload {
  uint32_t number;
  uint32_t text_size;
};
constexpr uint32_t kOverhead = sizeof(RecordHeader) + sizeof(Payload);

// What one writer knows, and what the reader has learnt of it.
struct Account {
  RingWriter writer{};
  uint64_t written = 0;
  alignas(64) uint64_t next = 0;
  uint64_t kept = 0;
  uint64_t last_kept = 0;
};

class Stress {
 public:
  Stress(const Scenario& scenario, OnFull mode)
      : scenario_(scenario),
        mode_(mode),
        segment_(map_memory(nullptr, scenario.segment_size, PROT_NONE, MAP_SHARED | MAP_ANONYMOUS),
                 scenario.segment_size),
        accounts_(size_t{kThreads} * scenario.writers_per_thread),
        pattern_(kLargestText + kPatternShifts) {
    std::minstd_rand random;
    for (char& byte : pattern_) byte = static_cast<char>(random() >> 8);
    backing_.lay_out(segment_.layout());
    backing_.place_at(segment_.base());
    backing_.restart(space_, 0);
    pool_.start(segment_, backing_);
    REQUIRE(segment_.base() != nullptr && backing_.back(0, kCatalogueStart));
    REQUIRE(backing_.back(segment_.layout().threads, accounts_.size() * sizeof(ThreadSlot)));
    SegmentHeader& header = segment_.header();
    header.process.clock = choose_clock();
    header.process.started = read_clock_pair(header.process.clock);
    header.thread_count = accounts_.size();
    header.rings[0].settings = RingSettings{scenario.num_subbuf, scenario.subbuf_size_log2, mode};
    header.rings[0].session = kSession;
  }
  ~Stress() { munmap(segment_.base(), scenario_.segment_size); }

  void run() {
    std::vector<std::jthread> threads(kThreads);
    for (uint32_t i = 0; i < kThreads; ++i) threads[i] = std::jthread([this, i] { write_all(i); });
    read_all();
    threads.clear();

    uint64_t kept = 0;
    for (const Account& account : accounts_) {
      REQUIRE(account.next == scenario_.events_per_writer);
      REQUIRE(mode_ == OnFull::kOverwrite || account.kept == account.written);
      if (mode_ != OnFull::kDiscard && !scenario_.short_of_memory) {
        REQUIRE(account.written == scenario_.events_per_writer);
        // The last event of a writer that holds no sub-buffer may have been overwritten by another's.
        REQUIRE(account.last_kept + 1 == account.written || account.writer.cursor().window == 0);
      }
      kept += account.kept;
    }
    REQUIRE(kept != 0);
    printf("kept %lu of %lu\n", kept, accounts_.size() * scenario_.events_per_writer);
  }

 private:
  const char* text_of_event(uint32_t writer, uint32_t number) const {
    return &pattern_[(writer * 977 + number) % kPatternShifts];
  }

  void write_all(uint32_t thread) {
    std::minstd_rand random(thread + 1);
    for (uint32_t number = 0; number < scenario_.events_per_writer; ++number) {
      for (uint32_t slot = thread; slot < accounts_.size(); slot += kThreads) write(slot, number, random);
      // Gives the reader turns, also where there are fewer cores than threads.
      if (number % 16 == 0) std::this_thread::yield();
    }
    ++finished_;
    live_.ring_doorbell(true);
  }

  void write(uint32_t slot, uint32_t number, std::minstd_rand& random) {
    Account& account = accounts_[slot];
    const uint64_t ticks = read_ticks(segment_.header().process.clock);
    const Cursor before = account.writer.cursor().window != 0 ? account.writer.cursor() : Cursor{};
    const uint64_t room = before.limit - (before.limit != 0 ? used(before) : 0);
    uint32_t size = random() % (random() % 128 == 0 ? kLargestText : 200);
    const bool at_the_edge = room >= kOverhead && room < 4096 && random() % 16 == 0;
    if (at_the_edge) size = room - kOverhead + random() % 2;

    char* payload = nullptr;
    account.writer.write(
        {segment_, pool_, live_, kSession, 0, slot}, kFirstEventRecord, ticks, sizeof(Payload) + size,
        [&](char* out) {
          memcpy(put(payload = out, Payload{number, size}), text_of_event(slot, number), size);
          ++account.written;
        });
    if (!at_the_edge || ticks - before.base >= before.window) return;
    // An exact fit takes the last byte. One byte more goes elsewhere, unless more of the sub-buffer is
    // backed.
    const bool stayed = payload == before.data + before.limit - room + sizeof(RecordHeader);
    const uint64_t lead =
        (reinterpret_cast<uintptr_t>(payload) & 4095) - kPreambleSize - sizeof(RecordHeader);
    const bool starts_a_sub_buffer = lead == 0 || lead == sizeof(RecordHeader) + sizeof(StallRecord);
    const bool grew = stayed && account.writer.cursor().limit > before.limit;
    REQUIRE(kOverhead + size == room ? stayed : payload == nullptr || starts_a_sub_buffer || grew);
  }

  static uint32_t used(const Cursor& cursor) {
    return static_cast<uint32_t>(cursor.committed->load(std::memory_order_relaxed));
  }

  // The collector's loop, with all its kinds of scan.
  void read_all() {
    const SegmentView view(segment_);
    RingReader reader(view, 0);
    std::minstd_rand random;
    for (bool last = false; !last;) {
      const uint32_t doorbell = live_.doorbell.load();
      last = finished_.load() == kThreads;
      live_.heartbeat.fetch_add(1);
      const Scan scan =
          reader.scan(last ? ScanOptions{} : ScanOptions{random() % 2 == 0, uint64_t{1} << random() % 24});
      for (const Piece& piece : scan.pieces) read(reader, piece);
      for (const Frontier& frontier : scan.frontiers)
        accounts_[frontier.writer].next = std::max(accounts_[frontier.writer].next, frontier.numbered);
      reader.release();
      if (last || !scan.pieces.empty()) continue;
      live_.sleep.store(CollectorSleep::kAsleep);
      futex_wait(live_.doorbell, doorbell, kMillisecond);
      live_.sleep.store(CollectorSleep::kAwake);
    }
    REQUIRE(!reader.damaged());
  }

  // In `overwrite` a copy races with the next writer by design, and is thrown away if the generation has
  // moved. ThreadSanitizer cannot know that, so it overlooks these reads, in that mode alone; read() checks
  // every byte that is kept.
  bool copy(const RingReader& reader, const Piece& piece) {
    bytes_.resize(std::max<size_t>(bytes_.size(), piece.end - piece.begin + 1));
#ifdef __SANITIZE_THREAD__
    if (mode_ == OnFull::kOverwrite) {
      AnnotateIgnoreReadsBegin(__FILE__, __LINE__);
      const bool copied = reader.copy(piece, bytes_.data());
      AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
      return copied;
    }
#endif
    return reader.copy(piece, bytes_.data());
  }

  void read(RingReader& reader, const Piece& piece) {
    if (!copy(reader, piece)) return REQUIRE(mode_ == OnFull::kOverwrite);
    Account& account = accounts_[piece.writer];
    if (piece.begin == 0) {
      REQUIRE(piece.first_event >= account.next);  // Or an event was counted as lost, and then came.
      account.next = piece.first_event;
    }
    const char* at = bytes_.data();
    const char* const end = at + (piece.end - piece.begin);
    while (at < end) {
      const uint32_t id = get<RecordHeader>(at).id;
      at += sizeof(RecordHeader);
      if (id == kTimeRecord || id == kThreadRecord || id == kStallRecord) {
        REQUIRE(id != kStallRecord || mode_ == OnFull::kWait);
        at += id == kTimeRecord     ? sizeof(TimeRecord)
              : id == kThreadRecord ? sizeof(ThreadRecord)
                                    : sizeof(StallRecord);
        continue;
      }
      const auto payload = get<Payload>(at);
      at += sizeof payload;
      REQUIRE(id == kFirstEventRecord && payload.number == account.next && payload.text_size <= end - at);
      REQUIRE(memcmp(at, text_of_event(piece.writer, payload.number), payload.text_size) == 0);
      at += payload.text_size;
      account.last_kept = account.next++;
      ++account.kept;
    }
    REQUIRE(at == end && account.next == piece.first_event + piece.events);
    reader.done(piece);
  }

  const Scenario& scenario_;
  OnFull mode_;
  Segment segment_;
  FreeSpace space_{};
  Backing backing_{};
  Pool pool_{};
  std::vector<Account> accounts_;
  std::vector<char> pattern_;
  std::vector<char> bytes_;
  std::atomic<uint32_t> finished_{0};
  SessionLive live_{};
};

}  // namespace
}  // namespace shmtrace::test

int main() {
  using shmtrace::shm::OnFull;
  for (const auto& scenario : shmtrace::test::kScenarios) {
    for (const OnFull mode : {OnFull::kWait, OnFull::kDiscard, OnFull::kOverwrite}) {
      printf("%s, %s: ", scenario.name, name_of(mode));
      fflush(stdout);
      shmtrace::test::Stress(scenario, mode).run();
    }
  }
}
