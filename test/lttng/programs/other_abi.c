/* Registers a provider of a later binary interface, as its constructor would. */
#include <lttng/ust-events.h>

int main(void) {
  static const struct lttng_ust_probe_desc later = {
      sizeof later, "future", NULL, 7, LTTNG_UST_PROVIDER_MAJOR + 1, 0};
  struct lttng_ust_registered_probe* registered = lttng_ust_probe_register(&later);
  lttng_ust_probe_unregister(registered);
  return registered == NULL;
}
