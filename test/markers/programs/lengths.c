/* Strings and blobs of each short length, at each alignment, that end at or near an unreadable page. The
 * shortest come first, since a site that has had a long one stays off the quickest path. */
#include <shmtrace/shmtrace.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int main(void) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  char* pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED || mprotect(pages + page, page, PROT_NONE) != 0) return 1;
  for (size_t length = 0; length < 100; ++length) {
    for (size_t gap = 0; gap < 16; ++gap) {
      char* text = pages + page - gap - length - 1;
      memset(pages, 0, page);
      for (size_t i = 0; i < length; ++i) text[i] = (char)('a' + i % 26);
      SHMTRACE_EVENT("lengths:text", length, text, gap);
      SHMTRACE_EVENT("lengths:bytes", length, SHMTRACE_BYTES(bytes, text, length), gap);
    }
  }
  return 0;
}
