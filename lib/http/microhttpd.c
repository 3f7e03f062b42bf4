#include "lib/http/microhttpd.h"

#include <dlfcn.h>

struct microhttpd mhd;

int microhttpd_load(struct error *error)
{
	static void *library;

	if (library)
		return 0;
	library = dlopen("libmicrohttpd.so.12", RTLD_LAZY);
#define LOAD(name) library = library && (mhd.name = dlsym(library, "MHD_" #name)) ? library : NULL;
	MICROHTTPD_FUNCTIONS(LOAD)
	return library ? 0
		       : error_set(error, -ELIBACC,
				   "cannot load libmicrohttpd: %s; install it (libmicrohttpd12 on Debian)",
				   dlerror());
}
