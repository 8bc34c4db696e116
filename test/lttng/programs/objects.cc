// A provider in the program's only file, whose header has been read before the probes are asked for.
#define LTTNG_UST_COMPAT_API_VERSION 1

#include <string>

enum class Side : short { kLeft = -1 };

#define LTTNG_UST_TRACEPOINT_DEFINE
#include "objects.h"
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#include "objects.h"

// Without the old spelling, its names are the program's to use.
enum { TRACE_INFO, tracepoint, TP_ARGS, ctf_integer };

template <class T>
void show(const T& text) {
  [&] { lttng_ust_tracepoint(objects, seen, text, Side::kLeft); }();
}

int main() { show("a head"); }
