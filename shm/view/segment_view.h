// Finds things in a segment for a tool, mapping only as much of each part as is in use.
//
// A segment is a sparse file of up to 2 GiB, so mapping it whole would exhaust a limit on address space after
// a few processes. Each part gets a window of its own, from the part's start. When an access falls beyond the
// window, a larger one is mapped. The older windows stay, so every reference that this class returns is valid
// for as long as the view lives. The data part is the exception: see data().
#pragma once

#include <array>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "shm/segment.h"
#include "shm/view/mapping.h"

namespace shmtrace::shm {

/// The file is not a valid segment of this version. The message names it and says why.
struct BadSegment : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The file may be valid, but this process lacks the permission or the resources to read it.
struct UnreadableSegment : BadSegment {
  using BadSegment::BadSegment;
};

/// The accessors are those of Segment. Any of them throws UnreadableSegment if a window cannot be mapped.
class SegmentView {
 public:
  /// `fd` is the open file `name` in `directory`, and `header` is a checked copy of its header. `directory`
  /// must outlive the view.
  SegmentView(int directory, std::string name, int fd, const SegmentHeader& header, bool writable);
  /// Views a segment that the caller has mapped whole.
  explicit SegmentView(const Segment& whole);
  ~SegmentView();
  SegmentView(const SegmentView&) = delete;
  SegmentView& operator=(const SegmentView&) = delete;

  const Layout& layout() const { return front_.layout(); }
  SegmentHeader& header() const { return front_.header(); }
  unsigned ring_of(uint64_t session) const { return front_.ring_of(session); }

  uint32_t catalogue_end() const { return front_.catalogue_end(); }
  uint32_t thread_count() const { return front_.thread_count(); }
  uint32_t sub_buffer_count() const { return front_.sub_buffer_count(); }
  uint32_t state_count() const { return front_.state_count(); }

  ThreadSlot& thread(uint32_t index) const { return element<ThreadSlot>(kThreads, index); }
  std::atomic<uint64_t>& word(uint32_t index) const { return element<std::atomic<uint64_t>>(kWords, index); }
  SubBufferHeader& sub_buffer(uint32_t index) const { return element<SubBufferHeader>(kHeaders, index); }
  StateEntry& state(uint32_t index) const { return element<StateEntry>(kStates, index); }

  /// `end` is at most catalogue_end() in these two.
  EntryRef entry(uint64_t offset, uint32_t end) const { return catalogue_to(end).entry(offset, end); }
  template <class Visit>
  uint32_t for_each_entry(uint32_t offset, uint32_t end, Visit visit) const {
    return catalogue_to(end).for_each_entry(offset, end, visit);
  }
  std::string_view text(uint32_t offset) const { return entry(offset, catalogue_end()).text<TextEntry>(); }

  /// For code that the runtime shares, such as apply_rules(). Only the result's header and catalogue may be
  /// used. The catalogue has at least the entries that exist now.
  Segment header_and_catalogue() const;

  /// Returns a range of the data part, or null if the range is not within it. The pointer is valid until the
  /// next call.
  char* data(uint64_t offset, uint64_t size) const;
  /// As shm::take_data(), and also backs the range. Returns 0 if there is no room or no memory.
  uint64_t allocate_data(uint64_t size) const;
  /// Frees a full sub-buffer, unless its state word has changed.
  bool free_sub_buffer(uint32_t index, SubBufferWord seen) const {
    return word(index).compare_exchange_strong(seen.bits, seen.with(SubBufferState::kFree).bits);
  }

  /// Converts between a progress word and its offset in the file, which a checkpoint stores. progress_at()
  /// returns null for an offset where no such word can be.
  uint64_t offset_of(const Progress& progress) const;
  Progress* progress_at(uint64_t offset) const;

  /// Whether an access has found part of the file missing. That part reads as zeroes.
  bool truncated() const { return truncated_.load(); }

 private:
  enum PartIndex : uint8_t { kCatalogue, kThreads, kWords, kHeaders, kStates, kData, kParts };

  struct Window {
    char* base = nullptr;
    uint64_t size = 0;
    uint64_t part_offset = 0;
    uint64_t part_size = 0;
    std::vector<std::unique_ptr<Mapping>> mappings;  // The last is the one at `base`.
  };

  /// Returns the start of a part, with at least its first `size` bytes mapped.
  char* cover(PartIndex part, uint64_t size) const {
    if (size > windows_[part].size) [[unlikely]]
      grow(windows_[part], size);
    return windows_[part].base;
  }
  template <class T>
  T& element(PartIndex part, uint32_t index) const {
    return reinterpret_cast<T*>(cover(part, (index + uint64_t{1}) * sizeof(T)))[index];
  }
  Segment catalogue_to(uint32_t end) const { return {cover(kCatalogue, end), layout().size}; }

  void place_parts(const Layout& layout);
  void grow(Window& window, uint64_t size) const;
  template <class... Arguments>
  std::unique_ptr<Mapping> map(const Arguments&... arguments) const;

  int directory_ = -1;
  std::string name_;
  bool writable_ = true;
  mutable std::atomic<bool> truncated_{false};
  mutable std::array<Window, kParts> windows_;
  mutable std::unique_ptr<Mapping> data_range_;  // The last result of data(), if no window held it.
  mutable uint64_t data_growth_ = 0;             // What this view has added to the total of data windows.
  Segment front_;                                // Only its header is mapped.
};

}  // namespace shmtrace::shm
