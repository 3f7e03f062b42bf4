#include "daemon/config.h"

#include "daemon/control.h"
#include "lib/base/io.h"
#include "lib/base/parse.h"

#include <ctype.h>
#include <ini.h>
#include <stdio.h>
#include <strings.h>

#define DEFAULT_FILE "/etc/profd/profd.conf"
#define MAX_FILE_SIZE MIB
#define MAX_LINE (2 * PATH_MAX)

struct setting {
	const char *name, *value_name, *help;
	/* Returns NULL, or what the value should have been. */
	const char *(*parse)(void *field, const char *value);
	size_t offset;
};

static const char *set_text(void *field, const char *value)
{
	free(*(char **)field);
	*(char **)field = *value ? str_dup(value) : NULL;
	return NULL;
}

static const char *set_path(void *field, const char *value)
{
	return *value ? set_text(field, value) : "a path";
}

static const char *add_path(void *field, const char *value)
{
	string_list *list = field;

	if (!*value)
		return "a folder";
	vec_push(list, str_dup(value));
	vec_push(list, NULL);
	list->len--;
	return NULL;
}

static const char *set_frequency(void *field, const char *value)
{
	_Static_assert(MAX_FREQUENCY == 20000, "the message below names it");
	return parse_uint(value, 0, MAX_FREQUENCY, field) ? "a whole number from 0 to 20000" : NULL;
}

static const char *set_ring_size(void *field, const char *value)
{
	uint64_t *size = field;

	if (parse_size(value, size) || *size < MIB || *size > KIB * MIB || *size & (*size - 1))
		return "a power of two from 1M to 1G";
	return NULL;
}

static const char *set_size(void *field, const char *value)
{
	return parse_size(value, field) || *(uint64_t *)field < 16 * KIB ? "a size of 16K or more, such as 2G"
									 : NULL;
}

static const char *set_duration(void *field, const char *value)
{
	return parse_duration(value, field) || *(uint64_t *)field < SECOND
		       ? "a time of 1s or more, such as 90s or 7d"
		       : NULL;
}

static const char *set_copy_stacks(void *field, const char *value)
{
	bool yes;

	if (strcasecmp(value, "auto") == 0)
		*(enum copy_stacks *)field = COPY_STACKS_AUTO;
	else if (parse_bool(value, &yes) == 0)
		*(enum copy_stacks *)field = yes ? COPY_STACKS_YES : COPY_STACKS_NO;
	else
		return "auto, yes or no";
	return NULL;
}

static const char *set_switch(void *field, const char *value)
{
	return parse_bool(value, field) ? "yes or no" : NULL;
}

#define FIELD(name) offsetof(struct config, name)

static const struct setting settings[] = {
	{ "socket", "PATH", "Where profctl reaches the daemon (/run/profd/profd.sock)", set_path,
	  FIELD(socket) },
	{ "state-dir", "DIR", "Where history and sessions are kept (/var/lib/profd)", set_path,
	  FIELD(state_dir) },
	{ "frequency", "HZ", "Always-on sampling; 0 keeps only the counts (49)", set_frequency,
	  FIELD(frequency) },
	{ "cgroup", "DIR", "Limit always-on collection to a cgroup; repeatable", add_path, FIELD(cgroups) },
	{ "history-size", "SIZE", "The most that history may take (1G)", set_size, FIELD(history_size) },
	{ "history-age", "TIME", "How long history is kept (7d)", set_duration, FIELD(history_age_ns) },
	{ "sessions-size", "SIZE", "Refuse a new session once they take this much (4G)", set_size,
	  FIELD(sessions_size) },
	{ "listen", "ADDR:PORT", "Remote control over TCP; needs --token-file", set_text, FIELD(listen) },
	{ "token-file", "FILE", "The secret that remote clients must present", set_text, FIELD(token_file) },
	{ "read-token-file", "FILE", "A second secret, which may look but not control", set_text,
	  FIELD(read_token_file) },
	{ "tls-cert", "FILE", "Certificate in PEM; needed off loopback", set_text, FIELD(tls_cert) },
	{ "tls-key", "FILE", "Its private key", set_text, FIELD(tls_key) },
	{ "symbol-path", "DIR", "Another folder of debug files; repeatable", add_path, FIELD(symbol_path) },
	{ "ring-size", "SIZE", "The buffer for samples (4M a CPU, from 8M to 256M)", set_ring_size,
	  FIELD(ring_size) },
	{ "copy-stacks", "WHEN", "yes, no, or auto: unless it can freeze this kernel", set_copy_stacks,
	  FIELD(copy_stacks) },
	{ "verbose", NULL, "Show libbpf's messages", set_switch, FIELD(verbose) },
};

