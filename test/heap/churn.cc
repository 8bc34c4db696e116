// Allocates in known amounts. Each site allocates 16 MiB, and those named keep_* never free it.
// With the argument "obey", it does so for each line of its input, and answers "done".
#include <malloc.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

namespace {

constexpr size_t kBytes = 16 << 20;
thread_local void* volatile last;

}  // namespace

#define SITE(name, size, statements)               \
  extern "C" [[gnu::noinline]] void name() {       \
    for (size_t i = 0; i < kBytes / (size); ++i) { \
      statements;                                  \
    }                                              \
  }

SITE(keep_small, 256, last = malloc(256))
SITE(keep_medium, 8192, last = calloc(2, 4096))
SITE(keep_large, 1 << 20, last = malloc(1 << 20))
SITE(keep_new, 512, last = new char[512])
SITE(drop_malloc, 256, last = malloc(256); free(last))
SITE(drop_aligned, 1024, last = aligned_alloc(64, 1024); free(last))
SITE(drop_new, 512, last = new char[512]; delete[] static_cast<char*>(last))
// A realloc counts as a new allocation.
SITE(drop_realloc, 2048, last = malloc(512); last = realloc(last, 1536); free(last))
// The realloc fails, so the block stays.
SITE(keep_unmoved, 4096, last = malloc(4096); if (realloc(last, PTRDIFF_MAX) != nullptr) abort())

// Four threads allocate at once, and each then frees another's blocks.
extern "C" [[gnu::noinline]] void drop_elsewhere(std::vector<void*>* blocks) {
  for (void*& block : *blocks) block = malloc(512);
}

static void run_threads() {
  constexpr size_t kThreads = 4;
  std::vector<std::vector<void*>> blocks(kThreads, std::vector<void*>(kBytes / 512 / kThreads));
  std::thread threads[kThreads];
  for (size_t i = 0; i < kThreads; ++i) threads[i] = std::thread(drop_elsewhere, &blocks[i]);
  for (std::thread& thread : threads) thread.join();
  for (size_t i = 0; i < kThreads; ++i) {
    threads[i] = std::thread([&, i] {
      for (void* block : blocks[i]) free(block);
    });
  }
  for (std::thread& thread : threads) thread.join();
}

static void run_all() {
  for (const auto site : {keep_small, keep_medium, keep_large, keep_new, drop_malloc, drop_aligned, drop_new,
                          drop_realloc, keep_unmoved, run_threads})
    site();
}

int main(int argc, char**) {
  if (argc == 1) run_all();
  if (argc == 1) return 0;
  setvbuf(stdout, nullptr, _IOLBF, 0);
  puts("ready");
  for (char line[64]; fgets(line, sizeof line, stdin) != nullptr; puts("done")) run_all();
}
