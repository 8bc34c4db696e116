// Has USDT notes with every form of argument, for a test to read. It is never run.
#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

__attribute__((section(".probes"))) unsigned short shop_sale_semaphore;
__attribute__((section(".probes"))) unsigned short shop_forms_semaphore;
int stock[4];

int main(int argc, char** argv) {
  STAP_PROBE3(shop, sale, argc, argv, (unsigned char)argc);
  // clang-format off
  __asm__ volatile(STAP_PROBE_ASM(shop, forms,
                                  -4@$-7 2@%r9w 1@%ch 8f@%xmm3 -8@-16(%rbp) 4@8(%rax,%r12,4) 4@(,%rcx,8)
                                  -4@8+stock(%rip) -4@stock+4(%rip) 4@stock(,%rdx,4) %rsi
                                  4@missing(%rip) 8@%fs:40 16@%xmm0 4@(%eax)));
  // clang-format on
  return ++stock[argc & 3];
}
