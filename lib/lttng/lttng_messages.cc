// LTTng-UST's tracef and tracelog, whose provider is the runtime itself.

#include <sys/mman.h>

#include <cerrno>
#include <cstdarg>
#include <cstddef>
#include <cstdio>

#include "lib/core/parts.h"
#include "lib/core/process.h"
#include "lib/lttng/lttng_events.h"

namespace shmtrace::lib {
namespace {

constexpr size_t kPlaceFields = 3;
constexpr size_t kMessageFields = 2;
constexpr uint8_t kTracefLevel = shm::kMaxLevel - 1;

// After list_event(), only the `site` of each is used.
SHMTRACE_LARGE constinit shmtrace_lttng_event tracef_event{};
SHMTRACE_LARGE constinit shmtrace_lttng_event tracelog_events[shm::kMaxLevel] = {};

// Needs no lock: only constructors call it, and the loader runs those one at a time.
void list_event(shmtrace_lttng_event& event, uint8_t level, bool with_place) {
  if (event.site.unregistered != 0) return;
  shm::FixedText<80> name;
  name.add(with_place ? "lttng_ust_tracelog:LTTNG_UST_TRACEPOINT_LOGLEVEL_" : "lttng_ust_tracef:event");
  for (const char c : std::string_view(with_place ? shm::name_of_level(level + 1) : ""))
    name.add(c == '_' ? c : static_cast<char>(c - 'a' + 'A'));
  const shmtrace_lttng_field fields[kPlaceFields + kMessageFields + 1] = {
      {"line", nullptr, 0, SHMTRACE_I_TYPE_I32, 0},
      {"file", nullptr, 0, SHMTRACE_I_TYPE_CSTRING, 0},
      {"func", nullptr, 0, SHMTRACE_I_TYPE_CSTRING, 0},
      {"_msg_length", nullptr, 0, SHMTRACE_I_TYPE_U32, 0},
      {"msg", nullptr, 0, SHMTRACE_I_TYPE_CSTRING, 0}};
  const shmtrace_lttng_class type{nullptr, fields + (with_place ? 0 : kPlaceFields)};
  event = {{}, nullptr, &type, name.c_str(), nullptr, &level, nullptr};
  event.site.unregistered = 1;
  shmtrace_lttng_event* const listed = &event;
  register_events({&listed, 1});
  event.type = nullptr;
  event.name = nullptr;
  event.level = nullptr;
}

shmtrace_value text_value(const char* text, uint64_t size = UINT64_MAX) {
  return {reinterpret_cast<uintptr_t>(text), size};
}

}  // namespace

extern "C" SHMTRACE_I_API void shmtrace_lttng_add_messages(shmtrace_lttng_point* points, int with_levels) {
  start_runtime();
  if (points->bound != nullptr) return;
  const bool log = with_levels != 0;
  const uint8_t count = log ? shm::kMaxLevel : 1;
  for (uint8_t i = 0; i < count; ++i) {
    shmtrace_lttng_event& event = log ? tracelog_events[i] : tracef_event;
    list_event(event, log ? i : kTracefLevel, log);
    bind(points[i], &event);
  }
}

extern "C" SHMTRACE_I_API void shmtrace_lttng_vprint(const shmtrace_lttng_point* point, int line,
                                                     const char* file, const char* function,
                                                     const char* format, va_list arguments) {
  // Pairs with the release in bind().
  shmtrace_lttng_event* event = __atomic_load_n(&point->bound, __ATOMIC_ACQUIRE);
  if (event == nullptr) return;
  const int saved_errno = errno;
  const auto print = [&](char* out, size_t room) {
    va_list copy;
    va_copy(copy, arguments);
    const int size = vsnprintf(out, room, format, copy);  // NOLINT(clang-analyzer-valist.Uninitialized)
    va_end(copy);
    errno = saved_errno;
    return size;
  };
  char brief[1024];
  const int printed = print(brief, sizeof brief);
  // If the format fails, it is the best clue to what was meant.
  const size_t size = printed >= 0 ? printed : strlen(format);
  const char* text = printed >= 0 ? brief : format;
  char* whole = printed >= int{sizeof brief}
                    ? shm::map_memory(nullptr, size + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS)
                    : nullptr;
  if (whole != nullptr && print(whole, size + 1) >= 0) text = whole;

  const shmtrace_value values[kPlaceFields + kMessageFields] = {{static_cast<uint64_t>(int64_t{line}), 0},
                                                                text_value(file),
                                                                text_value(function),
                                                                {size, 0},
                                                                text_value(text, size)};
  shmtrace_emit(&event->site, std::end(values) - event->site.field_count);
  if (whole != nullptr) shm::sys(SYS_munmap, whole, size + 1);
}

extern "C" SHMTRACE_I_API void shmtrace_lttng_print(const shmtrace_lttng_point* point, int line,
                                                    const char* file, const char* function,
                                                    const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  shmtrace_lttng_vprint(point, line, file, function, format, arguments);
  va_end(arguments);
}

}  // namespace shmtrace::lib
