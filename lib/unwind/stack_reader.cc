// Finds the bounds of a thread's stack, and checks pages before they are read.
#include "lib/unwind/stack_reader.h"

#include <pthread.h>

#include "shm/system.h"

// Where the main thread's stack began.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] void* __libc_stack_end;

namespace shmtrace::lib {
namespace {

constexpr uint64_t kPage = StackReader::kPage;
// A stack pointer that is this far below the known part of the thread's stack is taken to be on another.
constexpr uint64_t kMostNewPages = 2048;

// The pages of the thread's own stack that were found readable: from `low` to `top`, with no guard page
// between.
struct OwnStack {
  uint64_t low;
  uint64_t top;
  bool complete;   // The page below `low` cannot be read.
  int8_t is_main;  // With kAskKernel: 1 or -1, once the thread has asked.
};
constinit thread_local OwnStack own_stack [[gnu::tls_model("initial-exec")]] = {};

// 0 until the constructor has run. If dlopen ran it on another thread, each thread must ask the kernel.
constexpr pthread_t kAskKernel = 1;
constinit pthread_t main_thread = 0;

bool has_id_of_process() { return shm::sys(SYS_gettid) == shm::sys(SYS_getpid); }
[[gnu::constructor(101)]] void note_main_thread() {
  main_thread = has_id_of_process() ? pthread_self() : kAskKernel;
}

// Makes an invalid rt_sigprocmask call with a mask in the page. The kernel reads the mask first, so it
// answers EFAULT if the page is unreadable, and otherwise EINVAL. It would not read a null mask.
bool is_readable(uint64_t page) {
  return page != 0 && shm::sys(SYS_rt_sigprocmask, -1, page * kPage + kPage - 8, nullptr, 8) == -EINVAL;
}

bool is_main_thread() {
  if (main_thread != kAskKernel) [[likely]]
    return main_thread == 0 || pthread_self() == main_thread;
  if (own_stack.is_main == 0) own_stack.is_main = has_id_of_process() ? 1 : -1;
  return own_stack.is_main > 0;
}

// True if `page`, which holds a stack pointer, is on the thread's own stack and not on a fiber's. The pages
// from there up to the top then stay mapped for as long as the thread runs there.
bool is_on_own_stack(uint64_t page, uint64_t most_new_pages = kMostNewPages) {
  OwnStack& own = own_stack;
  if (own.top == 0) {
    // glibc keeps any other thread's descriptor at the top of its stack.
    own.low = (is_main_thread() ? reinterpret_cast<uint64_t>(__libc_stack_end) : pthread_self()) / kPage;
    std::atomic_signal_fence(std::memory_order_seq_cst);  // A signal handler that sees `top` also sees `low`.
    own.top = own.low;
  }
  while (page < own.low && own.low - page <= most_new_pages && !own.complete) {
    const uint64_t below = own.low - 1;
    own.complete = !is_readable(below);
    if (!own.complete) own.low = below;
  }
  return page >= own.low && page <= own.top;
}

}  // namespace

bool is_off_own_stack(uint64_t stack_pointer) {
  constexpr uint64_t kLargestStack = uint64_t{1} << 30;
  if (!is_main_thread()) return !is_on_own_stack(stack_pointer / kPage, kLargestStack / kPage);
  // Asking the kernel about the pages below the main thread's stack would make that stack grow.
  return reinterpret_cast<uint64_t>(__libc_stack_end) - stack_pointer > kLargestStack;
}

bool StackReader::turn_to(uint64_t page) {
  // The stack of a thread that has no guard page runs on into its neighbours, which may since have been
  // unmapped. So only the main thread, whose stack stands alone, may skip pages without asking the kernel.
  const bool is_adjacent = page <= page_ + 1 && page + 1 >= page_;
  const bool is_known = page >= first_page_ && (is_adjacent || is_main_thread()) &&
                        is_on_own_stack(first_page_) && page <= own_stack.top;
  if (!is_known && !is_readable(page)) return false;
  page_ = page;
  return true;
}

}  // namespace shmtrace::lib
