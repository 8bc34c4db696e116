/* USDT probes with semaphores, and arguments in every kind of place. Prints how many were switched on. */
#define _SDT_HAS_SEMAPHORES 1
#include <stdint.h>
#include <stdio.h>
#include <sys/sdt.h>

#define SEMAPHORE(name) __attribute__((section(".probes"))) volatile unsigned short shop_##name##_semaphore
SEMAPHORE(order__start);
SEMAPHORE(order__done);
SEMAPHORE(kinds);
SEMAPHORE(member);
SEMAPHORE(leaf);

struct Item {
  long weight;
  int price;
};
int stock = 42;
struct Item item = {1, 99};
struct Item* volatile items[] = {&item, NULL};

__attribute__((noinline)) void order(const char* what, int count) {
  if (shop_order__start_semaphore) DTRACE_PROBE2(shop, order__start, what, count);
  DTRACE_PROBE6(shop, kinds, (int8_t)-count, (uint16_t)count, -5, stock, (int64_t)count << 40, count / 2.0);
  if (shop_order__done_semaphore) DTRACE_PROBE(shop, order__done);
}

/* The probe's argument is described by its address, so the program itself does not read it. */
__attribute__((noinline)) void price(struct Item* chosen) {
  /* clang-format off */
  __asm__ volatile(STAP_PROBE_ASM(shop, member, -4@8(%0)) : : "r"(chosen));
  /* clang-format on */
}

/* It has values in the red zone and in the flags as it passes the probe. */
__attribute__((noinline)) int leaf(long value) {
  long kept = 0;
  char carry = 0;
  /* clang-format off */
  __asm__ volatile("mov %2, -8(%%rsp); mov %2, -128(%%rsp); stc\n"
                   STAP_PROBE_ASM(shop, leaf, 8@-8(%%rsp))
                   "setc %1; mov -8(%%rsp), %0; add -128(%%rsp), %0"
                   : "=&r"(kept), "=&q"(carry) : "r"(value) : "memory");
  /* clang-format on */
  return kept == 2 * value && carry;
}

int main(void) {
  volatile int count = 3;
  order("tea", count);
  price(items[0]);
  price(items[1]);
  printf("%d %d\n", shop_order__start_semaphore, shop_kinds_semaphore);
  return !leaf(count + 74);
}
