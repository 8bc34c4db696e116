// The runtime's own memcpy, memmove, memset and vsnprintf, which a sanitizer in the program does not
// intercept.
//
// ThreadSanitizer would see libc's functions write to a sub-buffer, but not the atomics that hand it from one
// thread to the next, and report a race. These definitions are hidden, so only the runtime's calls come here.

#include <cstdarg>
#include <cstddef>
#include <cstdint>

// A runtime that is itself built with a sanitizer is to be watched.
#if !defined(__SANITIZE_THREAD__) && !defined(__SANITIZE_ADDRESS__)

namespace shmtrace::lib {

// glibc's other names for the same code. The labels keep gcc from turning the calls back into the usual ones.
void* libc_mempcpy(void* to, const void* from, size_t size) asm("__mempcpy");
int libc_vsnprintf(char* out, size_t room, const char* format, va_list arguments) asm("__vsnprintf");

void* unwatched_memcpy(void* to, const void* from, size_t size) asm("memcpy");
void* unwatched_memmove(void* to, const void* from, size_t size) asm("memmove");
void* unwatched_memset(void* to, int byte, size_t size) asm("memset");
int unwatched_vsnprintf(char* out, size_t room, const char* format, va_list arguments) asm("vsnprintf");
asm(".hidden memcpy, memmove, memset, vsnprintf");

void* unwatched_memcpy(void* to, const void* from, size_t size) {
  return static_cast<char*>(libc_mempcpy(to, from, size)) - size;
}

// The loops here are volatile, or gcc would replace them with calls of the functions that they define.
void* unwatched_memmove(void* to, const void* from, size_t size) {
  const uintptr_t ahead = reinterpret_cast<uintptr_t>(to) - reinterpret_cast<uintptr_t>(from);
  if (ahead >= size && -ahead >= size) return unwatched_memcpy(to, from, size);
  for (size_t done = 0; done < size; ++done) {
    const size_t at = ahead < size ? size - 1 - done : done;
    static_cast<volatile char*>(to)[at] = static_cast<const char*>(from)[at];
  }
  return to;
}

void* unwatched_memset(void* to, int byte, size_t size) {
  constexpr size_t kSeed = 64;
  size_t done = 0;
  for (; done < size && done < kSeed; ++done) static_cast<volatile char*>(to)[done] = static_cast<char>(byte);
  for (; done < size; done *= 2)
    libc_mempcpy(static_cast<char*>(to) + done, to, done < size - done ? done : size - done);
  return to;
}

int unwatched_vsnprintf(char* out, size_t room, const char* format, va_list arguments) {
  return libc_vsnprintf(out, room, format, arguments);
}

}  // namespace shmtrace::lib

#endif
