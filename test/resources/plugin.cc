// C++ that a C program loads with RTLD_LOCAL, so that libstdc++ is not in the global scope.

#include <cstdint>
#include <new>

extern "C" [[gnu::noinline]] char* touch_storage() {
  static thread_local char storage[100000];
  const long* block = new long;
  asm volatile("" : : "r"(block) : "memory");
  delete block;
  try {
    asm volatile("" : : "r"(new char[SIZE_MAX / 4]) : "memory");
  } catch (const std::bad_alloc&) {
    return storage;
  }
  __builtin_trap();
}
