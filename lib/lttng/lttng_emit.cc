// The entry point of the tracepoints whose fields a site alone cannot describe.

#include "lib/core/event_path.h"

namespace shmtrace::lib {
namespace {

class DescribedFields {
 public:
  // NOLINTNEXTLINE(modernize-use-equals-default): as in ListedFields, `measured_` is left alone.
  DescribedFields(const shmtrace_lttng_field* fields, const shmtrace_value* values)
      : fields_(fields), values_(values) {}

  shm::FieldValue value(size_t field) const {
    if (shm::is_scalar(type(field))) return {.bits = values_[field].bits};
    return kept_bytes(fields_[field].type, values_[field], shm::kMaxFieldBytes);
  }

  size_t measure() {
    size_t size = 0;
    for (size_t field = 0; fields_[field].name != nullptr; ++field) {
      if (has_style(field, SHMTRACE_I_LTTNG_UNWRITTEN)) continue;
      size += shm::is_scalar(type(field))
                  ? shm::unit_size(type(field))
                  : shm::encoded_size(shm::FieldType::kBytes, measured_[field] = value(field));
    }
    return size;
  }

  void write(char* out) const {
    for (size_t field = 0; fields_[field].name != nullptr; ++field) {
      if (has_style(field, SHMTRACE_I_LTTNG_UNWRITTEN)) continue;
      if (shm::is_scalar(type(field))) {
        out = shm::encode_field(out, type(field), {.bits = values_[field].bits});
        continue;
      }
      out = shm::encode_field(out, shm::FieldType::kBytes, measured_[field]);
      if (has_style(field, SHMTRACE_I_LTTNG_NETWORK)) swap_bytes(field, out - measured_[field].size, out);
    }
  }

  /// As write_plain_fields() does it.
  [[gnu::always_inline]] char* write_plain(char* out, size_t room) const {
    const char* const end = out + std::min(room, shm::kMaxFieldBytes);
    for (size_t field = 0; fields_[field].name != nullptr; ++field) {
      if (has_style(field, SHMTRACE_I_LTTNG_UNWRITTEN)) continue;
      if (end - out < ptrdiff_t{sizeof(uint64_t)}) return nullptr;
      const shm::FieldType its = type(field);
      const shmtrace_value value = values_[field];
      if (shm::is_scalar(its)) {
        shm::put(out, value.bits);
        out += shm::unit_size(its);
        continue;
      }
      const auto* data = reinterpret_cast<const char*>(value.bits);
      if (data == nullptr) return nullptr;
      const size_t left = end - out - sizeof(uint32_t);
      size_t size = std::min<uint64_t>(value.size, left);
      size = uint8_t(its) == SHMTRACE_I_TYPE_CSTRING ? strnlen(data, size) : size * shm::unit_size(its);
      if (size >= left) return nullptr;
      out = static_cast<char*>(memcpy(shm::put(out, static_cast<uint32_t>(size)), data, size)) + size;
      if (has_style(field, SHMTRACE_I_LTTNG_NETWORK)) swap_bytes(field, out - size, out);
    }
    return out;
  }

 private:
  // Every reader then gets numbers in the one order that it knows.
  void swap_bytes(size_t field, char* begin, const char* end) const {
    const size_t unit = shm::unit_size(type(field));
    for (char* item = begin; item != end; item += unit) std::reverse(item, item + unit);
  }

  shm::FieldType type(size_t field) const { return shm::FieldType(fields_[field].type); }
  bool has_style(size_t field, uint8_t style) const { return (fields_[field].style & style) != 0; }

  const shmtrace_lttng_field* fields_;
  const shmtrace_value* values_;
  union {
    shm::FieldValue measured_[shm::kMaxFields];
  };
};

}  // namespace

extern "C" SHMTRACE_I_API void shmtrace_lttng_emit(shmtrace_lttng_event* event,
                                                   const shmtrace_value* values) {
  const shmtrace_site& site = event->site;
  DescribedFields fields(event->type->fields, values);
  const auto fill = [&](Writer&, char* out, size_t room) -> uint64_t {
    const char* end = fields.write_plain(out, room);
    return end != nullptr ? step_for(end - out) : 0;
  };
  const shm::Route route = peek_route(site);
  if (try_fast_path(site, route, 0, 0, fill, NothingMore{}) ||
      try_plain_path(site, route, 0, 0, fill, NothingMore{}) || !tracing()) {
    return;
  }
  if (const unsigned rings = select_rings(site, fields))
    Recording(stack_mark()).write(site, site.record, rings, fields);
}

extern "C" SHMTRACE_I_API void shmtrace_lttng_lose(const shmtrace_site* site) {
  if (!tracing()) return;
  for (unsigned rings = route_of(*site).rings(); rings != 0; rings &= rings - 1)
    count_unnumbered(std::countr_zero(rings), shm::LossCause::kNoMemory);
}

}  // namespace shmtrace::lib
