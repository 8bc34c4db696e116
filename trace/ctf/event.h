// What a trace holds, as its writer takes it and its reader gives it back.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "shm/event_names.h"
#include "shm/field.h"
#include "trace/ctf/role.h"

namespace shmtrace::trace {

/// Names the values from `first` to `last`, which are like FieldValue::bits.
struct Label {
  uint64_t first = 0;
  uint64_t last = 0;
  std::string text;  ///< Any bytes but NUL.
  auto operator<=>(const Label&) const = default;
};

/// How a field is shown. What does not suit its type has no effect.
struct FieldStyle {
  uint8_t bits = 0;     ///< shm::kHexStyle and the like.
  uint32_t length = 0;  ///< With shm::kFixedStyle.
  std::vector<Label> labels{};
  auto operator<=>(const FieldStyle&) const = default;
};

struct FieldClass {
  std::string name;  ///< Letters, digits and underscores; unique within its event class.
  shm::FieldType type{};
  FieldStyle style{};
  FieldRole role = FieldRole::kNone;
  auto operator<=>(const FieldClass&) const = default;

  bool is_hex() const {
    return (style.bits & shm::kHexStyle) != 0 && shm::is_plain_integer(shm::element_of(type));
  }
  /// Whether a trace leaves out its length, as long as that is `style.length`.
  bool is_fixed() const {
    return (style.bits & shm::kFixedStyle) != 0 && shm::is_array(type) &&
           fixed_bytes() <= shm::kMaxFieldBytes;
  }
  size_t fixed_bytes() const { return style.length * shm::unit_size(type); }
};

/// What all events of one marker have in common. Markers in different processes may share a class.
struct EventClass {
  std::string name;  ///< Any bytes but NUL.
  shm::MarkerKind kind = shm::MarkerKind::kEvent;
  std::vector<FieldClass> fields;
  std::string format;  ///< Of a kPrintf; or a tracepoint's model URI.
  uint8_t level = 0;   ///< See shm::kMaxLevel.
  /// It happened earlier: a kState that is repeated from the state table, or the beginning of a span or a
  /// call that was open when a chunk began.
  bool restated = false;
  Role role = Role::kNone;
  auto operator<=>(const EventClass&) const = default;
};

/// Gives a class, and each of its fields, the role that its name and shape imply, unless it has one.
void infer_roles(EventClass& type);

/// A traced function, or a frame of a call stack. In the files, an entry or an exit has the number of one of
/// these as its first field. The reader gives it a class with the function's name instead.
struct FunctionInfo {
  std::string name;  ///< Demangled.
  std::string module;
  uint64_t address = 0;  ///< In the module's file.
  std::string file{};    ///< Of a frame whose module has debug information.
  uint32_t line = 0;
  /// Set if a debug file could give a name or a line that this lacks: it says which build of `module` ran.
  std::string build{};
  auto operator<=>(const FunctionInfo&) const = default;
};

/// Innermost first, with a frame for each inlined call too.
using Stack = std::vector<const FunctionInfo*>;

/// Whether its last field is a call stack, of the type `form`: see FieldRole::kStack.
inline bool has_stack(const EventClass& type, shm::FieldType form = shm::FieldType::kU32) {
  return !type.fields.empty() && type.fields.back().role == FieldRole::kStack &&
         type.fields.back().type == form;
}
inline bool starts_with(const EventClass& type, FieldRole role) {
  return !type.fields.empty() && type.fields[0].role == role;
}

constexpr bool is_call(shm::MarkerKind kind) {
  return kind == shm::MarkerKind::kEntry || kind == shm::MarkerKind::kExit;
}
/// Of a span or a call.
constexpr bool is_begin(shm::MarkerKind kind) {
  return kind == shm::MarkerKind::kBegin || kind == shm::MarkerKind::kEntry;
}
constexpr bool is_end(shm::MarkerKind kind) {
  return kind == shm::MarkerKind::kEnd || kind == shm::MarkerKind::kExit;
}

/// What the collector says of a process, such as its start or a thread's name.
inline bool is_note(const EventClass& type) {
  return type.role >= Role::kProcessStart && type.role <= Role::kOtherNote;
}
inline bool is_async(const EventClass& type) {
  return type.role == Role::kAsyncBegin || type.role == Role::kAsyncEnd;
}
/// Whether it may belong to a span whose other end is on another thread.
inline bool crosses_threads(const EventClass& type) {
  return type.role >= Role::kAsyncBegin && type.role <= Role::kTimedEnd;
}
/// Whether a program's marker or function made it, and not shmtrace, a preload or the kernel.
inline bool is_programs_own(const EventClass& type) { return type.role <= Role::kFlow; }
inline bool is_stall(const EventClass& type) { return type.role == Role::kStall; }
/// Whether it counts as one of the program's events. Notes and stalls are shmtrace's own.
inline bool is_counted(const EventClass& type) { return !is_note(type) && !is_stall(type); }
inline bool ends_image(const EventClass& type) {
  return type.role == Role::kProcessEnd || type.role == Role::kProcessExec;
}
/// A context switch: the kernel's record that a thread has entered a state.
inline bool is_switch(const EventClass& type) {
  return type.role >= Role::kRun && type.role <= Role::kThreadExit;
}
inline bool is_stack_sample(const EventClass& type) {
  return type.role == Role::kOnCpu || type.role == Role::kOffCpu;
}
/// Whether the kernel reported it, so that its origin has no image.
inline bool is_of_kernel(const EventClass& type) { return is_switch(type) || is_stack_sample(type); }
inline bool is_of_heap(const EventClass& type) {
  return type.role >= Role::kMalloc && type.role <= Role::kOtherHeap;
}
inline bool is_of_lock(const EventClass& type) {
  return type.role >= Role::kLockWait && type.role <= Role::kOtherLock;
}

/// Who emitted an event.
struct Origin {
  int32_t pid = 0;
  int32_t tid = 0;     ///< 0 in a gap whose thread is not known.
  uint32_t image = 0;  ///< Tells apart process images with one pid: after an exec, or in pid namespaces.
  auto operator<=>(const Origin&) const = default;
};

/// Events that are missing. All times are CLOCK_MONOTONIC nanoseconds.
struct Gap {
  Origin origin;
  uint64_t begin = 0;
  uint64_t end = 0;
  uint64_t count = 0;
  std::string cause;  ///< A short lower-case word, such as "ring_full".

