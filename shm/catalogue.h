// The catalogue: what a segment's events mean. It lies outside the rings, so that no overflow can harm it.
//
// It is a row of entries, each a multiple of 8 bytes. Only the process appends: it fills an entry in, then
// raises SegmentHeader::catalogue_end. Entries are never removed, and only their atomic fields change.
#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

#include "shm/field.h"
#include "shm/ring.h"

namespace shmtrace::shm {

inline constexpr size_t kMaxMarkerName = 1024;
inline constexpr size_t kMaxFieldName = 64;
inline constexpr size_t kMaxFormat = 16384;
/// All of a marker's text. Only the labels of enumerations come near it.
inline constexpr size_t kMaxMarkerText = size_t{256} * 1024;

/// Readers skip the entries whose type they do not know.
enum class EntryType : uint32_t { kText = 1, kMarker = 2, kModuleFile = 3, kModuleLoad = 4 };

/// Starts every entry. An entry's text follows its structure.
struct Entry {
  uint32_t size;
  EntryType type;
  uint32_t text_size;
  uint32_t hash;  ///< The process's, to find an equal entry again.
};

struct TextEntry {
  static constexpr EntryType kType = EntryType::kText;
  Entry entry;
};

/// Everything that decides where a marker's events go, in one word that the event path compares with the one
/// that it last saw:  | the session's id, if there is just one: 48 | rings with a selector: 8 | flag: 8 |
/// The flag has a bit for each ring, and is the byte that a marker tests.
struct Route {
  uint64_t bits = 0;

  uint8_t rings() const { return static_cast<uint8_t>(bits); }
  uint8_t selective() const { return static_cast<uint8_t>(bits >> 8); }
  uint64_t only_session() const { return bits >> 16; }
};

/// Ties a selector (control.h) to a marker.
///
///   | for each of the filter's fields, the marker's: 12 x 4 | the selector's number: 16 |
struct Selection {
  uint64_t bits = 0;

  uint16_t selector() const { return static_cast<uint16_t>(bits); }
  unsigned marker_field(size_t filter_field) const { return (bits >> (16 + 4 * filter_field)) & 15; }
};

struct MarkerShape {
  MarkerKind kind;
  uint8_t field_count;
  uint8_t level;
  uint8_t unused;
  FieldType types[kMaxSiteFields];
};

/// Equal markers share an entry. Its text is the name, the format and each field's name, each ended by a NUL.
///
/// For an LTTng-UST tracepoint, those fields and the shape are just what a filter sees. The text goes on with
/// the fields that its events have, again in items that a NUL ends, and with numbers in decimal:
///
///   count, and for each field:  name, type, style, length, count, and for each label:  first, last, text
struct MarkerEntry {
  static constexpr EntryType kType = EntryType::kMarker;
  Entry entry;
  std::atomic<uint64_t> route;    ///< apply_rules(). Release, after `selection`; pairs with the event path.
  std::atomic<uint64_t> pretest;  ///< apply_rules(), before `route`. A Pretest, if just one session wants it.
  uint32_t index;                 ///< Counts the markers from 0.
  MarkerShape shape;
  std::atomic<uint64_t> enabled_ns;    ///< apply_rules(): when it last went from off to on.
  std::atomic<uint64_t> ever_enabled;  ///< apply_rules(): the rings that it was on for since their binding.
  std::atomic<uint64_t> selection[kMaxRings];  ///< apply_rules().
  std::atomic<uint32_t> passed[kMaxRings];     ///< Writers: events that passed the filter, for sampling.
};
static_assert(sizeof(MarkerEntry) == 168);

/// An executable or a shared object. Its text is the path.
struct ModuleFile {
  uint64_t memory_size;
  uint64_t file_size;
  int64_t mtime_ns;
  uint8_t build_id_size;
  uint8_t build_id[39];
};

struct ModuleFileEntry {
  static constexpr EntryType kType = EntryType::kModuleFile;
  Entry entry;
  ModuleFile file;
};
static_assert(sizeof(ModuleFileEntry) == 80);

/// How many loads a segment remembers. Past that, the entry of the oldest unloaded module is used again.
inline constexpr uint32_t kMaxModuleLoads = 8192;

/// One stay of a module in memory. Loads and unloads are numbered from 1 by SegmentHeader::module_changes.
/// The process zeroes `loaded`, fills the rest in and releases `loaded`; a reader checks that it did not
/// move.
struct ModuleLoadEntry {
  static constexpr EntryType kType = EntryType::kModuleLoad;
  /// A bit of `file`: before this load was noticed, other modules came and went unnoticed, perhaps at `base`.
  static constexpr uint64_t kAfterUnseen = uint64_t{1} << 32;
  Entry entry;
  std::atomic<uint64_t> loaded;
  std::atomic<uint64_t> loaded_ns;  ///< 0 if it was there when the image began.
  std::atomic<uint64_t> unloaded;   ///< 0 while it is loaded. Release, after `unloaded_ns`.
  std::atomic<uint64_t> unloaded_ns;
  std::atomic<uint64_t> base;  ///< What the loader added to the file's addresses.
  std::atomic<uint64_t> file;  ///< The low half is the offset of a ModuleFileEntry.
};
static_assert(sizeof(ModuleLoadEntry) == 64);

/// An entry whose size has been checked against the catalogue's.
class EntryRef {
 public:
  EntryRef() = default;
  EntryRef(char* address, uint32_t size) : address_(address), size_(size) {}

  explicit operator bool() const { return address_ != nullptr; }
  uint32_t size() const { return size_; }
  const Entry& entry() const { return *reinterpret_cast<const Entry*>(address_); }

  /// Null unless it is a T.
  template <class T>
  T* as() const {
    return size_ >= sizeof(T) && entry().type == T::kType ? reinterpret_cast<T*>(address_) : nullptr;
  }

  /// Empty unless it is a T whose text is in bounds.
  template <class T>
  std::string_view text() const {
    if (as<T>() == nullptr) return {};
    const uint32_t size = entry().text_size;
    return size <= size_ - sizeof(T) ? std::string_view(address_ + sizeof(T), size) : std::string_view();
  }

 private:
  char* address_ = nullptr;
  uint32_t size_ = 0;
};

}  // namespace shmtrace::shm