static void list_done(string_list *list)
{
	VEC_EACH(text, list)
		free(*text);
	vec_done(list);
}

void config_done(struct config *config)
{
	char *texts[] = { config->socket,   config->state_dir, config->listen,	       config->token_file,
			  config->tls_cert, config->tls_key,   config->read_token_file };

	for (size_t i = 0; i < ARRAY_LEN(texts); i++)
		free(texts[i]);
	list_done(&config->cgroups);
	list_done(&config->symbol_path);
}

static void print_help(void)
{
	printf("Usage: profd [FLAG]...\n\n"
	       "  sudo profd                       sample and count every process\n"
	       "  sudo profd --cgroup /sys/fs/cgroup/system.slice --frequency 19\n\n"
	       "profd stays in the foreground and logs to stderr. Talk to it with profctl.\n"
	       "Each flag is also a key in the configuration file, and the flag wins.\n\n"
	       "  --%-24s%s\n",
	       "config FILE", "The configuration file (" DEFAULT_FILE ")");
	for (size_t i = 0; i < ARRAY_LEN(settings); i++) {
		AUTO(free) char *flag = str_format("%s %s", settings[i].name, settings[i].value_name ?: "");

		printf("  --%-22s  %s\n", flag, settings[i].help);
	}
	printf("  --%-24s%s\n", "version", "Print the version");
}

static const struct setting *find_setting(const char *name)
{
	for (size_t i = 0; i < ARRAY_LEN(settings); i++)
		if (str_equal(settings[i].name, name))
			return &settings[i];
	return NULL;
}

/* Flags are applied first, and the file then leaves alone what they set. */
struct reading {
	struct config *config;
	bool by_flag[ARRAY_LEN(settings)];
	char *file; /* NULL for the default */
	const char *path;
	char *rest; /* of the file's text */
	int line;
	struct error *error;
	bool failed;
};

static int read_flag(struct reading *r, char **argv, int *index, struct error *error)
{
	const char *word = argv[*index];

	if (!str_starts(word, "--"))
		return error_set(error, -EINVAL,
				 "unknown argument '%s'; see 'profd --help', or did you mean profctl?", word);

	AUTO(free) char *name = str_dup(word + 2);
	char *value = strchr(name, '=');

	if (value)
		*value++ = '\0';

	const struct setting *setting = find_setting(name);

	if (!setting && !str_equal(name, "config"))
		return error_set(error, -EINVAL, "unknown flag '--%s'; 'profd --help' lists them", name);
	if (!value)
		value = setting && !setting->value_name ? "yes" : argv[++*index];
	if (!value)
		return error_set(error, -EINVAL, "--%s needs a value, as in '--%s %s'", name, name,
				 setting ? setting->value_name : "FILE");

	const char *expected = setting ? setting->parse((char *)r->config + setting->offset, value)
				       : set_path(&r->file, value);

	if (expected)
		return error_set(error, -EINVAL, "--%s cannot be '%s'; give %s", name, value, expected);
	if (setting)
		r->by_flag[setting - settings] = true;
	return 0;
}

/* inih's reader. Lines lose their indentation here, or inih would take them for continuations. */
static char *next_line(char *line, int size, void *context)
{
	struct reading *r = context;

	if (!*r->rest || r->failed)
		return NULL;

	char *text = r->rest, *end = text + strcspn(text, "\r\n");

	r->rest = end + (str_starts(end, "\r\n") ? 2 : *end != '\0');
	*end = '\0';
	r->line++;
	if (str_copy(line, size, str_trim(text)))
		return line;
	r->failed = true;
	error_format(r->error, "%s line %d is longer than %d bytes; shorten it", r->path, r->line, size - 1);
	return NULL;
}

