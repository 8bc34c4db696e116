/* Has the markers many:0 to many:49999, and fires those that are on for each line of standard input. The
 * sites are filled in at run time, since so many macros would take minutes to compile. */
#include <shmtrace/shmtrace.h>
#include <stddef.h>
#include <stdio.h>

enum { kMarkers = 50000 };

static struct shmtrace_site sites[kMarkers];
static char names[kMarkers][16];
static const char kLabels[] = "=n";

static int32_t offset(const struct shmtrace_site* site, const char* text) {
  return (int32_t)((intptr_t)text - (intptr_t)site);
}

int main(void) {
  for (int n = 0; n < kMarkers; ++n) {
    struct shmtrace_site* site = &sites[n];
    snprintf(names[n], sizeof names[n], "many:%d", n);
    *site = (struct shmtrace_site){.flag = offsetof(struct shmtrace_site, unregistered),
                                   .unregistered = 1,
                                   .kind = SHMTRACE_I_KIND_EVENT,
                                   .field_count = 1,
                                   .name = offset(site, names[n]),
                                   .labels = offset(site, kLabels),
                                   .types = {SHMTRACE_I_TYPE_I32}};
  }
  shmtrace_register_module(sites, sites + kMarkers);
  setvbuf(stdout, NULL, _IOLBF, 0);
  puts("ready");
  for (char line[64]; fgets(line, sizeof line, stdin) != NULL; puts("done")) {
    for (int n = 0; n < kMarkers; ++n) {
      if (shmtrace_i_flag(&sites[n]) != 0) shmtrace_emit2(&sites[n], n, 0);
    }
  }
  return 0;
}
