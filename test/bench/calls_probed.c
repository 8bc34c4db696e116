/* Calls a function, or passes a USDT probe: calls_probed (function | string | usdt) COUNT [uprobe]
 * With `uprobe`, the kernel counts each hit, which is the least that any tracer built on it pays. */
#include <link.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sdt.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* The kernel emulates a first nop, where it would have to step through most other instructions. */
#define PROBED __attribute__((noinline, patchable_function_entry(1)))
PROBED long add(long a, long b) {
  __asm__ volatile("" : "+r"(a));
  return a + b;
}
PROBED long first_of(const char* text) {
  __asm__ volatile("" : "+r"(text));
  return text[0];
}

extern const char hit_site[];
__attribute__((noinline)) void pass(long a, long b) {
  /* clang-format off */
  __asm__ volatile("hit_site: " STAP_PROBE_ASM(bench, hit, -8@%0 -8@%1) : : "r"(a), "r"(b));
  /* clang-format on */
}

static int find_offset(struct dl_phdr_info* program, size_t size, void* address) {
  (void)size;
  for (const ElfW(Phdr)* part = program->dlpi_phdr; part != program->dlpi_phdr + program->dlpi_phnum;
       ++part) {
    const unsigned long within = *(unsigned long*)address - program->dlpi_addr - part->p_vaddr;
    if (part->p_type != PT_LOAD || within >= part->p_filesz) continue;
    *(unsigned long*)address = part->p_offset + within;
    break;
  }
  return 1;
}

static int open_uprobe(unsigned long address, int on_return) {
  struct perf_event_attr attributes = {.size = sizeof attributes, .config = on_return};
  FILE* type = fopen("/sys/bus/event_source/devices/uprobe/type", "r");
  if (type == NULL || fscanf(type, "%u", &attributes.type) != 1) return -1;
  dl_iterate_phdr(find_offset, &address);
  attributes.config1 = (unsigned long)"/proc/self/exe";
  attributes.config2 = address;
  return (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0);
}

static double cpu_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return 1e9 * (double)now.tv_sec + (double)now.tv_nsec;
}

/* Prints the nanoseconds for each hit, or 0 if the kernel refuses a uprobe. */
int main(int argc, char** argv) {
  const char kind = argv[1][0];
  const long count = atol(argv[2]);
  const unsigned long place = kind == 'f'   ? (unsigned long)add
                              : kind == 's' ? (unsigned long)first_of
                                            : (unsigned long)hit_site;
  const int counter = argc > 3 ? open_uprobe(place, 0) : -1;
  if (argc > 3 && (counter < 0 || (kind != 'u' && open_uprobe(place, 1) < 0))) return puts("0") < 0;

  const double start = cpu_ns();
  for (long turn = 0; turn < count; ++turn) {
    kind == 'f'   ? (void)add(turn, 1)
    : kind == 's' ? (void)first_of("SELECT name FROM users LIMIT 10")
                  : pass(turn, 1);
  }
  printf("%f\n", (cpu_ns() - start) / (double)count);
  long hits = count;
  return counter >= 0 && (read(counter, &hits, sizeof hits) < 0 || hits != count);
}
