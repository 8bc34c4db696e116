// The runtime's view of a marker's site.
#pragma once

#include <cstddef>

#include "lib/include/shmtrace/detail/abi.h"
#include "shm/pretest.h"

namespace shmtrace::lib {

static_assert(sizeof(shmtrace_site) == 64);
static_assert(SHMTRACE_I_KIND_QUERY == int(shm::MarkerKind::kQuery) &&
              SHMTRACE_I_TYPE_ARRAY == shm::kArrayBit &&
              SHMTRACE_I_TYPE_BYTES == int(shm::FieldType::kBytes));

// Bits of shmtrace_site::traits.
inline constexpr uint32_t kModuleListed = 1;   ///< On a module's first site.
inline constexpr uint32_t kHasPrecision = 2;   ///< Its format bounds a string, as in "%.*s".
inline constexpr uint32_t kHasLongFields = 4;  ///< One of its events was too long for write_short_fields().

/// The acquire pairs with the release in point_at(), in markers.cc.
inline bool is_unregistered(const shmtrace_site& site) {
  return __atomic_load_n(&site.unregistered, __ATOMIC_ACQUIRE) == 1;
}

/// Another thread may be setting a different trait.
inline bool has_precision(const shmtrace_site& site) {
  return (__atomic_load_n(&site.traits, __ATOMIC_RELAXED) & kHasPrecision) != 0;
}

inline const char* text_at(const shmtrace_site& site, int32_t offset) {
  return offset == 0 ? "" : reinterpret_cast<const char*>(reinterpret_cast<intptr_t>(&site) + offset);
}

/// The word that starts with the site's flag. The site must be registered.
inline const std::atomic<uint64_t>& route_word(const shmtrace_site& site) {
  return *reinterpret_cast<const std::atomic<uint64_t>*>(reinterpret_cast<intptr_t>(&site) + site.flag);
}

/// The acquire pairs with the release in shm::apply_rules(), so the ring's settings and the selection are
/// seen.
inline shm::Route route_of(const shmtrace_site& site) {
  return {route_word(site).load(std::memory_order_acquire)};
}

/// The same with no ordering, for the paths that use only what the thread has seen before.
inline shm::Route peek_route(const shmtrace_site& site) {
  return {route_word(site).load(std::memory_order_relaxed)};
}

inline shm::Pretest pretest_of(const shmtrace_site& site) {
  static_assert(offsetof(shm::MarkerEntry, pretest) == offsetof(shm::MarkerEntry, route) + sizeof(uint64_t));
  return {(&route_word(site))[1].load(std::memory_order_relaxed)};
}

/// Only for a site that has been seen on: one that found no room has no entry.
inline shm::MarkerEntry& entry_of(const shmtrace_site& site) {
  return *reinterpret_cast<shm::MarkerEntry*>(reinterpret_cast<intptr_t>(&route_word(site)) -
                                              offsetof(shm::MarkerEntry, route));
}

/// The type that a ring records for one of a site's types.
inline shm::FieldType recorded_type(uint8_t type) {
  return type == SHMTRACE_I_TYPE_CSTRING ? shm::FieldType::kString : shm::FieldType(type);
}

inline shm::FieldType type_of(const shmtrace_site& site, size_t field) {
  return recorded_type(site.types[field]);
}

/// The part of a string, bytes or an array that is recorded: at most `limit` bytes.
shm::FieldValue kept_bytes(uint8_t site_type, shmtrace_value value, size_t limit);

}  // namespace shmtrace::lib
