/* Values, descriptions and moments that LTTng-UST would refuse, drop or crash on. */
#include <lttng/tracelog.h>

#define TRACEPOINT_CREATE_PROBES
#define TRACEPOINT_DEFINE
#include "edges.h"

__attribute__((constructor)) static void early(void) { tracepoint(limits, labels, 1); }
__attribute__((destructor)) static void late(void) { tracelog(TRACE_ERR, "%70000d", 1); }

int main(void) {
  static int items[20000] = {5, 6};
  tracepoint(limits, labels, 2);
  tracepoint(limits, labels, -1);
  tracepoint(limits, sizes, items, -1);
  tracepoint(limits, sizes, NULL, 1);
  tracepoint(limits, sizes, items, 20000);
  tracepoint(limits, sizes, items, 1);
  return 0;
}
