// bulk N: emits N events of 4,000 bytes each, so that a few events fill much memory.
#include <shmtrace/shmtrace.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char** argv) {
  char text[4000];
  memset(text, 'x', sizeof text);
  const long count = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
  for (long n = 0; n < count; ++n) SHMTRACE_EVENT("bulk:n", n, SHMTRACE_STRING(text, text, sizeof text));
  return 0;
}
