// Translates events to those of LTTng-UST's state dump, libc wrapper and function tracer.

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <unordered_map>

#include "base/log.h"
#include "base/units.h"
#include "ctl/export/lttng/ust_trace.h"
#include "ctl/print/printf_message.h"
#include "shm/text.h"
#include "trace/model/fields.h"

namespace shmtrace::ctl {
namespace {

using shm::FieldValue;
using shm::MarkerKind;
using trace::EventClass;
using trace::FunctionInfo;
using enum shm::FieldType;

// Spans, and functions that cannot have their own address, get one from here on, where no code lies.
constexpr uint64_t kFirstMadeUpAddress = 0x7000'0000'0000'0000;
// Bounds the symbol map. With address randomisation, each process has different addresses for the same
// functions.
constexpr size_t kMaxTrueAddresses = 500'000;

FieldValue number(uint64_t value) { return {.bits = value}; }
FieldValue text(std::string_view value) {
  return {.data = value.empty() ? "" : value.data(), .size = uint32_t(value.size())};
}

std::string bytes_of(std::string_view hex) {
  std::string bytes;
  for (; hex.size() >= 2; hex.remove_prefix(2)) {
    uint8_t byte = 0;
    std::from_chars(hex.data(), hex.data() + 2, byte, 16);
    bytes += char(byte);
  }
  return bytes;
}

/// Readers trust events of these names to have LTTng's fields.
bool is_reserved(const std::string& name) {
  constexpr std::array kGroups = {"statedump:", "lib:", "libc:", "dl:", "cyg_profile:", "cyg_profile_fast:"};
  return std::any_of(kGroups.begin(), kGroups.end(),
                     [&](const char* group) { return name.starts_with(std::string("lttng_ust_") + group); });
}

class Lttng final : public Exporter {
 public:
  Lttng(Destination& output, const trace::TraceInfo& info) : trace_(output, info) {
    // Trace Compass's memory view wants all six declared.
    declare("libc:posix_memalign", {{"out_ptr", kPointer}, {"size", kU64}});
  }

  void note(Thread& thread, const Event& event) override {
    const trace::Role role = event.type->role;
    const UstTrace::Context context{thread, event.time};
    if (role == trace::Role::kProcessStart) {
      modules_of(thread).clear();
      add(dump_start_, context, {});
    } else if (role == trace::Role::kStatedumpEnd) {
      add(dump_end_, context, {});
    } else if (role == trace::Role::kModule || role == trace::Role::kModuleLoad) {
      add_module(thread, event, role == trace::Role::kModule);
    } else if (role == trace::Role::kModuleUnload) {
      // Its calls have ended, so only a later load needs to change the table.
      add(unload_, context, {number(trace::number_of(event, "base"))});
    }
  }

  void begin(Thread& thread, Slice& slice, const Edge& edge) override {
    // Trace Compass keeps a stack for each pair of name and tid.
    if (thread.depth == 0) thread.text_memo = thread.name();
    const Place place = slice.function != nullptr ? place_of(*thread.process, *slice.function)
                                                  : Place{0, made_up_address(slice.type->name)};
    slice.memo = place.ip;
    slice.second_memo = place.address != 0 ? place.address : address_for(*thread.process, *slice.function);
    add(entry_, {thread, edge.time, slice.memo, cpu_at(edge)}, {number(slice.second_memo), number(0)});
  }

  void end(Thread& thread, Slice& slice, const Edge& edge) override {
    add(exit_, {thread, edge.time, slice.memo, cpu_at(edge)}, {number(slice.second_memo), number(0)});
  }

  void record(Thread& thread, const Event& event, const trace::TraceInfo& /*trace*/,
              const trace::CallTree::Slice* /*ended*/) override {
    if (event.cpu < 0 && trace::is_counted(*event.type) && !event.type->restated) ++events_without_cpu_;
    if (trace::is_call(event.type->kind)) return;
    const bool has_caller = event.stack != nullptr && !event.stack->empty();
    const UstTrace::Context context{
        thread, event.time, has_caller ? place_of(*thread.process, *event.stack->front()).ip : 0, event.cpu};
    if (trace::is_of_heap(*event.type) && add_allocation(event, context)) return;
    if (event.type->kind == MarkerKind::kPrintf) {
      message_.clear();
      append_printf_message(message_, event);
      add(type_for(*event.type), context, {text(message_)});
    } else {
      const size_t count = event.values.size() - (trace::has_stack(*event.type) ? 1 : 0);
      trace_.add(type_for(*event.type), context, event.values.first(count));
    }
  }

