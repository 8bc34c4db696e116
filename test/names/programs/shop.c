// Leaks one block through an inlined function of its own. The tests know the numbers of its lines.
#include <stdlib.h>

#include "stock.h"

void* volatile shelf;

__attribute__((noinline)) static void open_shop(void) { shelf = order(4000); }

int main(int argc, char** argv) {
  open_shop();
  if (argc > 1) __builtin_trap();
  return count_stock(argv[0] == NULL);
}
