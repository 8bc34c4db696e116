// C++ that a C program loads with RTLD_LOCAL, so that libstdc++ is not in the global scope.

#include <dlfcn.h>
#include <pthread.h>

#include <cstdint>
#include <cstring>
#include <new>

namespace {

// It runs under the loader's lock, and each operator here is called for the first time.
[[gnu::constructor]] void wait_for_a_thread_and_keep_an_error() {
  const auto allocate = [](void*) -> void* {
    const char* block = new (std::nothrow) char[5];
    asm volatile("" : : "r"(block) : "memory");
    delete[] block;
    return nullptr;
  };
  pthread_t thread{};
  pthread_create(&thread, nullptr, allocate, nullptr);
  pthread_join(thread, nullptr);

  if (dlopen("no-such-plugin.so", RTLD_NOW) != nullptr) __builtin_trap();
  const long* block = new long;
  asm volatile("" : : "r"(block) : "memory");
  delete block;
  const char* error = dlerror();
  if (error == nullptr || std::strstr(error, "no-such-plugin") == nullptr) __builtin_trap();
}

}  // namespace

extern "C" [[gnu::noinline]] char* touch_storage() {
  static thread_local char storage[100000];
  const long* block = new long;
  asm volatile("" : : "r"(block) : "memory");
  delete block;
  try {
    const volatile size_t too_much = SIZE_MAX / 4;
    asm volatile("" : : "r"(new char[too_much]) : "memory");
  } catch (const std::bad_alloc&) {
    return storage;
  }
  __builtin_trap();
}
