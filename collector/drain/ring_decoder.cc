// Parses a ring's records, dates its events, and counts losses from jumps in the event numbers.
#include "collector/drain/ring_decoder.h"

#include "collector/drain/call_writer.h"
#include "collector/drain/packed_run.h"
#include "shm/payload.h"

namespace shmtrace::collector {
namespace {

using shm::LossCause;
using shm::RecordHeader;

constexpr size_t kSlack = 2 * shm::kPayloadSlack;
// The most ticks between a time record's base and its clock pair. It is generous, because --min-duration
// writes a call's entry long after the call began.
constexpr uint64_t kMaxTicksToPair = uint64_t{1} << 58;

}  // namespace

// The state of decoding one piece.
struct RingDecoder::Pass {
  const shm::Piece& piece;
  Writer& writer;
  EventSink& sink;
  const char* at;
  const char* end;
  Line line{{}, 0, 0};
  bool in_run = false;
  bool decodes_all = false;
  // The event that waited is dated before its wait, so these go in a run of their own, after the piece.
  std::vector<std::pair<int32_t, shm::StallRecord>> stalls{};
};

RingDecoder::RingDecoder(const shm::SegmentFile& file, unsigned ring, Timeline& timeline, Start start)
    : file_(file),
      timeline_(timeline),
      start_(start),
      // A compressing file system can hold a copy in less than its size.
      reader_(file.segment(), ring,
              file.alive_when_opened() ? UINT64_MAX : 64 * file.backed_bytes() + shm::kMinSegmentSize),
      catalogue_(file.segment()),
      types_(catalogue_),
      bound_ns_(sane_ns(std::max(reader_.ring().bound_ns.load(), file.process().started.ns))),
      last_ns_(bound_ns_),
      last_unnumbered_ns_(bound_ns_) {
  if (start != Start::kProgress) return;
  for (size_t cause = 0; cause < shm::kLossCauses; ++cause)
    unnumbered_[cause] = reader_.ring().progress.unnumbered[cause].load();
}

RingDecoder::Writer& RingDecoder::writer_at(uint32_t index) {
  if (index >= writers_.size()) writers_.resize(index + 1);
  Writer& writer = writers_[index];
  if (std::exchange(writer.known, true)) return writer;
  if (start_ == Start::kProgress) writer.next_event = reader_.track(index).next_event.load();
  writer.last_ns = static_cast<int64_t>(bound_ns_);
  return writer;
}

void RingDecoder::date_no_earlier(uint32_t writer, uint64_t ns) {
  int64_t& last = writer_at(writer).last_ns;
  last = std::max(last, static_cast<int64_t>(ns));
  last_ns_ = std::max(last_ns_, ns);
}

void RingDecoder::copy_ahead(const shm::Scan& scan) {
  std::vector<size_t> order(scan.pieces.size());
  copies_.assign(order.size(), {});
  for (size_t i = 0; i < order.size(); ++i) order[i] = i;
  std::sort(order.begin(), order.end(),
            [&](size_t a, size_t b) { return scan.pieces[a].generation > scan.pieces[b].generation; });
  for (const size_t i : order) {
    const shm::Piece& piece = scan.pieces[i];
    copies_[i].resize(piece.end - piece.begin + kSlack);
    if (!reader_.copy(piece, copies_[i].data())) copies_[i] = {};
  }
}

void RingDecoder::decode(const shm::Scan& scan, EventSink& sink) {
  // All decoders share this buffer, so that it stays in the cache and idle processes cost no memory.
  thread_local std::vector<char> scratch;
  if (!scan.pieces.empty()) timeline_.advance();
  for (size_t i = 0; i < scan.pieces.size(); ++i) {
    const shm::Piece& piece = scan.pieces[i];
    std::vector<char>& bytes = copies_.empty() ? scratch : copies_[i];
    if (copies_.empty()) scratch.resize(std::max(scratch.size(), piece.end - piece.begin + kSlack));
    if (copies_.empty() ? !reader_.copy(piece, scratch.data()) : bytes.empty()) continue;
    decode_piece(piece, bytes.data(), sink);
    reader_.done(piece);
  }
  copies_.clear();

  for (const shm::Frontier& frontier : scan.frontiers) {
    if (frontier.numbered <= writer_at(frontier.writer).next_event) continue;
    const bool dropped = frontier.cause != LossCause::kNone;
    const int32_t tid = dropped ? frontier.tid : file_.segment().thread(frontier.writer).tid.load();
    lose_until(frontier.writer, frontier.numbered,
               {origin(tid), 0, sane_ns(frontier.dropped_ns), 0, frontier.cause},
               dropped ? frontier.thread_first : 0, sink);
  }
  report_unnumbered(sink);
}

void RingDecoder::decode_piece(const shm::Piece& piece, const char* bytes, EventSink& sink) {
  Writer& writer = writer_at(piece.writer);
  const uint64_t before = writer.next_event;
  if (piece.begin == 0) {
    writer.generation = piece.generation;
    writer.number = piece.first_event;
    writer.broken = false;
    writer.time = {};
    writer.window = {};
    writer.tid = 0;
    writer.cpu = -1;
  }
  Pass pass{piece, writer, sink, bytes, bytes + (piece.end - piece.begin)};
  trace::TraceWriter* direct = sink.direct_writer();
  bool sound = !writer.broken && writer.generation == piece.generation;
  while (sound && pass.at < pass.end) {
    const auto header = shm::get<RecordHeader>(pass.at);
    pass.at += sizeof header;
    if (header.id == shm::kCpuRecord) {
      writer.cpu = header.ticks <= UINT16_MAX ? static_cast<int32_t>(header.ticks) : -1;
      sound = pass.at <= pass.end;
      continue;
    }
    sound = header.id == shm::kTimeRecord         ? decode_time(pass)
            : header.id == shm::kThreadRecord     ? decode_thread(pass, header.ticks)
            : header.id == shm::kCallWindowRecord ? decode_window(pass)
            : header.id == shm::kStallRecord      ? decode_stall(pass)
                                                  : decode_event(pass, header);
    if (sound && pass.in_run && !pass.decodes_all && writer.number == writer.next_event)
      take_packed(pass, direct);
  }
  if (pass.in_run) sink.end_run();
  for (const auto& [tid, stall] : pass.stalls) report_stall(piece.writer, tid, stall, sink);

  const uint64_t last = piece.first_event + piece.events;
  if (!sound || writer.number != last) {
    damaged_ = writer.broken = true;
    lose_until(piece.writer, last, {origin(writer.tid), 0, 0, 0, LossCause::kDamaged}, 0, sink);
  }
  last_ns_ = std::max<uint64_t>(last_ns_, writer.last_ns);
  // Viewers merge runs by time, so the next run of this thread must start later than this one ended.
  if (pass.in_run) ++writer.last_ns;
  if (writer.next_event != before)
    advances_.push_back({&reader_.track(piece.writer).next_event, writer.next_event});
}

bool RingDecoder::decode_time(Pass& pass) {
  const auto time = shm::get<shm::TimeRecord>(pass.at);
  pass.at += sizeof time;
  pass.writer.time = time;
  pass.line.until = 0;
  return pass.at <= pass.end && time.pair.ns != 0 && time.pair.ns == sane_ns(time.pair.ns) &&
         time.base - time.pair.ticks + kMaxTicksToPair < 2 * kMaxTicksToPair;
}

bool RingDecoder::decode_window(Pass& pass) {
  const auto window = shm::get<shm::CallWindowRecord>(pass.at);
  pass.at += sizeof window;
  const RecordType* type = types_.find(window.record);
  if (pass.at > pass.end || type == nullptr || type->type->kind != shm::MarkerKind::kEntry) return false;
  pass.writer.window = window;
  return true;
}

bool RingDecoder::decode_stall(Pass& pass) {
  const auto stall = shm::get<shm::StallRecord>(pass.at);
  pass.at += sizeof stall;
  if (pass.at > pass.end || pass.writer.tid == 0) return false;
  if (pass.writer.number >= pass.writer.next_event) pass.stalls.emplace_back(pass.writer.tid, stall);
  return true;
}

void RingDecoder::report_stall(uint32_t writer, int32_t tid, shm::StallRecord stall, EventSink& sink) {
  const uint64_t begin = time_of(writer, stall.begin);
  const uint64_t end = time_of(writer, stall.end);
  if (begin < bound_ns_ || end < begin) return;
  sink.on_stall(origin(tid), begin, end);
  last_ns_ = std::max(last_ns_, end);
}

bool RingDecoder::decode_thread(Pass& pass, uint32_t delta) {
  const auto thread = shm::get<shm::ThreadRecord>(pass.at);
  pass.at += sizeof thread;
  Writer& writer = pass.writer;
  if (pass.at > pass.end || thread.tid <= 0 || writer.time.pair.ns == 0) return false;
  if (std::exchange(pass.in_run, false)) pass.sink.end_run();

  const int64_t gap_begin = writer.last_ns;
  const uint64_t time = date(pass, writer.time.base + delta);
  writer.last_ns = gap_begin;
  lose_until(pass.piece.writer, writer.number, {origin(thread.tid), 0, time, 0, pass.piece.gap_cause},
             thread.first_event, pass.sink);
  writer.last_ns = static_cast<int64_t>(time);
  writer.tid = thread.tid;
  if (writer.number < writer.next_event) return true;
  pass.in_run = true;
  pass.sink.begin_run(origin(writer.tid), pass.end - pass.at);
  pass.decodes_all = pass.sink.number_run(origin(writer.tid), pass.piece.writer, writer.number);
  pass.sink.on_thread_name(origin(writer.tid), time, shm::text_of(thread.name));
  return true;
}

bool RingDecoder::decode_event(Pass& pass, RecordHeader header) {
  Writer& writer = pass.writer;
  const bool is_short = header.id >= shm::ShortCall::kMark;
  const bool is_timed = header.id == shm::kTimedEndRecord;
  if (is_timed && pass.at + sizeof(shm::TimedEndRecord) > pass.end) return false;
  const auto timed = is_timed ? shm::get<shm::TimedEndRecord>(pass.at) : shm::TimedEndRecord{};
  RecordType* type =
      is_timed ? types_.find_timed_end(timed.record)
               : types_.find(is_short ? writer.window.record | (header.id & shm::kScopeEnd) : header.id);
  if (type == nullptr || writer.tid == 0 || pass.at > pass.end) return false;
  thread_local shm::FieldValue values[shm::kMaxFields];
  const char* payload = pass.at;
  if (is_short) {
    values[0] = {.bits = shm::ShortCall::function(header.id, writer.window.top) & shm::CallWord::kAddress};
  } else if (is_timed) {
    pass.at += sizeof timed;
  } else {
    pass.at = decode_fields(*type->type, payload, pass.end, values);
  }
  if (pass.at == nullptr) return false;

  const uint64_t ticks = writer.time.base + header.ticks;
  const bool cut_off =
      type->type->kind == shm::MarkerKind::kExit && shm::CallWord{values[0].bits}.has(shm::CallWord::kCutOff);
  const uint64_t time = cut_off ? writer.last_ns : date(pass, ticks);
  if (writer.number++ < writer.next_event) return true;
  if (is_timed) values[0] = {.bits = time - std::min(time, time_of(pass.piece.writer, timed.began))};
  writer.next_event = writer.number;
  if (!std::exchange(pass.in_run, true)) {
    pass.sink.begin_run(origin(writer.tid), pass.end - payload + sizeof header);
    pass.decodes_all = pass.sink.number_run(origin(writer.tid), pass.piece.writer, writer.number - 1);
  }
  trace::Event event{origin(writer.tid), time, type->type.get(), {values, type->type->fields.size()}};
  event.cpu = writer.cpu;
  pass.sink.on_event(event, *type, ticks);
  return true;
}

void RingDecoder::take_packed(Pass& pass, trace::TraceWriter* direct) {
  Writer& writer = pass.writer;
  PackedRun run{pass.at, pass.end, pass.line, writer.time.base, writer.window, writer.last_ns, writer.cpu};
  run.take(types_.known(), direct);
  pass.at = run.at;
  pass.sink.count_direct(run.events, writer.last_ns, run.time);
  writer.last_ns = run.time;
  writer.next_event = writer.number += run.events;
}

// Converts ticks to nanoseconds. A thread's times never go back, even if its counter did.
uint64_t RingDecoder::date(Pass& pass, uint64_t ticks) {
  if (ticks > pass.line.until || ticks == 0)
    pass.line = timeline_.line_at(ticks, pass.writer.time.pair, file_.process());
  const int64_t time = std::max(pass.writer.last_ns, pass.line(ticks));
  if (static_cast<uint64_t>(time) == sane_ns(time)) {
    pass.writer.last_ns = time;
  } else {
    pass.line.until = 0;
  }
  return pass.writer.last_ns;
}

uint64_t RingDecoder::time_of(uint32_t writer, uint64_t ticks) {
  const bool dated = writer < writers_.size() && writers_[writer].time.pair.ns != 0;
  const shm::ClockPair pair = dated ? writers_[writer].time.pair : file_.process().started;
  return sane_ns(std::max<int64_t>(timeline_.line_at(ticks, pair, file_.process())(ticks), 0));
}

// Reports the writer's events before `number` as lost, unless they are already decoded. `loss` gives the
// thread, the end time and the cause. Events before `thread_first` were an earlier thread's, and are reported
// with no thread.
void RingDecoder::lose_until(uint32_t index, uint64_t number, Loss loss, uint64_t thread_first,
                             EventSink& sink) {
  Writer& writer = writers_[index];
  if (number <= writer.next_event) return;
  loss.begin = writer.last_ns;
  // A snapshot does not see the events that a collector has already consumed, but they are not lost.
  if (start_ == Start::kOldest && !reader_.overwrites()) {
    writer.next_event = std::clamp(reader_.track(index).next_event.load(), writer.next_event, number);
  }
  loss.cause = reader_.cause_of_gap(loss.cause);
  const uint64_t split = std::clamp(thread_first, writer.next_event, number);
  if (split != writer.next_event)
    sink.on_loss(
        {origin(0), loss.begin, loss.end, split - writer.next_event, loss.cause, index, writer.next_event});
  loss.writer = index;
  loss.first = split;
  loss.count = number - split;
  if (loss.count != 0) sink.on_loss(loss);
  const shm::StallRecord vain = file_.segment().thread(index).vain_wait;
  if (loss.cause != LossCause::kOverwritten && vain.begin != 0 &&
      std::exchange(writer.vain_wait_seen, vain.begin) != vain.begin &&
      time_of(index, vain.end) >= loss.begin) {
    report_stall(index, loss.origin.tid, vain, sink);
  }
  writer.next_event = number;
  advances_.push_back({&reader_.track(index).next_event, number});
}

void RingDecoder::report_unnumbered(EventSink& sink) {
  shm::RingHeader& ring = reader_.ring();
  for (size_t cause = 0; cause < shm::kLossCauses; ++cause) {
    const uint64_t count = ring.unnumbered[cause].load();
    if (count <= unnumbered_[cause]) continue;
    const uint64_t end = sane_ns(ring.unnumbered_ns.load());
    sink.on_loss(
        {origin(0), std::min(last_unnumbered_ns_, end), end, count - unnumbered_[cause], LossCause(cause)});
    unnumbered_[cause] = count;
    last_unnumbered_ns_ = end;
    advances_.push_back({&ring.progress.unnumbered[cause], count});
  }
}

std::vector<RingDecoder::Advance> RingDecoder::take_advances() { return std::exchange(advances_, {}); }

}  // namespace shmtrace::collector