  /// The missing events are context switches, whose origins have no image.
  bool lost_switches() const { return cause == "sched"; }
  /// The same for the profiler's samples.
  bool lost_samples() const { return cause == "profile"; }
  /// The missing events are a program's own, rather than the kernel's or notes of modules.
  bool lost_markers() const { return !lost_switches() && !lost_samples() && cause != "module_history"; }
  /// Beginnings or ends may be missing, so those around the gap cannot be paired. The events of a vfork child
  /// or of too deep a nesting are lost in whole pairs.
  bool breaks_pairs() const { return lost_markers() && cause != "vfork" && cause != "nesting"; }
};

inline constexpr std::string_view kGapName = shm::names::kLost;

/// Why an async span has no duration.
enum class Unpaired : uint8_t { kNo, kNeverEnded, kIdReused, kGap };

/// An event that borrows its class and values from whoever produced it.
struct Event {
  Origin origin;
  uint64_t time = 0;
  const EventClass* type = nullptr;
  std::span<const shm::FieldValue> values;  ///< One for each of type->fields.
  // The reader sets these, which last as long as it does.
  const FunctionInfo* function = nullptr;  ///< Of an entry or an exit.
  const Stack* stack = nullptr;            ///< If its class has_stack().
  uint64_t moved_from = 0;  ///< The true time of a beginning that a selection has moved up to --from; else 0.
  /// Of an async end. A selection sets it, since it may hide the events that the verdict follows from.
  std::optional<Unpaired> verdict{};
  int32_t cpu = -1;  ///< Negative unless it was recorded with --context cpu.
};

}  // namespace shmtrace::trace
