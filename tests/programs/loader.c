/* loader MS LIBRARY...: runs each plugin and unloads it again, and prints where each one lay. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	for (int i = 2; i < argc; i++) {
		void *library = dlopen(argv[i], RTLD_NOW);
		long (*run)(long) = library ? dlsym(library, "plugin_run") : NULL;

		if (!run)
			return 1;
		printf("%p\n", (void *)run);
		run(atol(argv[1]));
		dlclose(library);
	}
	return 0;
}
