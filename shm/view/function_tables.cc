// Walks a ring's list of function tables, to fill or free them.
#include "shm/view/function_tables.h"

#include <bit>

namespace shmtrace::shm {
namespace {

constexpr uint64_t kSmallestTable = 4096;

uint64_t table_bytes(uint64_t count) { return sizeof(FunctionTable) + count * sizeof(uint64_t); }

// Calls visit(table, offset) for each of the ring's tables. Offsets must fall, so a damaged list ends too.
template <class Visit>
void for_each_table(const SegmentView& segment, unsigned ring, Visit visit) {
  uint64_t offset = segment.header().functions[ring].newest_table.load();
  while (offset % alignof(FunctionTable) == 0) {
    auto* table = reinterpret_cast<FunctionTable*>(segment.data(offset, sizeof(FunctionTable)));
    if (table == nullptr) return;
    visit(*table, offset);
    offset = table->older < offset ? table->older : 0;
  }
}

// Returns the table, or null if it does not lie within the segment.
FunctionTable* write_words(const SegmentView& segment, uint64_t offset, uint32_t capacity,
                           std::span<const uint64_t> words) {
  auto* table = reinterpret_cast<FunctionTable*>(segment.data(offset, table_bytes(capacity)));
  if (table == nullptr) return nullptr;
  auto* first = reinterpret_cast<uint64_t*>(table + 1);
  // The padding sorts after every address, so no search ends on it.
  std::fill(std::copy(words.begin(), words.end(), first), first + capacity, UINT64_MAX);
  return table;
}

}  // namespace

bool send_function_table(const SegmentView& segment, unsigned ring, uint32_t file,
                         std::span<const uint64_t> words) {
  uint64_t best = 0;
  uint32_t capacity = UINT32_MAX;
  for_each_table(segment, ring, [&](const FunctionTable& table, uint64_t offset) {
    const uint32_t count = table.count;
    if (table.file != 0 || count < words.size() || count >= capacity) return;
    best = offset;
    capacity = count;
  });
  if (FunctionTable* reused = write_words(segment, best, capacity, words)) {
    // Release; pairs with the acquire in the runtime's find_table().
    std::atomic_ref(reused->file).store(file, std::memory_order_release);
    return true;
  }

  // Sizes are powers of two, so that ever larger tables cannot leave ever more small ones unused.
  const uint64_t size = std::bit_ceil(std::max(table_bytes(words.size()), kSmallestTable));
  const uint64_t offset = segment.allocate_data(size);
  capacity = static_cast<uint32_t>((size - sizeof(FunctionTable)) / sizeof(uint64_t));
  FunctionTable* added = write_words(segment, offset, capacity, words);
  if (added == nullptr) return false;
  std::atomic<uint64_t>& newest = segment.header().functions[ring].newest_table;
  *added = {newest.load(), file, capacity};
  newest.store(offset);
  return true;
}

void free_function_tables(const SegmentView& segment, unsigned ring) {
  segment.header().functions[ring].wanted_file.store(0);
  for_each_table(segment, ring, [](FunctionTable& table, uint64_t /*offset*/) { table.file = 0; });
}

}  // namespace shmtrace::shm
