// Lists markers in the catalogue, and points their sites at their flags.

#include "lib/markers/markers.h"

#include "lib/core/parts.h"
#include "lib/core/printf_format.h"
#include "lib/markers/field_names.h"
#include "lib/modules/modules.h"

namespace shmtrace::lib {
namespace {

constinit const std::atomic<uint64_t> kNoEntry[2] = {};  // A route and a pretest.

void point_at(shmtrace_site& site, const std::atomic<uint64_t>& route) {
  // Both releases pair with the acquire of `unregistered`, in is_unregistered() and in detail/site.h.
  __atomic_store_n(&site.flag, reinterpret_cast<intptr_t>(&route) - reinterpret_cast<intptr_t>(&site),
                   __ATOMIC_RELEASE);
  // 2 and not 0: a thread that read the old offset takes this byte for the flag, and must not see it as off.
  __atomic_store_n(&site.unregistered, 2, __ATOMIC_RELEASE);
}

uint32_t add_to_catalogue(shmtrace_site& site) {
  // Guarded by the catalogue lock; too large for a signal handler's stack.
  static constinit FieldName names[shm::kMaxSiteFields];
  SHMTRACE_LARGE static constinit shm::FixedText<shm::kMaxMarkerName + shm::kMaxFormat + 2 + sizeof names>
      text;

  const std::string_view name = text_at(site, site.name);
  const std::string_view format = text_at(site, site.format);
  if (name.size() > shm::kMaxMarkerName || format.size() > shm::kMaxFormat ||
      site.field_count > shm::kMaxSiteFields)
    return 0;
  if (site.kind == SHMTRACE_I_KIND_PRINTF) apply_format_to_types(site);
  name_fields(site, names);
  text.clear();
  text.add(name).add('\0').add(format).add('\0');

  for (size_t field = 0; field < site.field_count; ++field) text.add(names[field].view()).add('\0');
  return add_site(site, name, text.view());
}

void register_native(std::span<shmtrace_site> sites) {
  register_sites(
      sites, [](shmtrace_site& site) -> shmtrace_site& { return site; }, add_to_catalogue);
}

}  // namespace

uint32_t add_site(shmtrace_site& site, std::string_view name, std::string_view text) {
  shm::MarkerShape shape{shm::MarkerKind(site.kind), site.field_count, site.level, 0, {}};
  site.step = shm::kOneEvent + sizeof(shm::RecordHeader);
  for (size_t field = 0; field < site.field_count; ++field) {
    shape.types[field] = type_of(site, field);
    site.step += shm::is_scalar(shape.types[field]) ? shm::unit_size(shape.types[field]) : 0;
  }
  site.name_hash = static_cast<uint32_t>(shm::hash_bytes(name));
  return add_marker(shape, text);
}

void leave_off(shmtrace_site& site) { point_at(site, kNoEntry[0]); }

void point_at_entry(shmtrace_site& site) {
  const auto* marker = process.segment.entry(site.record, catalogue_end()).as<shm::MarkerEntry>();
  if (marker == nullptr) process.segment.header().markers_dropped.fetch_add(1);
  site.record = marker != nullptr ? shm::record_of_marker(marker->index) : 0;
  point_at(site, marker != nullptr ? marker->route : kNoEntry[0]);
}

extern "C" SHMTRACE_I_API void shmtrace_register_module(shmtrace_site* begin, shmtrace_site* end) {
  start_runtime();
  if (begin == end ||
      (__atomic_fetch_or(&begin->traits, kModuleListed, __ATOMIC_RELAXED) & kModuleListed) != 0)
    return;
  rescan_modules();
  register_native({begin, end});
}

extern "C" SHMTRACE_I_API int shmtrace_register_site(shmtrace_site* site) {
  register_native({site, 1});
  return route_of(*site).rings();
}

}  // namespace shmtrace::lib
