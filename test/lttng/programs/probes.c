/* Two providers in one file. */
struct Secret {
  int code;
};

#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "modern.h"
#ifndef ONE_SPELLING /* LTTng-UST cannot create probes of both spellings in one file. */

#include "legacy.h"
#endif

#ifdef __cplusplus
extern "C"
#endif
    const struct Secret*
    get_secret(void) {
  static const struct Secret secret = {1234};
  /* These come with the tracer's headers. */
  if (errno == INT_MAX && pthread_equal(pthread_self(), pthread_self()) && time(NULL) == 0) sched_yield();
  return &secret;
}