  void gap(Thread& thread, const trace::Gap& gap, const trace::TraceInfo& /*trace*/) override {
    trace_.add_gap(thread, gap);
  }
  void interval(const Thread& thread, const Interval& interval) override {
    if (interval.gap == nullptr) return;
    add(lost_, {thread, interval.begin},
        {number(interval.gap->count), text(interval.gap->cause), number(interval.end - interval.begin)});
  }

  void forget(const Process& process) override { modules_.erase(process.shown_pid); }
  void finish() override {
    trace_.finish();
    if (events_without_cpu_ == 0) return;
    base::log_warning(
        fmt::format("cpu_id is a placeholder, 0, in {} whose CPU was not recorded; 'shmtrace record "
                    "--context cpu' records it for markers",
                    base::count_of(events_without_cpu_, "event", "events")));
  }

 private:
  using Type = UstTrace::Type;
  using Modules = std::map<std::string, uint64_t, std::less<>>;  ///< From a path to its base.
  struct Place {
    uint64_t ip = 0;       ///< 0 if its module is not known.
    uint64_t address = 0;  ///< For `addr`; 0 until it is needed.
  };
  struct KnownPlace {
    int32_t pid = 0;
    const FunctionInfo* function = nullptr;
    uint64_t module_changes = 0;
    Place place;
  };

  static int32_t cpu_at(const Edge& edge) { return edge.event != nullptr ? edge.event->cpu : -1; }

  Type declare(const std::string& name, std::vector<trace::FieldClass> fields) {
    EventClass type;
    type.name = name == shm::names::kLost ? name : "lttng_ust_" + name;
    type.fields = std::move(fields);
    return trace_.declare(std::move(type));
  }

  void add(Type& type, const UstTrace::Context& context, std::initializer_list<FieldValue> values) {
    trace_.add(type, context, {values.begin(), values.size()});
  }

  /// LTTng has no kinds of event, so a span's two classes get the suffixes _begin and _end.
  Type& type_for(const EventClass& original) {
    if (const auto known = types_.find(&original); known != types_.end()) return known->second;
    EventClass type = original;
    if (is_reserved(type.name)) type.name.insert(0, "app_");
    if (type.kind == MarkerKind::kBegin) type.name += "_begin";
    if (type.kind == MarkerKind::kEnd) type.name += "_end";
    if (type.kind == MarkerKind::kStateClear) type.name += "_clear";
    if (type.kind == MarkerKind::kPrintf) type.fields = {{"msg", kString}};
    if (trace::has_stack(original) && type.kind != MarkerKind::kPrintf) type.fields.pop_back();
    if (type.kind == MarkerKind::kPrintf) type.format.clear();
    type.kind = MarkerKind::kEvent;
    type.restated = false;
    return types_.emplace(&original, trace_.declare(std::move(type))).first->second;
  }

  bool add_allocation(const Event& event, const UstTrace::Context& context) {
    if (trace::field_of(event, trace::FieldRole::kBlock) == nullptr) return false;
    const trace::Role role = event.type->role;
    const FieldValue ptr = number(trace::number_of(event, trace::FieldRole::kBlock));
    const FieldValue size = number(trace::number_of(event, trace::FieldRole::kSize));
    if (role == trace::Role::kMalloc || role == trace::Role::kNew) {
      add(malloc_, context, {size, ptr});
    } else if (role == trace::Role::kFree) {
      add(free_, context, {ptr});
    } else if (role == trace::Role::kCalloc) {
      add(calloc_, context, {number(1), size, ptr});
    } else if (role == trace::Role::kAligned) {
      add(memalign_, context, {size, ptr});
    } else if (role == trace::Role::kRealloc) {
      add(realloc_, context, {number(trace::number_of(event, "old")), size, ptr});
    } else {
      return role == trace::Role::kReallocStart;
    }
    return true;
  }

  /// Returns a process's modules for changing, which invalidates the cache of places.
  Modules& modules_of(const Thread& thread) {
    ++module_changes_;
    return modules_[thread.process->shown_pid];
  }

  void add_module(const Thread& thread, const Event& event, bool is_dump) {
    const UstTrace::Context context{thread, event.time};
    const uint64_t base = trace::number_of(event, "base");
    const std::string_view path = trace::text_of(event, "path");
    modules_of(thread)[std::string(path)] = base;
    // A fixed executable is said to start after the null page, or it would own events whose `ip` is 0.
    const uint64_t start = base != 0 ? base : std::min<uint64_t>(0x1000, trace::number_of(event, "size"));
    const FieldValue size = number(base + trace::number_of(event, "size") - start);
    const std::string build_id = bytes_of(trace::text_of(event, "build_id"));
    const FieldValue has_id = number(build_id.empty() ? 0 : 1);
    if (is_dump) {
      add(bin_info_, context,
          {number(start), size, text(path), number(base != 0 ? 1 : 0), has_id, number(0)});
    } else {
      add(load_, context, {number(start), size, text(path), has_id, number(0)});
    }
    if (!build_id.empty())
      add(is_dump ? dump_build_id_ : load_build_id_, context, {number(start), text(build_id)});
  }

