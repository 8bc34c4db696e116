// Resolves return addresses to frames, and gives each distinct stack a number in the trace.
#include "collector/drain/stack_writer.h"

#include <algorithm>
#include <bit>

namespace shmtrace::collector {
namespace {

constexpr size_t kMaxRemembered = 100'000;

}  // namespace

size_t StackIds::Hash::operator()(std::string_view addresses) const {
  uint64_t hash = 0;
  for (size_t at = 0; at + sizeof hash <= addresses.size(); at += sizeof hash)
    hash = std::rotl(hash, 11) + trace::get<uint64_t>(&addresses[at]);
  return shm::hash_word(hash);
}

void StackIds::add(std::string_view addresses, uint32_t id) {
  if (ids_.size() == kMaxRemembered) ids_.clear();
  ids_.emplace(addresses, id);
}

bool StackWriter::names_lock(const trace::EventClass& type) {
  return type.kind == shm::MarkerKind::kBegin && type.fields.size() == 2 && type.fields[0].name == "lock" &&
         type.fields[0].type == shm::FieldType::kPointer;
}

trace::EventClass StackWriter::class_in_trace(trace::EventClass type) {
  if (names_lock(type)) type.fields.insert(type.fields.begin() + 1, {"name", shm::FieldType::kString});
  type.fields.back().type = shm::FieldType::kU32;
  return type;
}

void StackWriter::forget() {
  ids_.clear();
  frames_.clear();
}

uint32_t StackWriter::id_of(std::string_view addresses, uint64_t time) {
  if (const uint32_t* known = ids_.find(addresses)) return *known;
  const size_t most = writer_.stack_count() < kMaxWholeStacks ? 2 * shm::kMaxStackDepth : kShortStack;
  std::vector<uint32_t> stack;
  bool settled = true;
  for (size_t at = 0; at < std::min(addresses.size() / sizeof(uint64_t), most); ++at) {
    const auto address = trace::get<uint64_t>(&addresses[at * sizeof(uint64_t)]);
    if (const auto known = frames_.find(address); known != frames_.end()) {
      stack.insert(stack.end(), known->second.begin(), known->second.end());
      continue;
    }
    const Heartbeat::SlowWork loading(heartbeat_);
    // The call is the instruction before the return address, and may be a function's last.
    const trace::ProcessSymbols::Place place = symbols_.place_of(address - 1, time);
    std::vector<uint32_t> frames;
    for (const trace::FunctionInfo& frame : trace::ProcessSymbols::frames_at(place))
      frames.push_back(writer_.declare(frame));
    stack.insert(stack.end(), frames.begin(), frames.end());
    if (place.settled) frames_.emplace(address, std::move(frames));
    // An address outside all modules can be cached too: the cache is cleared when the modules change.
    settled &= place.settled || (place.module == nullptr && !place.in_doubt);
  }
  const uint32_t id = writer_.declare_stack(stack);
  if (settled) ids_.add(addresses, id);
  return id;
}

void StackWriter::write(const trace::Event& event, trace::TraceWriter::ClassId id) {
  symbols_.start();
  // A sample does not need malloc:free to be on.
  if (first_allocation_ns_ == 0 && trace::is_of_heap(*event.type) && event.type->role != trace::Role::kSample)
    first_allocation_ns_ = event.time;
  shm::FieldValue values[shm::kMaxFields];
  shm::FieldValue* next = std::copy(event.values.begin(), event.values.end() - 1, values);
  std::string name;
  if (names_lock(*event.type)) {
    const Heartbeat::SlowWork loading(heartbeat_);
    const trace::ProcessSymbols::Place place = symbols_.place_of(values[0].bits, event.time);
    if (place.module != nullptr) name = place.module->object_at(place.address);
    *next++ = {.data = name.c_str(), .size = static_cast<uint32_t>(name.size())};
  }
  const shm::FieldValue& addresses = event.values.back();
  *next++ = {.bits = id_of({addresses.data, addresses.size}, event.time)};
  writer_.add(id, event.time, {values, next});
}

}  // namespace shmtrace::collector
