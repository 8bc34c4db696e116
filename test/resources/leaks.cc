// Leaks known amounts through every kind of allocation. Each leak_* function leaks once per call.

#include <malloc.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <string>
#include <vector>

// The barrier keeps the allocation, and keeps it from being a tail call.
#define PLANT(name, expression)                 \
  extern "C" [[gnu::noinline]] void name() {    \
    const void* block = expression;             \
    asm volatile("" : : "r"(block) : "memory"); \
  }

namespace {

struct alignas(256) Wide {
  char bytes[512];
};

template <class T>
T* opaque(T* pointer) {
  asm volatile("" : "+r"(pointer) : : "memory");
  return pointer;
}

void* posix_aligned() {
  void* block = nullptr;
  return posix_memalign(&block, 64, 1008) == 0 ? block : nullptr;
}

}  // namespace

PLANT(leak_malloc, malloc(1001))
PLANT(leak_calloc, calloc(2, 501))
PLANT(leak_realloc, realloc(opaque(malloc(10)), 100003))
PLANT(leak_reallocarray, reallocarray(opaque<void>(nullptr), 4, 251))
PLANT(leak_strdup, strdup(opaque("four")))
PLANT(leak_aligned_alloc, aligned_alloc(64, 1024))
PLANT(leak_memalign, memalign(64, 1007))
PLANT(leak_valloc, valloc(1009))
PLANT(leak_new, new long)
PLANT(leak_new_array, new char[1011])
PLANT(leak_new_nothrow, new (std::nothrow) char[1012])
PLANT(leak_new_aligned, new Wide)
PLANT(leak_vector, new std::vector<char>(1000))
PLANT(leak_in_thread, malloc(2001))
PLANT(leak_in_child, malloc(3001))

extern "C" [[gnu::noinline]] void leak_posix_memalign() { opaque(posix_aligned()); }

extern "C" [[gnu::noinline]] void leak_after_failed_realloc() {
  void* block = opaque(malloc(1013));
  if (opaque(realloc(opaque(block), SIZE_MAX / 4)) != nullptr) abort();
}

extern "C" [[gnu::noinline]] void churn() {
  for (int i = 0; i < 1000; ++i) free(opaque(malloc(64)));
}

extern "C" [[gnu::noinline]] void tidy() {
  delete opaque(new int);
  delete[] opaque(new std::string[3]);
  delete opaque(new Wide);
  free(opaque(realloc(opaque(calloc(1, 5)), 50000)));
}

extern "C" [[gnu::noinline]] void peak() { free(opaque(malloc(5'000'000))); }

extern "C" [[gnu::noinline]] void exhaust() {
  try {
    opaque(new char[size_t{1} << 58]);
  } catch (const std::bad_alloc&) {
    puts("caught");
  }
}

extern "C" [[gnu::noinline]] void* xmalloc(size_t size) { return opaque(malloc(size)); }
extern "C" [[gnu::noinline]] void good() { free(opaque(xmalloc(5000))); }
PLANT(bad, xmalloc(100))
PLANT(worse, xmalloc(700))

int main(int argc, char** argv) {
  const std::string option = argc > 1 ? argv[1] : "";
  if (option == "wrapped") {
    for (int i = 0; i < 3; ++i) good(), bad();
    worse();
    _exit(0);
  }
  puts("started");
  fflush(stdout);
  if (option != "alone" && fork() == 0) {
    leak_in_child();
    _exit(0);
  }
  wait(nullptr);
  peak();
  for (const auto leak : {leak_malloc, leak_calloc, leak_realloc, leak_reallocarray, leak_strdup,
                          leak_aligned_alloc, leak_memalign, leak_posix_memalign, leak_valloc, leak_new,
                          leak_new_array, leak_new_nothrow, leak_new_aligned, leak_vector}) {
    leak();
  }
  pthread_t threads[3];
  for (pthread_t& thread : threads)
    pthread_create(
        &thread, nullptr, [](void*) -> void* { return leak_in_thread(), nullptr; }, nullptr);
  for (const pthread_t thread : threads) pthread_join(thread, nullptr);
  churn();
  tidy();
  if (option == "fail") {
    leak_after_failed_realloc();
    exhaust();
    leak_malloc();
  }
  fflush(stdout);
  // A sanitizer would look for leaks at exit.
  if (option != "alone") _exit(0);
}
