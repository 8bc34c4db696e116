// What the manual's fragments of code use without declaring it.
#pragma once

#include <shmtrace/control.h>
#include <shmtrace/shmtrace.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __cplusplus
#include <cstdio>
#include <string>
#endif

extern int attempt, bytes, fd, n;
extern const char *path, *peer, *table, *url;

struct Stats {
  size_t entries;
  size_t bytes;
};
struct Stats walk_cache(void);
int get(int key);
int set(int key);
