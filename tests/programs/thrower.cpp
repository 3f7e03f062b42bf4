/* thrower N: calls a chain of functions N times. Every other call throws, from the innermost. */
#include "spin.h"

#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <unistd.h>

SPINNER(while_inside)
SPINNER(once_caught)

namespace shop
{
struct basket {
	long total = 0;

	OWN_FUNCTION void add(long price)
	{
		usleep(1000);
		spin_for(while_inside, 2);
		if (price % 2)
			throw std::range_error("odd");
		total += price;
	}
};

template <typename T> OWN_FUNCTION T fill(basket &into, T price)
{
	into.add(price);
	return into.total;
}
} // namespace shop

int main(int, char **argv)
{
	shop::basket basket;
	long caught = 0;

	for (long i = 0; i < atol(argv[1]); i++) {
		try {
			i % 4 < 2 ? shop::fill<long>(basket, i) : shop::fill<int>(basket, i);
		} catch (const std::range_error &) {
			caught++;
			spin_for(once_caught, 5);
		}
	}
	printf("%ld %ld\n", caught, basket.total);
	return 7;
}