  Place& place_of(const Process& process, const FunctionInfo& function) {
    KnownPlace& known =
        places_[shm::hash_word(uintptr_t(&function) + uint32_t(process.shown_pid)) % places_.size()];
    if (known.function != &function || known.pid != process.shown_pid ||
        known.module_changes != module_changes_) {
      const Modules& modules = modules_[process.shown_pid];
      const auto module = modules.find(function.module);
      const uint64_t ip = module != modules.end() ? module->second + function.address : 0;
      known = {process.shown_pid, &function, module_changes_, {ip, 0}};
    }
    return known.place;
  }

  /// One map names the addresses of all processes, so a function keeps its own only if no other has it.
  uint64_t address_for(const Process& process, const FunctionInfo& function) {
    Place& place = place_of(process, function);
    if (place.ip != 0 && owners_.size() < kMaxTrueAddresses && owners_.emplace(place.ip, &function).second)
      trace_.add_symbol(place.ip, function.name);
    const auto owner = owners_.find(place.ip);
    const bool is_ours = owner != owners_.end() && owner->second->name == function.name;
    return place.address = is_ours ? place.ip : made_up_address(function.name);
  }

  uint64_t made_up_address(std::string_view name) {
    const auto [entry, is_new] = made_up_.try_emplace(name, kFirstMadeUpAddress + 16 * made_up_.size());
    if (is_new) trace_.add_symbol(entry->second, name);
    return entry->second;
  }

  UstTrace trace_;
  Type entry_ = declare("cyg_profile:func_entry", {{"addr", kPointer}, {"call_site", kPointer}});
  Type exit_ = declare("cyg_profile:func_exit", {{"addr", kPointer}, {"call_site", kPointer}});
  Type malloc_ = declare("libc:malloc", {{"size", kU64}, {"ptr", kPointer}});
  Type free_ = declare("libc:free", {{"ptr", kPointer}});
  Type calloc_ = declare("libc:calloc", {{"nmemb", kU64}, {"size", kU64}, {"ptr", kPointer}});
  Type realloc_ = declare("libc:realloc", {{"in_ptr", kPointer}, {"size", kU64}, {"ptr", kPointer}});
  Type memalign_ = declare("libc:memalign", {{"size", kU64}, {"ptr", kPointer}});
  Type dump_start_ = declare("statedump:start", {});
  Type bin_info_ = declare("statedump:bin_info", {{"baddr", kPointer},
                                                  {"memsz", kU64},
                                                  {"path", kString},
                                                  {"is_pic", kU8},
                                                  {"has_build_id", kU8},
                                                  {"has_debug_link", kU8}});
  Type dump_build_id_ = declare("statedump:build_id", {{"baddr", kPointer}, {"build_id", kBytes}});
  Type dump_end_ = declare("statedump:end", {});
  Type load_ = declare("lib:load", {{"baddr", kPointer},
                                    {"memsz", kU64},
                                    {"path", kString},
                                    {"has_build_id", kU8},
                                    {"has_debug_link", kU8}});
  Type load_build_id_ = declare("lib:build_id", {{"baddr", kPointer}, {"build_id", kBytes}});
  Type unload_ = declare("lib:unload", {{"baddr", kPointer}});
  Type lost_ = declare(shm::names::kLost, {{"count", kU64}, {"cause", kString}, {"duration_ns", kU64}});

  std::unordered_map<const EventClass*, Type> types_;
  std::unordered_map<int32_t, Modules> modules_;  ///< By shown pid.
  uint64_t module_changes_ = 0;
  std::array<KnownPlace, 4096> places_{};
  std::unordered_map<uint64_t, const FunctionInfo*> owners_;
  std::unordered_map<std::string_view, uint64_t> made_up_;
  std::string message_;
  uint64_t events_without_cpu_ = 0;
};

}  // namespace

Format lttng_format() {
  const auto make = [](const ExportRequest& request) {
    return std::make_unique<Lttng>(request.output, request.info);
  };
  return {.name = "lttng", .purpose = "a directory for Trace Compass", .make = make};
}

}  // namespace shmtrace::ctl
