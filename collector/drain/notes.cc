// Defines the fields of each of shmtrace's own events.
#include "collector/drain/notes.h"

#include <sys/wait.h>

#include "trace/symbols/module_symbols.h"

namespace shmtrace::collector {
namespace {

using enum shm::FieldType;

shm::FieldValue number(std::integral auto value) { return {.bits = static_cast<uint64_t>(value)}; }

shm::FieldValue text(std::string_view value) {
  const auto size = static_cast<uint32_t>(std::min(value.size(), shm::kMaxFieldBytes));
  return {.data = value.empty() ? "" : value.data(),
          .size = size,
          .cut_from = size < value.size() ? value.size() : 0};
}

}  // namespace

void Notes::write(uint64_t time, const char* name, std::initializer_list<Field> fields) {
  trace::EventClass type;
  type.name = name;
  std::vector<shm::FieldValue> values;
  for (const Field& field : fields) {
    type.fields.push_back({field.name, field.type});
    values.push_back(field.value);
  }
  writer_.add(writer_.declare(type), time, values);
}

void Notes::process_start(uint64_t time, const shm::SegmentFile& file) {
  const shm::ProcessInfo& process = file.process();
  write(time, shm::names::kProcessStart,
        {{"ppid", kI32, number(process.parent_pid)},
         {"name", kString, text(shm::text_of(process.name))},
         {"executable", kString, text(file.executable())},
         {"cmdline", kString, text(file.command_line())},
         {"forked", kBool, number(process.forked != 0)},
         {"start_time", kU64, number(process.started.ns)}});
}

void Notes::process_exec(uint64_t time) { write(time, shm::names::kProcessExec, {}); }

void Notes::process_end(uint64_t time, std::optional<int> wait_status) {
  if (!wait_status) {
    write(time, shm::names::kProcessEnd, {});
  } else if (WIFSIGNALED(*wait_status)) {
    write(time, shm::names::kProcessEnd, {{"signal", kI32, number(WTERMSIG(*wait_status))}});
  } else {
    write(time, shm::names::kProcessEnd, {{"status", kI32, number(WEXITSTATUS(*wait_status))}});
  }
}

void Notes::thread_name(uint64_t time, std::string_view name) {
  write(time, shm::names::kThreadName, {{"name", kString, text(name)}});
}

void Notes::statedump_start(uint64_t time) { write(time, shm::names::kStatedumpStart, {}); }

void Notes::statedump_end(uint64_t time) { write(time, shm::names::kStatedumpEnd, {}); }

void Notes::module(uint64_t time, ModuleNote note, const shm::Module& module) {
  const std::string build_id = trace::hex_of(trace::build_id_of(module.file));
  constexpr const char* kNames[] = {shm::names::kModule, shm::names::kModuleLoad, shm::names::kModuleUnload};
  write(time, kNames[static_cast<size_t>(note)],
        {{"base", kPointer, number(module.base)},
         {"size", kU64, number(module.file.memory_size)},
         {"path", kString, text(module.path)},
         {"build_id", kString, text(build_id)},
         {"file_size", kU64, number(module.file.file_size)},
         {"mtime", kI64, number(module.file.mtime_ns / static_cast<int64_t>(shm::kSecond))}});
}

void Notes::frees_missed(uint64_t time) { write(time, shm::names::kFreesMissed, {}); }

void Notes::filtered(uint64_t time, std::string_view marker) {
  write(time, shm::names::kFiltered, {{"marker", kString, text(marker)}});
}

void Notes::fibers(uint64_t time) { write(time, shm::names::kFibers, {}); }

void Notes::unpatched(uint64_t time, const Unpatched& place) {
  write(time, shm::names::kUnpatched,
        {{"name", kString, text(place.name)}, {"reason", kString, text(place.reason)}});
}

void Notes::profiling(uint64_t time, uint64_t rate_hz, bool includes_kernel, std::string_view off_cpu) {
  write(time, shm::names::kProfiling,
        {{"rate_hz", kU32, number(rate_hz)},
         {"kernel", kBool, number(includes_kernel)},
         {"off_cpu", kString, text(off_cpu)}});
}

void Notes::state_overflow(uint64_t time, uint64_t count) {
  write(time, shm::names::kStateOverflow, {{"count", kU64, number(count)}});
}

void Notes::stall(uint64_t begin, uint64_t end) {
  trace::EventClass type;
  type.name = shm::names::kStall;
  for (const auto& [kind, time] : {std::pair{shm::MarkerKind::kBegin, begin}, {shm::MarkerKind::kEnd, end}}) {
    type.kind = kind;
    writer_.add(writer_.declare(type), time, {});
  }
}

}  // namespace shmtrace::collector
