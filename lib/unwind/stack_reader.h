// Knows where the calling thread's stack lies, and reads words of it without touching unmapped memory.
#pragma once

#include <cstdint>

namespace shmtrace::lib {

/// True if the calling thread is running on another stack than the one that it started on.
bool is_off_own_stack(uint64_t stack_pointer);

/// For the unwinder. Hand-written code may describe its frame wrongly, and a fiber's stack may begin with
/// rubbish. So the kernel is asked before each new page is read. The answer is kept only for the thread's own
/// stack: any other, such as a fiber's, may be unmapped at any time.
class StackReader {
 public:
  explicit StackReader(uint64_t stack_pointer) : first_page_(stack_pointer / kPage), page_(first_page_) {}

  [[gnu::always_inline, gnu::no_sanitize_address]] bool read(uint64_t address, uint64_t& value) {
    if (address / kPage != page_ && !turn_to(address / kPage)) return false;
    value = *reinterpret_cast<const uint64_t*>(address & ~uint64_t{7});
    return true;
  }

  static constexpr uint64_t kPage = 4096;

 private:
  bool turn_to(uint64_t page);

  uint64_t first_page_;
  uint64_t page_;
};

}  // namespace shmtrace::lib
