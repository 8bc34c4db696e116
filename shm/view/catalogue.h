// A tool's checked copy of a segment's catalogue.
#pragma once

#include <string>
#include <vector>

#include "shm/view/segment_view.h"

namespace shmtrace::shm {

/// A field as a marker's events have it.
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
  std::vector<std::string> field_names;  ///< Those that a filter can see, with their types in `shape`.
  MarkerShape shape{};
  const MarkerEntry* entry = nullptr;  ///< For its flag.
  std::vector<WrittenField> written{};

  /// As select_fields() takes them.
  std::string joined_field_names() const;
};

struct Module {
  std::string path;
  ModuleFile file{};
  uint32_t file_offset = 0;
  uint64_t base = 0;
  uint64_t loaded = 0;  ///< These four are as in ModuleLoadEntry.
  uint64_t loaded_ns = 0;
  uint64_t unloaded = 0;
  uint64_t unloaded_ns = 0;
  bool after_unseen = false;  ///< ModuleLoadEntry::kAfterUnseen.
};

class Catalogue {
 public:
  explicit Catalogue(const SegmentView& segment) : segment_(segment) {}

  /// Null if there is no sound marker with that index. Good until the next call.
  const Marker* marker(uint32_t index);
  /// The sound ones.
  std::vector<Marker> markers();
  /// Every stay that the segment still remembers, in the order of loading.
  std::vector<Module> modules();

  /// Whether anything that was read made no sense.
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
