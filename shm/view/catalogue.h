// A tool's checked copy of a segment's catalogue.
#pragma once

#include <string>
#include <vector>

#include "shm/view/segment_view.h"

namespace shmtrace::shm {

/// A field as it is written in a marker's events.
struct WrittenField {
  struct Label {
    uint64_t first = 0;
    uint64_t last = 0;
    std::string text;
  };

  std::string name;
  FieldType type{};
  uint8_t style = 0;
  uint32_t length = 0;
  std::vector<Label> labels{};
};

struct Marker {
  std::string name;
  std::string format;
  std::vector<std::string> field_names;  ///< The fields that a filter can test. `shape` has their types.
  MarkerShape shape{};
  const MarkerEntry* entry = nullptr;  ///< Points into the segment, where its flag can change.
  std::vector<WrittenField> written{};

  /// Returns the names in the form that select_fields() takes: each ended by a NUL.
  std::string joined_field_names() const;
};

struct Module {
  std::string path;
  ModuleFile file{};
  uint32_t file_offset = 0;
  uint64_t base = 0;
  uint64_t loaded = 0;  ///< This and the next three are copied from ModuleLoadEntry.
  uint64_t loaded_ns = 0;
  uint64_t unloaded = 0;
  uint64_t unloaded_ns = 0;
  bool after_unseen = false;  ///< ModuleLoadEntry::kAfterUnseen.
};

class Catalogue {
 public:
  explicit Catalogue(const SegmentView& segment) : segment_(segment) {}

  /// Returns null if there is no valid marker with that index. The result is valid until the next call.
  const Marker* marker(uint32_t index);
  /// Returns all markers whose entries are valid.
  std::vector<Marker> markers();
  /// Returns each load of a module that the segment still records, oldest first.
  std::vector<Module> modules();

  /// Whether any entry read so far was invalid.
  bool damaged() const { return damaged_; }

 private:
  void read_new_entries();
  Marker parse_marker(uint32_t index);

  const SegmentView& segment_;
  uint32_t end_ = kCatalogueStart;
  std::vector<uint32_t> marker_offsets_;
  std::vector<uint32_t> load_offsets_;
  Marker last_asked_;
  bool damaged_ = false;
};

}  // namespace shmtrace::shm
