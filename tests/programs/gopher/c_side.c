// clang-format off
//go:build cgo
//  clang-format on

#include "../spin.h"

void backInGo(void);

SPINNER(c_inner)

void c_outer(void)
{
	c_inner(ROUND);
	KEEP_FRAME();
}

void c_calls_back(void)
{
	backInGo();
	KEEP_FRAME();
}
