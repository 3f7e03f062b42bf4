// Functions of the kinds that C++ adds, inlined and not.
#include <algorithm>
#include <cstdio>
#include <map>
#include <vector>

namespace shapes
{
namespace
{
struct Ruler {
	__attribute__((always_inline)) static int twice(int length)
	{
		return std::printf("%d\n", length * 2);
	}
};
} // namespace

template <typename T> struct Box {
	std::vector<T> sides;

	__attribute__((noinline)) int measure(const std::map<int, T> &scales) const
	{
		return Ruler::twice(scales.at(sides.front()));
	}

	__attribute__((noinline)) Box &operator<<(T side)
	{
		sides.push_back(side);
		std::sort(sides.begin(), sides.end(), [](T a, T b) { return a % 7 < b % 7; });
		return *this;
	}
};
} // namespace shapes

// Nothing calls this. A linker that drops it leaves its debug info at address 0, reaching over real code.
void dropped()
{
	__asm__ volatile(".fill 65536");
	std::puts("dropped");
}

int main(int argc, char **)
{
	shapes::Box<long> box;

	return (box << argc).measure({ { 1, 2 } }) < 0;
}
