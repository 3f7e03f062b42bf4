#include "lib/base/libcurl.h"

#include <dlfcn.h>

struct libcurl libcurl;

int libcurl_load(struct error *error)
{
	static bool loaded;

	if (loaded)
		return 0;

	void *library = dlopen("libcurl-gnutls.so.4", RTLD_LAZY) ?: dlopen("libcurl.so.4", RTLD_LAZY);

	loaded = library;
#define LOAD(name) loaded = loaded && (libcurl.name = dlsym(library, "curl_" #name));
	LIBCURL_FUNCTIONS(LOAD)
	if (!loaded)
		return error_set(error, -ELIBACC, "cannot load libcurl: %s; install libcurl 7.62 or later",
				 dlerror());
	return 0;
}
