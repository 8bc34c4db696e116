// Turns a tracepoint's description into a catalogue entry.
#include "lib/lttng/lttng_events.h"

#include <sys/mman.h>

#include "lib/markers/field_names.h"
#include "lib/markers/markers.h"

namespace shmtrace::lib {
namespace {

static_assert(SHMTRACE_I_LTTNG_MAX_FIELDS == shm::kMaxFields && SHMTRACE_I_LTTNG_LEVELS == shm::kMaxLevel);
static_assert(SHMTRACE_I_LTTNG_HEX == shm::kHexStyle && SHMTRACE_I_LTTNG_FIXED == shm::kFixedStyle &&
              SHMTRACE_I_LTTNG_COUNTED == shm::kCountedStyle);
constexpr uint8_t kShownStyles = shm::kHexStyle | shm::kFixedStyle | shm::kCountedStyle;

bool is_written(const shmtrace_lttng_field& field) { return (field.style & SHMTRACE_I_LTTNG_UNWRITTEN) == 0; }

// True if a probe with these fields passes them in registers.
bool is_packed(std::span<const shmtrace_lttng_field> fields) {
  size_t size = 0;
  for (const shmtrace_lttng_field& field : fields) {
    if (!shm::is_scalar(shm::FieldType(field.type))) return false;
    size += shm::unit_size(shm::FieldType(field.type));
  }
  return fields.size() <= shm::kMaxSiteFields && size <= 4 * sizeof(uint64_t);
}

// Builds an entry's text, as shm/catalogue.h lays it out. It is valid as zeroed memory.
class Describer {
 public:
  uint32_t add_to_catalogue(shmtrace_lttng_event& event) {
    const std::string_view name = event.name;
    const std::string_view uri = event.uri != nullptr ? event.uri : "";
    if (event.probe != nullptr) event.type = reinterpret_cast<const shmtrace_lttng_class*>(event.probe);
    event.probe = event.type->probe;
    const shmtrace_lttng_field* fields = event.type->fields;
    size_t count = 0;
    for (; fields[count].name != nullptr && count < shm::kMaxFields; ++count)
      name_field(fields[count].name, names_, count);
    if (name.size() > shm::kMaxMarkerName || uri.size() > shm::kMaxFormat || fields[count].name != nullptr)
      return 0;

    shmtrace_site& site = event.site;
    site.level = event.level != nullptr ? *event.level + 1 : shm::kDefaultLevel;
    text_.clear();
    add_item(name);
    add_item(uri);
    const bool packed = is_packed({fields, count});
    size_t unwritten_bytes = 0;
    for (const bool last : {false, true}) {
      for (size_t field = 0; field < std::min(count, shm::kMaxSiteFields); ++field) {
        if ((packed && !is_written(fields[field])) != last) continue;
        site.types[site.field_count++] = fields[field].type;
        add_item(names_[field].view());
        if (last) unwritten_bytes += shm::unit_size(shm::FieldType(fields[field].type));
      }
    }
    add_number(std::count_if(fields, fields + count, is_written));
    for (size_t field = 0; field < count; ++field) {
      if (is_written(fields[field])) add_field(names_[field].view(), fields[field]);
    }
    if (text_.overflowed()) return 0;
    const uint32_t entry = add_site(site, name, text_.view());
    site.step -= unwritten_bytes;
    return entry;
  }

 private:
  void add_item(std::string_view item) { text_.add(item).add('\0'); }
  void add_number(uint64_t number) { text_.add_number(number).add('\0'); }

  void add_field(std::string_view name, const shmtrace_lttng_field& field) {
    add_item(name);
    add_number(uint8_t(recorded_type(field.type)));
    add_number(field.style & kShownStyles);
    add_number(field.length);
    size_t count = 0;
    while (field.labels != nullptr && field.labels[count].text != nullptr) ++count;
    add_number(count);
    uint64_t next = 0;
    for (const shmtrace_lttng_label& label : std::span(field.labels, count)) {
      const uint64_t last = label.follows != 0 ? next : label.last;
      add_number(label.follows != 0 ? next : label.first);
      add_number(last);
      add_item(label.text);
      next = last + 1;
    }
  }

  FieldName names_[shm::kMaxFields];
  shm::FixedText<shm::kMaxMarkerText> text_;
};

}  // namespace

void register_events(std::span<shmtrace_lttng_event* const> events) {
  if (events.empty()) return;
  // Mapped for the moment, so that programs do not carry a static buffer of this size.
  auto* describer = reinterpret_cast<Describer*>(
      shm::map_memory(nullptr, sizeof(Describer), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS));
  register_sites(
      events, [](shmtrace_lttng_event* event) -> shmtrace_site& { return event->site; },
      [&](shmtrace_lttng_event* event) {
        return describer != nullptr ? describer->add_to_catalogue(*event) : 0;
      });
  if (describer != nullptr) shm::sys(SYS_munmap, describer, sizeof(Describer));
}

void bind(shmtrace_lttng_point& point, shmtrace_lttng_event* event, const std::atomic<uint64_t>* route) {
  if (route == nullptr && event != nullptr) route = &route_word(event->site);
  const intptr_t flag =
      route != nullptr ? reinterpret_cast<intptr_t>(route) - reinterpret_cast<intptr_t>(&point) : 0;
  // These pair with a tracepoint's acquire of `bound`, in lttng/detail/declare.h.
  __atomic_store_n(&point.bound, event, __ATOMIC_RELEASE);
  __atomic_store_n(&point.flag, flag, __ATOMIC_RELEASE);
}

}  // namespace shmtrace::lib
