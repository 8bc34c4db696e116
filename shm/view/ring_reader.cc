// Scans a ring's sub-buffers, copies their committed bytes and frees them.
#include "shm/view/ring_reader.h"

#include <tuple>

#include "shm/kill_point.h"

namespace shmtrace::shm {
namespace {

// Every relaxed load of a header or a track follows an acquire that orders it.
constexpr auto kRelaxed = std::memory_order_relaxed;

// Drops the newest pieces beyond `budget` bytes. It also drops the frontiers of their writers, whose skipped
// events would otherwise look lost.
void keep_within_budget(Scan& scan, uint64_t budget) {
  std::sort(scan.pieces.begin(), scan.pieces.end(),
            [](const Piece& a, const Piece& b) { return a.generation < b.generation; });
  auto first_out = scan.pieces.begin();
  for (uint64_t bytes = 0; first_out != scan.pieces.end() && bytes < budget; ++first_out) {
    if (first_out->full()) bytes += first_out->end - first_out->begin;
  }
  if (first_out == scan.pieces.end()) return;
  scan.cut = true;
  scan.horizon = first_out->generation - 1;
  std::vector<uint32_t> behind;
  for (auto piece = first_out; piece != scan.pieces.end(); ++piece) behind.push_back(piece->writer);
  std::sort(behind.begin(), behind.end());
  std::erase_if(scan.frontiers, [&](const Frontier& frontier) {
    return std::binary_search(behind.begin(), behind.end(), frontier.writer);
  });
  scan.pieces.erase(first_out, scan.pieces.end());
}

}  // namespace

RingReader::RingReader(const SegmentView& segment, unsigned ring, uint64_t backed_bytes)
    : segment_(segment),
      ring_(ring),
      session_(this->ring().session.load()),
      backed_bytes_(std::min(backed_bytes, segment.layout().size)) {}

void RingReader::prefetch() const {
  const SegmentHeader& header = segment_.header();
  for (const void* place :
       std::initializer_list<const void*>{&header.stamp, &header.functions[ring_], &ring().unnumbered,
                                          &track(0), &segment_.word(0), &segment_.sub_buffer(0)})
    __builtin_prefetch(place);
}

// A scan must not mistake an event that it has yet to see for a lost one. So it reads the frontiers first,
// then the stamp, and then the sub-buffers claimed up to that stamp. Every event that a frontier counts is in
// a sub-buffer claimed before the stamp was read. A writer delivers one sub-buffer before it claims the next,
// so all of its pieces but the last are complete.
Scan RingReader::scan(const ScanOptions& options) {
  Scan scan;
  for (uint32_t writer = 0, count = options.with_held ? segment_.thread_count() : 0; writer < count;
       ++writer) {
    const Track& from = track(writer);
    // Acquire; pairs with RingWriter's release of Track::session, after it has reset the track.
    if (from.session.load(std::memory_order_acquire) != session_) continue;
    // Acquire; pairs with RingWriter's release of Track::numbered, after a delivery or a drop.
    const uint64_t numbered = from.numbered.load(std::memory_order_acquire);
    if (numbered == 0) continue;
    scan.frontiers.push_back({writer, numbered, from.dropped_ns.load(kRelaxed),
                              from.thread_first.load(kRelaxed), from.tid.load(kRelaxed),
                              from.cause.load(kRelaxed)});
  }
  scan.horizon = segment_.header().stamp.load();

  const uint32_t count = segment_.sub_buffer_count();
  seen_.resize(std::max<size_t>(seen_.size(), count));
  uint64_t total = 0;
  for (uint32_t index = 0; index < count; ++index) {
    // Acquire; pairs with the writer's release of kWriting or kFull, after it has filled in the header.
    const SubBufferWord word{segment_.word(index).load(std::memory_order_acquire)};
    const Seen& seen = seen_[index];
    if (!word.holds_events() || !word.belongs_to(session_) || word.bits == seen.finished_word) continue;
    if (!options.with_held && word.state() != SubBufferState::kFull) continue;
    Piece piece;
    if (!read_header(index, word, piece) || piece.generation > scan.horizon) continue;
    piece.begin = seen.generation == piece.generation ? std::min(seen.bytes, piece.end) : 0;
    if (piece.begin == piece.end && !piece.full()) continue;
    total += piece.end;
    damaged_ |= total > backed_bytes_;
    if (total <= backed_bytes_) scan.pieces.push_back(piece);
  }
  if (total > options.budget) keep_within_budget(scan, options.budget);
  std::sort(scan.pieces.begin(), scan.pieces.end(), [](const Piece& a, const Piece& b) {
    return std::tie(a.writer, a.generation) < std::tie(b.writer, b.generation);
  });
  return scan;
}

bool RingReader::read_header(uint32_t index, SubBufferWord word, Piece& piece) {
  const SubBufferHeader& header = segment_.sub_buffer(index);
  piece.index = index;
  piece.word = word;
  // Acquire; keeps the loads below after this one, so that still_holds() can validate them. The writer stores
  // `generation` first when it claims a sub-buffer, and then has a fence.
  piece.generation = header.generation.load(std::memory_order_acquire);
  // Acquire; pairs with the writer's release of `committed`, after an event's bytes.
  const uint64_t committed = header.committed.load(std::memory_order_acquire);
  const uint64_t session = header.session.load(kRelaxed);
  piece.offset = header.offset.load(kRelaxed);
  piece.first_event = header.first_event.load(kRelaxed);
  piece.writer = header.writer.load(kRelaxed);
  piece.gap_cause = header.gap_cause.load(kRelaxed);
  piece.events = static_cast<uint32_t>(committed >> 32);
  piece.end = static_cast<uint32_t>(committed);
  // A generation later than the word's stamp belongs to a claim made since the word was read.
  if (piece.generation > word.stamp() || session != session_ || !still_holds(piece)) return false;

  const Layout& layout = segment_.layout();
  const bool sound =
      word.size_log2() <= kMaxSizeLog2 && piece.end <= word.size() && piece.offset >= layout.data &&
      piece.offset <= layout.size && word.size() <= layout.size - piece.offset &&
      piece.events <= piece.end / sizeof(RecordHeader) && piece.writer < segment_.thread_count() &&
      piece.first_event <= track(piece.writer).numbered.load();
  damaged_ |= !sound && ring().session.load() == session_;
  return sound;
}

// Checks, as a seqlock's reader does, that no writer has reused the sub-buffer since the piece was read. The
// fence pairs with the one after the writer's store of a new `generation`. The acquire pairs with its release
// of kWriting.
bool RingReader::still_holds(const Piece& piece) const {
  order_fence();
  const SubBufferWord now{segment_.word(piece.index).load(std::memory_order_acquire)};
  return now.holds_events() && segment_.sub_buffer(piece.index).generation.load(kRelaxed) == piece.generation;
}

bool RingReader::copy(const Piece& piece, char* out) const {
  const uint32_t size = piece.end - piece.begin;
  memcpy(out, segment_.data(piece.offset + piece.begin, size), size);
  return still_holds(piece);
}

LossCause RingReader::cause_of_gap(LossCause stated) const {
  if (stated != LossCause::kNone) return stated <= LossCause::kModuleHistory ? stated : LossCause::kDamaged;
  return overwrites() && !damaged_ ? LossCause::kOverwritten : LossCause::kDamaged;
}

void RingReader::done(const Piece& piece) {
  seen_[piece.index] = {piece.generation, piece.full() ? piece.word.bits : 0, piece.end};
  if (piece.full() && !overwrites()) to_release_.push_back(piece);
}

void RingReader::release() {
  if (to_release_.empty()) return;
  for (const Piece& piece : to_release_) {
    segment_.free_sub_buffer(piece.index, piece.word);
    SHMTRACE_KILL_POINT("collector.freed");
  }
  to_release_.clear();
  ring().released.fetch_add(1);
  SHMTRACE_KILL_POINT("collector.released");
  if (ring().settings.load(kRelaxed).on_full == OnFull::kWait) futex_wake_all(ring().released);
}

}  // namespace shmtrace::shm
