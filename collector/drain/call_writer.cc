// Names function calls for the trace, and filters those that their process could not.
#include "collector/drain/call_writer.h"

#include "shm/view/function_tables.h"

namespace shmtrace::collector {

using shm::CallWord;
using shm::MarkerKind;

const char* mark_of(MarkerKind kind, CallWord word) {
  if (kind == MarkerKind::kExit) return word.has(CallWord::kGuessed) ? "guessed" : nullptr;
  return word.has(CallWord::kInherited) ? "inherited" : nullptr;
}

void CallWriter::forget_addresses() {
  if (ids_ == nullptr) return;
  *ids_ = {};
  by_address_.clear();
}

void CallWriter::forget_ids() {
  forget_addresses();
  by_place_.clear();
}

void CallWriter::serve() {
  shm::FunctionRing& functions = file_.header().functions[ring_];
  if (patterns_ == nullptr || !can_serve_ || functions.wanted_file.load() == 0) return;
  const uint32_t wanted = functions.wanted_file.load();
  // A request that cannot be served stays set, so that the process does not keep repeating it.
  if (std::find(files_served_.begin(), files_served_.end(), wanted) == files_served_.end()) {
    const Heartbeat::SlowWork loading(heartbeat_);
    const auto module = symbols_.module_with(wanted);
    if (module == nullptr) return;
    can_serve_ = shm::send_function_table(file_.segment(), ring_, wanted, patterns_->table_for(module));
    if (!can_serve_) return;
    files_served_.push_back(wanted);
  }
  functions.wanted_file.store(0);
  functions.tables_sent.fetch_add(1);
  shm::futex_wake_all(functions.tables_sent);
}

trace::TraceWriter::ClassId CallWriter::class_for(MarkerKind kind, const char* mark) {
  std::optional<trace::TraceWriter::ClassId>& id =
      classes_[kind == MarkerKind::kExit ? 1 : 0][mark != nullptr ? 1 : 0];
  if (!id) {
    trace::EventClass type;
    type.name = shm::kFunctionMarker;
    type.kind = kind;
    type.fields.push_back({"function", shm::FieldType::kU32});
    if (mark != nullptr) type.fields.push_back({mark, shm::FieldType::kBool});
    id = writer_.declare(type);
  }
  return *id;
}

uint32_t CallWriter::id_of(uint64_t address, uint64_t time) {
  if (const auto known = by_address_.find(address); known != by_address_.end()) {
    ids_->add(address, known->second);
    return known->second;
  }
  const Heartbeat::SlowWork loading(heartbeat_);
  const trace::ProcessSymbols::Place place = symbols_.place_of(address, time);
  const auto [entry, is_new] = by_place_.try_emplace({place.module.get(), place.address});
  if (is_new) entry->second = writer_.declare(symbols_.describe(place));
  if (place.settled) by_address_[address] = entry->second;
  return entry->second;
}

// Filters a call that the process recorded before its function table arrived, exactly as the process would
// have. Returns whether the call is kept.
bool CallWriter::passes(const trace::Event& event, CallWord word) {
  if (patterns_ == nullptr) return true;
  std::vector<Unjudged>& open = unjudged_[event.origin.tid];
  if (event.type->kind == MarkerKind::kExit && !open.empty() && open.back().address == word.address()) {
    const bool shown = open.back().shown;
    open.pop_back();
    return shown;
  }
  const Heartbeat::SlowWork loading(heartbeat_);
  const trace::ProcessSymbols::Place place = symbols_.place_of(word.address(), event.time);
  const shm::Verdict verdict =
      place.module != nullptr ? patterns_->judge(place.module, place.address) : shm::Verdict::kPlain;
  // An exit that gets here has lost its entry, so only its own verdict can decide.
  if (event.type->kind == MarkerKind::kExit) return verdict != shm::Verdict::kHidden;

  const shm::FunctionSettings settings = file_.header().functions[ring_].settings;
  const uint32_t level =
      word.has(CallWord::kHasLevel) || open.empty() ? word.level() : open.back().level_inside;
  const bool shown = settings.records(verdict, level);
  if (open.size() < shm::kMaxCallDepth) open.push_back({word.address(), level + (shown ? 1 : 0), shown});
  return open.back().shown;
}

bool CallWriter::write(const trace::Event& event) {
  if (ids_ == nullptr) ids_ = std::make_unique<FunctionIds>();
  symbols_.start();
  const CallWord word{event.values[0].bits};
  if (word.has(CallWord::kUnjudged) && !passes(event, word)) return false;
  const char* mark = mark_of(event.type->kind, word);
  const shm::FieldValue values[] = {{.bits = id_of(word.address(), event.time)}, {.bits = 1}};
  writer_.add(class_for(event.type->kind, mark), event.time, {values, mark != nullptr ? 2U : 1U});
  return true;
}

}  // namespace shmtrace::collector
