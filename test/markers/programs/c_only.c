/* What only C has. */
#include <shmtrace/shmtrace.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

struct Message {
  int size;
  char text[];
};

struct Name {
  char text[8];
};

/* An inline definition, which may not refer to anything static. */
inline int twice(int n) {
  SHMTRACE_SCOPE("c:inline", n);
  return 2 * n;
}
extern inline int twice(int n);

static struct Name make_name(void) {
  const struct Name name = {"brief"};
  return name;
}

static void variable_lengths(size_t width) {
  char rows[2][width];
  int row = 0;
  strcpy(rows[0], "first");
  strcpy(rows[1], "second");
  SHMTRACE_EVENT("c:variable_length", SHMTRACE_FIELD(text, rows[row++]));
  SHMTRACE_EVENT("c:evaluated", row);
}

int main(void) {
  _Atomic int hits = 3;
  _Atomic(const char*) shared = "atomic";
  struct Message* message = malloc(sizeof(struct Message) + 16);
  strcpy(message->text, "flexible");
  SHMTRACE_EVENT("c:flexible", message->text);
  free(message);
  SHMTRACE_EVENT("c:atomic", hits, shared);
  SHMTRACE_EVENT("c:temporary", SHMTRACE_FIELD(text, make_name().text),
                 SHMTRACE_FIELD(list, (int[]){1, 2, 3}));
  variable_lengths(8);
  for (int i = 0; i < 2; ++i) {
    SHMTRACE_SCOPE("c:loop", i);
    if (i == 0) {
      continue;
    }
    goto done;
  }
done:
  return twice(2) - 4;
}
