/* The probes call it. */
int descend(int depth);

#define TRACEPOINT_CREATE_PROBES
#define TRACEPOINT_DEFINE
#include "nested.h"

/* NOLINTNEXTLINE(misc-no-recursion) */
int descend(int depth) {
  if (depth > 0) tracepoint(nested, level, depth - 1, depth == 1 ? "inner" : "middle");
  return depth;
}

int main(void) {
  static char text[100000];
  memset(text, 'x', sizeof text);
  tracepoint(nested, level, 2, "outer");
  tracepoint(nested, text, text, 3);
  tracepoint(nested, text, text, sizeof text);
  tracepoint(nested, text, text, NO_LENGTH);
  return 0;
}
