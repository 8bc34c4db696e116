// Writes decoded events, thread names and gaps, and decides which types take the fast path.
#include "collector/drain/trace_sink.h"

#include "collector/drain/notes.h"

namespace shmtrace::collector {
namespace {

// The cache of thread names is cleared at this size, so that a server that keeps starting threads does not
// grow the collector. A name may then be written twice.
constexpr size_t kMaxRememberedNames = 100'000;

}  // namespace

Tally& Tally::operator+=(const Tally& other) {
  kept += other.kept;
  waited_ns += other.waited_ns;
  for (size_t cause = 0; cause < shm::kLossCauses; ++cause) lost[cause] += other.lost[cause];
  return *this;
}

void TraceSink::begin_run(trace::Origin origin, size_t bytes) {
  if (bytes != 0) active_threads_.insert(origin.tid);
  const auto known = names_.find(origin.tid);
  name_due_ = known != names_.end() && !known->second.in_chunk;
  writer_.begin_run(origin, bytes / sizeof(shm::RecordHeader) + 1, bytes);
}

bool TraceSink::number_run(trace::Origin origin, uint32_t writer, uint64_t first) {
  if (ranges_ == nullptr) return false;
  ranges_->begin_run(origin, writer, first);
  return ranges_->lists_times();
}

void TraceSink::on_thread_name(trace::Origin origin, uint64_t time, std::string_view name) {
  if (time > window_.until || name.empty()) return;
  if (names_.size() > kMaxRememberedNames) names_.clear();
  Name& known = names_[origin.tid];
  name_due_ = false;
  if (known.in_chunk && (time < known.time || known.text == name)) return;
  known = {std::string(name), time, true};
  Notes(writer_).thread_name(std::max(time, window_.from), name);
}

void TraceSink::declare(RecordType& type) {
  trace::EventClass declared = *type.type;
  bool direct =
      direct_writer() != nullptr && declared.kind != shm::MarkerKind::kState && trace::is_counted(declared);
  if (StackWriter::takes(declared)) {
    type.stack_ids = &stacks_.ids();
    direct &= !StackWriter::names_lock(declared);
    declared = StackWriter::class_in_trace(declared);
  } else if (trace::has_stack(declared)) {
    // Or readers would take the program's field for a stack's number.
    declared.fields.back().name += '_';
    declared.fields.back().role = trace::FieldRole::kNone;
  }
  type.class_id = writer_.declare(declared);
  if (direct && trace::TraceWriter::Packer::can_take(type.class_id)) type.bypass();
}

void TraceSink::on_event(const trace::Event& event, RecordType& type, uint64_t ticks) {
  writer_.set_cpu(event.cpu);
  const bool is_written = write(event, type, ticks);
  if (event.cpu >= 0 && type.class_id_with_cpu == RecordType::kNone && type.class_id != RecordType::kNone) {
    if (const auto id = writer_.with_cpu(type.class_id); trace::TraceWriter::Packer::can_take(id))
      type.class_id_with_cpu = id;
  }
  tally_.kept += is_written ? 1 : 0;
  if (ranges_ == nullptr) return;
  is_written&& trace::is_counted(*event.type) ? ranges_->add(1, event.time, event.time) : ranges_->skip();
}

bool TraceSink::write(const trace::Event& event, RecordType& type, uint64_t ticks) {
  if (event.time < window_.from || event.time > window_.until) return false;
  if (name_due_) on_thread_name(event.origin, event.time, std::string(names_[event.origin.tid].text));
  if (trace::is_call(event.type->kind)) {
    const bool is_written = calls_.write(event);
    if (type.function_ids != nullptr || direct_writer() == nullptr) return is_written;
    type.class_id = calls_.plain_class(event.type->kind);
    if (trace::TraceWriter::Packer::can_take(type.class_id)) type.function_ids = calls_.ids();
    return is_written;
  }
  const bool is_state = event.type->kind == shm::MarkerKind::kState;
  if (type.class_id == RecordType::kNone) declare(type);
  if (is_state) states_seen_.insert(state_key(event.origin.tid, ticks));
  type.stack_ids != nullptr ? stacks_.write(event, type.class_id)
                            : writer_.add(type.class_id, event.time, event.values);
  return true;
}

void TraceSink::on_loss(const Loss& loss) {
  calls_.forget(loss.origin.tid);
  if (std::max(loss.begin, loss.end) < window_.from || loss.begin > window_.until) return;
  writer_.add_gap(loss.gap());
  if (ranges_ != nullptr) ranges_->add(loss);
  tally_.lost[static_cast<size_t>(loss.cause)] += loss.count;
}

void TraceSink::on_stall(trace::Origin origin, uint64_t begin, uint64_t end) {
  if (end < window_.from || begin > window_.until) return;
  begin_run(origin, 0);
  Notes(writer_).stall(std::max(begin, window_.from), std::min(end, window_.until));
  end_run();
  tally_.waited_ns += end - begin;
}

void TraceSink::forget() {
  // Keep the names for the new chunk: /proc no longer has those of ended threads.
  for (auto& [tid, name] : names_) name.in_chunk = false;
  states_seen_.clear();
}

}  // namespace shmtrace::collector
