// Maps and grows the windows of a SegmentView.
#include "shm/view/segment_view.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <bit>

#include "shm/directory.h"
#include "shm/pool.h"

namespace shmtrace::shm {
namespace {

constexpr uint64_t kSmallestWindow = uint64_t{16} << 10;

// The bytes by which all views in this process have grown their data windows.
std::atomic<uint64_t> total_data_growth{0};

// Leaves room to double, so that a part is mapped a logarithmic number of times.
uint64_t window_size(uint64_t used, uint64_t part_size) {
  return std::min(std::bit_ceil(std::max({2 * used, kSmallestWindow, page_size()})), part_size);
}

// Data windows may take an eighth of a limit on address space. The rest is for the heap and the other parts.
bool data_windows_may_grow_by(uint64_t size) {
  rlimit limit{};
  return getrlimit(RLIMIT_AS, &limit) != 0 || total_data_growth.load() + size <= limit.rlim_cur / 8;
}

}  // namespace

template <class... Arguments>
std::unique_ptr<Mapping> SegmentView::map(const Arguments&... arguments) const {
  try {
    return std::make_unique<Mapping>(arguments...);
  } catch (const std::runtime_error& error) {
    throw UnreadableSegment(fmt::format("{} cannot be mapped: {}", name_, error.what()));
  }
}

SegmentView::SegmentView(int directory, std::string name, int fd, const SegmentHeader& header, bool writable)
    : directory_(directory), name_(std::move(name)), writable_(writable) {
  place_parts(Layout::for_size(header.size));
  const uint64_t sub_buffers = header.sub_buffer_count.load();
  const uint64_t used[kParts] = {header.catalogue_end.load(),
                                 header.thread_count.load() * sizeof(ThreadSlot),
                                 sub_buffers * sizeof(uint64_t),
                                 sub_buffers * sizeof(SubBufferHeader),
                                 header.state_count.load() * sizeof(StateEntry),
                                 0};
  for (size_t part = 0; part < kParts; ++part) {
    Window& window = windows_[part];
    window.size = window_size(used[part], window.part_size);
    window.mappings.push_back(map(fd, window.part_offset, window.size, writable, &truncated_));
    window.base = window.mappings.back()->base();
  }
  front_ = Segment(windows_[kCatalogue].base, header.size);
}

SegmentView::SegmentView(const Segment& whole) : front_(whole) {
  place_parts(whole.layout());
  for (Window& window : windows_) {
    window.base = whole.base() + window.part_offset;
    window.size = window.part_size;
  }
}

SegmentView::~SegmentView() { total_data_growth.fetch_sub(data_growth_); }

void SegmentView::place_parts(const Layout& layout) {
  const uint64_t starts[kParts + 1] = {
      0, layout.threads, layout.words, layout.headers, layout.states, layout.data, layout.size};
  for (size_t part = 0; part < kParts; ++part) {
    windows_[part].part_offset = starts[part];
    windows_[part].part_size = starts[part + 1] - starts[part];
  }
}

void SegmentView::grow(Window& window, uint64_t size) const {
  if (size > window.part_size) throw std::logic_error(fmt::format("read beyond a part of {}", name_));
  window.mappings.push_back(map(*window.mappings.back(), window_size(size, window.part_size)));
  window.base = window.mappings.back()->base();
  window.size = window.mappings.back()->size();
}

// A Segment stays within the catalogue that its size allows for. So this gives it the size of a segment whose
// catalogue ends where the window does, and the process can go on adding entries meanwhile.
Segment SegmentView::header_and_catalogue() const {
  constexpr uint64_t kLeastCatalogue = Layout::for_size(kMinSegmentSize).threads;
  constexpr uint64_t kSizePerCatalogueByte = kMaxSegmentSize / Layout::for_size(kMaxSegmentSize).threads;
  static_assert(Layout::for_size(kLeastCatalogue * kSizePerCatalogueByte).threads == kLeastCatalogue);
  char* base = cover(kCatalogue, std::max<uint64_t>(catalogue_end(), kLeastCatalogue));
  return {base, windows_[kCatalogue].size * kSizePerCatalogueByte};
}

char* SegmentView::data(uint64_t offset, uint64_t size) const {
  if (offset < layout().data || offset > layout().size || size > layout().size - offset) return nullptr;
  Window& window = windows_[kData];
  const uint64_t start = offset - window.part_offset;
  if (size == 0) return window.base;
  if (start + size <= window.size) return window.base + start;

  data_range_.reset();
  const uint64_t growth = window_size(start + size, window.part_size) - window.size;
  if (!data_windows_may_grow_by(growth)) {
    // Mapping each range alone is slower, but needs only that range's address space.
    if (const Fd file = open_at(directory_, name_.c_str(), writable_ ? O_RDWR : O_RDONLY)) {
      data_range_ = map(file.get(), offset, size, writable_, &truncated_);
      return data_range_->base();
    }
  }
  grow(window, start + size);
  window.mappings.erase(window.mappings.begin());
  data_growth_ += growth;
  total_data_growth.fetch_add(growth);
  return window.base + start;
}

uint64_t SegmentView::allocate_data(uint64_t size) const {
  const uint64_t offset = take_data(front_, size);
  if (offset == 0) return 0;
  const uint64_t in_page = offset % page_size();
  char* page = data(offset - in_page, size + in_page);
  return madvise(page, size + in_page, MADV_POPULATE_WRITE) == 0 ? offset : 0;
}

uint64_t SegmentView::offset_of(const Progress& progress) const {
  for (const Window& window : windows_) {
    for (const auto& mapping : window.mappings) {
      const uint64_t offset =
          reinterpret_cast<uintptr_t>(&progress) - reinterpret_cast<uintptr_t>(mapping->base());
      if (offset < mapping->size()) return window.part_offset + offset;
    }
  }
  throw std::logic_error(fmt::format("a progress word lies outside {}", name_));
}

Progress* SegmentView::progress_at(uint64_t offset) const {
  for (const PartIndex part : {kCatalogue, kThreads, kStates}) {
    const uint64_t start = offset - windows_[part].part_offset;
    if (start < windows_[part].part_size && start % sizeof(Progress) == 0)
      return &element<Progress>(part, static_cast<uint32_t>(start / sizeof(Progress)));
  }
  return nullptr;
}

}  // namespace shmtrace::shm