static char *unquote(char *value)
{
	size_t len = strlen(value);

	if (len < 2 || !strchr("\"'", value[0]) || value[len - 1] != value[0])
		return value;
	value[len - 1] = '\0';
	return value + 1;
}

static int apply_key(struct reading *r, const char *section, const char *key, const char *typed)
{
	AUTO(free) char *spelt = str_dup(key), *value = str_dup(typed), *heading = str_dup(section);
	AUTO_DONE(config_done) struct config overruled = { 0 };
	char *name = str_trim(spelt);

	for (char *c = name; *c; c++)
		*c = *c == '_' || *c == ' ' ? '-' : tolower((unsigned char)*c);

	const struct setting *setting = find_setting(name);

	if (*section && strcasecmp(str_trim(heading), "profd") != 0)
		return error_set(r->error, -EINVAL, "%s line %d: unknown section [%s]; use [profd], or none",
				 r->path, r->line, section);
	if (!setting)
		return error_set(r->error, -EINVAL,
				 "%s line %d: unknown key '%s'; the keys are the flags of 'profd --help'",
				 r->path, r->line, key);

	struct config *config = r->by_flag[setting - settings] ? &overruled : r->config;
	const char *expected = setting->parse((char *)config + setting->offset, unquote(str_trim(value)));

	if (expected)
		return error_set(r->error, -EINVAL, "%s line %d: %s cannot be '%s'; give %s", r->path,
				 r->line, name, typed, expected);
	return 0;
}

static int on_key(void *context, const char *section, const char *key, const char *value)
{
	struct reading *r = context;

	r->failed = apply_key(r, section, key, value) != 0;
	return !r->failed;
}

static int read_file(struct reading *r)
{
	AUTO_DONE(buf_done) struct buf text = { 0 };

	r->path = r->file ?: DEFAULT_FILE;

	int err = io_read_file(r->path, MAX_FILE_SIZE, &text);

	if (err == -ENOENT && !r->file)
		return 0;
	if (err)
		return error_set(r->error, err,
				 "cannot read '%s': %s; name a configuration file with --config", r->path,
				 strerror(-err));
	if (strlen(text.data) != text.len)
		return error_set(r->error, -EINVAL, "'%s' is not plain text; save it as UTF-8", r->path);

	/* Debian's inih takes its options from these variables. */
	ini_max_line = MAX_LINE;
	ini_inline_comment_prefixes = ";#";
	ini_allow_multiline = false;
	ini_stop_on_first_error = true;
	r->rest = text.data;

	int bad_line = ini_parse_stream(next_line, r, on_key, r);

	r->rest = NULL;
	if (bad_line && !r->failed)
		return error_set(r->error, -EINVAL,
				 "%s line %d cannot be read; write it as 'key = value', or start it with #",
				 r->path, bad_line);
	return r->failed ? -EINVAL : 0;
}

static int read_all(struct reading *r, int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		if (str_equal(argv[i], "--help") || str_equal(argv[i], "-h")) {
			print_help();
			return 1;
		}
		if (str_equal(argv[i], "--version")) {
			puts("profd " PROFD_VERSION);
			return 1;
		}
		/* Only profctl passes this one. */
		if (str_equal(argv[i], "--private"))
			r->config->private = true;
		else if (read_flag(r, argv, &i, r->error))
			return -EINVAL;
	}
	return read_file(r);
}

int config_read(struct config *config, int argc, char **argv, struct error *error)
{
	struct reading reading = { .config = config, .error = error };

	*config = (struct config){
		.socket = str_dup("/run/profd/profd.sock"),
		.state_dir = str_dup("/var/lib/profd"),
		.frequency = 49,
		.history_size = 1024 * MIB,
		.history_age_ns = 7 * (24 * HOUR),
		.sessions_size = 4096 * MIB,
	};

	int result = read_all(&reading, argc, argv);

	free(reading.file);
	return result;
}
