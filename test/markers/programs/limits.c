/* Odd names, values at and over their limits, and formats that decide how a pointer is read. */
#include <shmtrace/shmtrace.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define TIMES_4(text) text text text text
#define LONGEST_NAME TIMES_4(TIMES_4(TIMES_4(TIMES_4("n:am"))))
#define FORWARD(...) SHMTRACE_EVENT("macro:forwarded", __VA_ARGS__)
#define BOTH_SIDES width, height

enum { kLimit = 64 * 1024 };

static void odd_names(void) {
  const int width = 3;
  const int height = 4;
  const int a_name_of_more_than_sixty_four_characters_is_cut_at_that_very_length = 1;
  SHMTRACE_EVENT("odd:%0 %[x] {a|b} \"q\" \\ ; # /* * ? */");
  SHMTRACE_EVENT("größe:名前");
  SHMTRACE_EVENT("no group");
  SHMTRACE_EVENT(LONGEST_NAME);
  SHMTRACE_EVENT("long:field", a_name_of_more_than_sixty_four_characters_is_cut_at_that_very_length);
  SHMTRACE_EVENT("macro:two_in_one", BOTH_SIDES);
  FORWARD(width, SHMTRACE_FIELD(area, width * height));
}

static void large_values(void) {
  static char text[kLimit + 2];
  static uint32_t numbers[kLimit / 4 + 1];
  memset(text, 'x', kLimit + 1);
  SHMTRACE_EVENT("large:fits", SHMTRACE_STRING(value, text, kLimit));
  SHMTRACE_EVENT("large:string", SHMTRACE_FIELD(value, text));
  SHMTRACE_EVENT("large:bytes", SHMTRACE_BYTES(value, text, kLimit + 1));
  SHMTRACE_EVENT("large:array", SHMTRACE_FIELD(value, numbers));
}

/* Four letters with no NUL, and after them a page that cannot be read. */
static void edge_of_memory(void) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  char* memory = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char* letters = memory + page - 4;
  char(*array)[4] = (char(*)[4])letters;
  unsigned char(*raw)[4] = (unsigned char(*)[4])letters;
  mprotect(memory + page, page, PROT_NONE);
  for (int i = 0; i < 4; ++i) {
    letters[i] = "edge"[i];
  }
  SHMTRACE_EVENT("edge:event", *array, SHMTRACE_STRING(bounded, letters, 4));
  SHMTRACE_PRINTF("edge:printf", "%s %s %.4s %.*s %p", *array, *raw, letters, 2, letters, (char*)16);
}

int main(void) {
  odd_names();
  large_values();
  edge_of_memory();
  return 0;
}
