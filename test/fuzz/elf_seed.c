/* The program that elf_fuzzer damages: it has an inlined call, a jump table, a tail call and USDT probes. */
#define _SDT_HAS_SEMAPHORES 1
#include <stdio.h>
#include <sys/sdt.h>

__attribute__((section(".probes"))) volatile unsigned short seed_pick_semaphore;
long totals[8];

static inline long scaled(long value) { return value * totals[value & 7]; }

__attribute__((noinline)) long pick(int kind, const char* text) {
  if (seed_pick_semaphore) DTRACE_PROBE5(seed, pick, kind, text, totals[kind & 7], -5, kind / 2.0);
  switch (kind) {
    case 1:
      return puts(text);
    case 2:
      return scaled(*text);
    case 3:
      return getchar();
    case 4:
      return totals[2]++;
    case 5:
      return printf("%d\n", kind);
    default:
      return 0;
  }
}

__attribute__((noinline)) long pick_next(int kind, const char* text) { return pick(kind + 1, text); }

int main(int argc, char** argv) { return (int)scaled(pick_next(argc, argv[0])); }
