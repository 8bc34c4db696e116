// Appends entries, and finds equal ones again through a private hash index.
#include "lib/core/catalogue.h"

#include <sys/mman.h>

#include <cstddef>

#include "lib/core/process.h"

namespace shmtrace::lib {
namespace {

constinit uint32_t end = shm::kCatalogueStart;
constinit uint32_t marker_count = 0;
constinit uint64_t backed = 0;

bool back_until(uint64_t offset) {
  backed =
      std::max(backed, shm::round_up(std::max<uint64_t>(end, shm::kCatalogueStart + 1), shm::page_size()));
  if (offset <= backed) return true;
  if (offset > process.segment.layout().threads || !process.backing.back(backed, offset - backed))
    return false;
  backed = shm::round_up(offset, shm::page_size());
  return true;
}

// Finds entries by their hash. Open addressing over offsets; built again from the catalogue when it is half
// full.
class Index {
 public:
  /// The place that holds the entry which `matches`, or the empty place where it belongs. Null if out of
  /// memory.
  template <class Matches>
  uint32_t* find(uint32_t hash, Matches matches) {
    if (2 * ++asked_ > capacity_ && !rebuild()) return nullptr;
    uint32_t* place = probe(hash, matches);
    if (*place != 0) --asked_;
    return place;
  }

  /// For a fork child: another thread may have been half-way through changing the index.
  void forget() { *this = {}; }

 private:
  template <class Matches>
  uint32_t* probe(uint32_t hash, Matches matches) {
    for (uint32_t at = hash;; ++at) {
      uint32_t* place = &places_[at & (capacity_ - 1)];
      const shm::EntryRef found = process.segment.entry(*place, end);
      if (*place == 0 || (found && found.entry().hash == hash && matches(found))) return place;
    }
  }

  bool rebuild() {
    uint32_t count = 1;
    process.segment.for_each_entry(shm::kCatalogueStart, end,
                                   [&](const shm::EntryRef&, uint32_t) { ++count; });
    uint32_t capacity = std::size(first_places_);
    while (capacity < 4 * count) capacity *= 2;
    char* memory = places_ == nullptr && capacity == std::size(first_places_)
                       ? reinterpret_cast<char*>(first_places_)
                       : shm::map_memory(nullptr, capacity * sizeof *places_, PROT_READ | PROT_WRITE,
                                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE);
    if (memory == nullptr) return false;
    if (places_ != nullptr && places_ != first_places_)
      shm::sys(SYS_munmap, places_, capacity_ * sizeof *places_);
    places_ = reinterpret_cast<uint32_t*>(memory);
    capacity_ = capacity;
    asked_ = count;
    process.segment.for_each_entry(
        shm::kCatalogueStart, end, [&](const shm::EntryRef& found, uint32_t offset) {
          if (found.entry().hash != 0)
            *probe(found.entry().hash, [](const shm::EntryRef&) { return false; }) = offset;
        });
    return true;
  }

  uint32_t first_places_[128] = {};  // Enough for a small program, which so maps no more.
  uint32_t* places_ = nullptr;
  uint32_t capacity_ = 0;
  uint32_t asked_ = 0;
};

constinit Index index;

template <class T, class Fill>
uint32_t append(std::string_view text, uint32_t hash, Fill fill) {
  const shm::Segment& segment = process.segment;
  const uint64_t size =
      shm::round_up(sizeof(T) + text.size() + (T::kType == shm::EntryType::kText ? 1 : 0), 8);
  if (!back_until(end + size)) return 0;

  auto* entry = reinterpret_cast<T*>(segment.base() + end);
  entry->entry = {static_cast<uint32_t>(size), T::kType, static_cast<uint32_t>(text.size()), hash};
  fill(*entry);
  if (!text.empty()) memcpy(segment.base() + end + sizeof(T), text.data(), text.size());
  // The entry before `end`: pairs with the copy that a child makes, if another thread forks here.
  shm::order_fence();
  const uint32_t offset = std::exchange(end, static_cast<uint32_t>(end + size));
  segment.header().catalogue_end.store(end);
  return offset;
}

// `Body` is the part of a T that, with its text, makes it what it is. It has no padding.
template <class T, class Body, class Fill>
uint32_t intern(Body T::*member, const Body& body, std::string_view text, Fill fill) {
  static_assert(std::has_unique_object_representations_v<Body>);
  const std::string_view bytes(reinterpret_cast<const char*>(&body), sizeof body);
  const auto hash = static_cast<uint32_t>(shm::hash_bytes(text, shm::hash_bytes(bytes))) | 1U << 31;
  uint32_t* place = index.find(hash, [&](const shm::EntryRef& found) {
    const T* entry = found.as<T>();
    return entry != nullptr && memcmp(&(entry->*member), &body, sizeof body) == 0 && found.text<T>() == text;
  });
  if (place == nullptr) return 0;
  if (*place == 0) {
    *place = append<T>(text, hash, [&](T& entry) {
      entry.*member = body;
      fill(entry);
    });
  }
  return *place;
}

}  // namespace

uint32_t add_text(std::string_view text) {
  return append<shm::TextEntry>(text, 0, [](shm::TextEntry&) {});
}

uint32_t add_marker(const shm::MarkerShape& shape, std::string_view text) {
  return intern(&shm::MarkerEntry::shape, shape, text,
                [](shm::MarkerEntry& marker) { marker.index = marker_count++; });
}

uint32_t add_module_file(const shm::ModuleFile& file, std::string_view path) {
  return intern(&shm::ModuleFileEntry::file, file, path, [](shm::ModuleFileEntry&) {});
}

uint32_t add_module_load() {
  return append<shm::ModuleLoadEntry>({}, 0, [](shm::ModuleLoadEntry&) {});
}

// Backs less than `count` could need, because sites that are copies of one marker share its entry.
void expect_markers(size_t count) {
  back_until(end + std::min<size_t>(count, 256) * sizeof(shm::MarkerEntry));
}

uint32_t catalogue_end() { return end; }

void inherit_catalogue() {
  index.forget();
  backed = 0;
  marker_count = 0;
  process.segment.header().catalogue_end.store(end);
  process.segment.for_each_entry(shm::kCatalogueStart, end, [](const shm::EntryRef& found, uint32_t) {
    auto* marker = found.as<shm::MarkerEntry>();
    if (marker == nullptr) return;
    ++marker_count;
    marker->ever_enabled.store(0, std::memory_order_relaxed);
    for (auto& passed : marker->passed) passed.store(0, std::memory_order_relaxed);
  });
}

}  // namespace shmtrace::lib
