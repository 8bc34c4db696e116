// The runtime's own memcpy, memmove, memset and vsnprintf, which a sanitizer in the program does not
// intercept.
//
// ThreadSanitizer would see libc's functions write to a sub-buffer, but not the atomics that hand it from one
// thread to the next, and report a race. These definitions are hidden, so only the runtime's calls come here.
// Each jumps to the same code in glibc, by a name that the sanitizers leave alone.

#include <cstdarg>
#include <cstddef>

// A runtime that is itself built with a sanitizer is to be watched.
#if !defined(__SANITIZE_THREAD__) && !defined(__SANITIZE_ADDRESS__)

namespace shmtrace::lib {

// A compiler that saw that a size check must pass would call the plain function instead, which is ours.
static size_t opaque(size_t size) {
  asm("" : "+r"(size));
  return size;
}

void* libc_memcpy(void* to, const void* from, size_t size, size_t room) asm("__memcpy_chk");
void* libc_memmove(void* to, const void* from, size_t size, size_t room) asm("__memmove_chk");
void* libc_memset(void* to, int byte, size_t size, size_t room) asm("__memset_chk");
int libc_vsnprintf(char* out, size_t room, const char* format, va_list arguments) asm("__vsnprintf");

void* unwatched_memcpy(void* to, const void* from, size_t size) asm("memcpy");
void* unwatched_memmove(void* to, const void* from, size_t size) asm("memmove");
void* unwatched_memset(void* to, int byte, size_t size) asm("memset");
int unwatched_vsnprintf(char* out, size_t room, const char* format, va_list arguments) asm("vsnprintf");
asm(".hidden memcpy, memmove, memset, vsnprintf");

void* unwatched_memcpy(void* to, const void* from, size_t size) {
  return libc_memcpy(to, from, size, opaque(size));
}
void* unwatched_memmove(void* to, const void* from, size_t size) {
  return libc_memmove(to, from, size, opaque(size));
}
void* unwatched_memset(void* to, int byte, size_t size) { return libc_memset(to, byte, size, opaque(size)); }

int unwatched_vsnprintf(char* out, size_t room, const char* format, va_list arguments) {
  return libc_vsnprintf(out, room, format, arguments);
}

}  // namespace shmtrace::lib

#endif
