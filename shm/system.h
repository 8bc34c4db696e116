// System calls for code that runs inside a traced program. They bypass libc's wrappers, which can be
// cancellation points or be interposed, and they leave errno alone.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>

namespace shmtrace::shm {

template <class T>
long to_register(T value) {
  if constexpr (std::is_pointer_v<T> || std::is_null_pointer_v<T>) {
    return reinterpret_cast<long>(value);
  } else {
    return static_cast<long>(value);
  }
}

/// Returns the call's result, or minus its error number.
template <class... Args>
long sys(long number, Args... args) {
  const long words[6] = {to_register(args)...};
#if defined(__x86_64__)
  // A fork child would take two page faults to reach libc's code.
  const auto [first, second, third, fourth, fifth, sixth] = words;
  register long r10 asm("r10") = fourth;
  register long r8 asm("r8") = fifth;
  register long r9 asm("r9") = sixth;
  asm volatile("syscall"
               : "+a"(number)
               : "D"(first), "S"(second), "d"(third), "r"(r10), "r"(r8), "r"(r9)
               : "rcx", "r11", "memory");
  return number;
#else
  const int saved = errno;
  const long result = ::syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
  return result == -1 ? -std::exchange(errno, saved) : result;
#endif
}

/// Owns a descriptor, or holds the error that kept it from being opened.
class Fd {
 public:
  Fd() = default;
  explicit Fd(long result) : value_(static_cast<int>(result)) {}
  Fd(Fd&& other) noexcept : value_(std::exchange(other.value_, -EBADF)) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(value_, other.value_);
    return *this;
  }
  ~Fd() {
    if (value_ >= 0) sys(SYS_close, value_);
  }

  explicit operator bool() const { return value_ >= 0; }
  int get() const { return value_; }
  int error() const { return value_ < 0 ? -value_ : 0; }

 private:
  int value_ = -EBADF;
};

/// Never follows a final symlink, blocks on a FIFO or leaks across exec. A new file gets mode 0600.
Fd open_at(int directory, const char* name, int flags);
bool stat_of(int fd, struct stat& result);
/// Reads the start of a file. Returns the bytes read: 0 on any failure.
size_t read_file(const char* path, char* buffer, size_t capacity);
/// Returns 0 or an error number. Unlike a store to a mapping, it fails cleanly when the file system is full.
int write_at(int fd, const void* data, size_t size, uint64_t offset);
/// The largest file that this process can make without SIGXFSZ.
uint64_t file_size_limit();

/// Empty if it is not set, or the program is setuid. Unlike getenv, it works before libc's constructors.
std::string_view environment_variable(const char* name);

/// The arguments where the kernel left them, each ended by a NUL. Empty if they cannot be found there.
std::string_view initial_arguments();

/// mmap, or null.
char* map_memory(void* address, size_t size, int protection, int flags, int fd = -1, uint64_t offset = 0);
size_t page_size();

/// Open-file-description locks on one byte: they end with their holder, however it dies.
enum class LockMode : uint8_t { kTry, kShare, kRelease };
bool lock_byte(int fd, uint64_t byte, LockMode mode);
/// Tries again and again, for about that long.
bool lock_byte_within(int fd, uint64_t byte, uint64_t patience_ns);
/// Whether another open file holds the byte. If the kernel will not say, it counts as held.
bool byte_is_locked(int fd, uint64_t byte);

/// Returns when woken or interrupted, after the time-out, or at once if `word` is not `expected`.
void futex_wait(const std::atomic<uint32_t>& word, uint32_t expected, uint64_t timeout_ns);
void futex_wake_all(const std::atomic<uint32_t>& word);

/// Holds off asynchronous signals, so that no handler sees, or jumps out of, a half-done step.
class SignalBlock {
 public:
  explicit SignalBlock(bool wanted = true) {
    if (wanted) block();
  }
  ~SignalBlock() { unblock(); }
  SignalBlock(const SignalBlock&) = delete;
  SignalBlock& operator=(const SignalBlock&) = delete;

  void block();
  void unblock();

 private:
  uint64_t saved_ = 0;
  bool blocked_ = false;
};

constexpr uint64_t round_up(uint64_t value, uint64_t unit) { return (value + unit - 1) / unit * unit; }

/// A fence between processes. ThreadSanitizer cannot follow one, and gcc refuses to compile it there.
inline void full_fence() {
#if defined(__x86_64__)
  asm volatile("mfence" ::: "memory");
#else
  asm volatile("dmb ish" ::: "memory");
#endif
}

/// Keeps stores in order, and loads: what a sequence lock needs. It is free on x86-64.
inline void order_fence() {
#if defined(__x86_64__)
  asm volatile("" ::: "memory");
#else
  asm volatile("dmb ish" ::: "memory");
#endif
}

}  // namespace shmtrace::shm
