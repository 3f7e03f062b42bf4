/* Loads the Python that $LIBPYTHON names as a plugin, and runs it with these arguments. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	void *python = dlopen(getenv("LIBPYTHON"), RTLD_NOW | RTLD_GLOBAL);

	if (!python) {
		puts(dlerror());
		return 1;
	}
	return ((int (*)(int, char **))dlsym(python, "Py_BytesMain"))(argc, argv);
}
