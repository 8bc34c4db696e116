/* Fires everything, as C or as C++. Fails if errno changes. */
#include <errno.h>
#include <lttng/tracef.h>
#include <lttng/tracelog.h>

#include "legacy.h"
#include "modern.h"

#ifdef __cplusplus
extern "C" {
#endif
const struct Secret* get_secret(void);
#ifdef __cplusplus
}
#endif

__attribute__((format(printf, 1, 2))) static void say(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  lttng_ust_vtracef(format, arguments);
  va_end(arguments);
  va_start(arguments, format);
  lttng_ust_vtracelog(LTTNG_UST_TRACEPOINT_LOGLEVEL_NOTICE, format, arguments);
  va_end(arguments);
}

int main(void) {
  static const int16_t numbers[] = {1, -2, 0x1234, 4};
  static const int states[] = {0, -3, 5, 7, 10, 11, 100};
  int i;
  errno = 0;
  lttng_ust_tracepoint(modern, nothing, );
  lttng_ust_tracepoint(modern, constant, );
  lttng_ust_tracepoint(modern, integers, -2);
  lttng_ust_tracepoint(modern, integers, 0x0102030405060708);
  lttng_ust_tracepoint(modern, words, 0x0100a8c0, -1.25);
  for (i = 0; i < 4; i += 3) {
    lttng_ust_tracepoint(modern, arrays, numbers, i);
    lttng_ust_tracepoint(modern, network, numbers, i);
  }
  lttng_ust_tracepoint(modern, texts, "caf\xc3\xa9 \"x\"", "unterminated");
  lttng_ust_tracepoint(modern, texts, NULL, "ab\0cd");
  for (i = 0; i < 7; ++i) lttng_ust_tracepoint(modern, enums, states[i]);
  for (i = 0; i < 3; ++i) lttng_ust_tracepoint(modern, hidden, i, i == 1 ? "one" : "other", 0);
  for (i = 0; i < 3; ++i) lttng_ust_tracepoint(modern, packed, i);
  for (i = 1; i < 3; ++i) lttng_ust_tracepoint(modern, wide, i);
  lttng_ust_tracepoint(modern, ten, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10);
  lttng_ust_tracepoint(modern, first, get_secret());
  /* liburcu's macros come with the tracer's headers. */
  if (caa_unlikely(lttng_ust_tracepoint_enabled(modern, second)) && CMM_LOAD_SHARED(i) != 0)
    lttng_ust_do_tracepoint(modern, second, get_secret());

  tracepoint(legacy, scalars, 10, "text");
  if (tracepoint_enabled(legacy, listed)) do_tracepoint(legacy, listed, numbers, "text");
  tracepoint(legacy, nothing, );

  lttng_ust_tracef("%s %d", "plain", 1);
  tracef("%2000d", 2);
  lttng_ust_tracelog(LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_UNIT, "%.1f", 3.0);
  tracelog(LTTNG_UST_TRACEPOINT_LOGLEVEL_CRIT, "%d", 4);
  say("%s %d", "listed", 5);
  return errno;
}
