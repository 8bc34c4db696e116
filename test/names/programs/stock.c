// A second source file for shop.c, or a library.
#include "stock.h"

int count_stock(int count) { return count * 2; }
