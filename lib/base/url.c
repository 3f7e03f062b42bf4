#include "lib/base/url.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <strings.h>

void url_add_escaped(struct buf *url, const char *text)
{
	for (; *text; text++) {
		if (isalnum((unsigned char)*text))
			buf_add_char(url, *text);
		else
			buf_printf(url, "%%%02X", (unsigned char)*text);
	}
}

void url_add_parameter(struct buf *url, const char *name, const char *value)
{
	buf_add_char(url, strchr(buf_str(url), '?') ? '&' : '?');
	url_add_escaped(url, name);
	buf_add_char(url, '=');
	url_add_escaped(url, value);
}

bool url_host_is_loopback(const char *text)
{
	AUTO(free) char *copy = str_dup(text);
	char *host = str_trim(copy), *bracket = *host == '[' ? strchr(host, ']') : NULL;
	struct in6_addr v6;
	struct in_addr v4;

	if (bracket) {
		*bracket = '\0';
		return strchr(":/", bracket[1]) && inet_pton(AF_INET6, host + 1, &v6) == 1 &&
		       IN6_IS_ADDR_LOOPBACK(&v6);
	}
	host[strcspn(host, ":/")] = '\0';
	if (inet_pton(AF_INET, str_trim(host), &v4) == 1)
		return ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET;
	return strcasecmp(host, "localhost") == 0;
}
