#include "daemon/profd/control/config.h"

#include "bpf/core/records.h"
#include "daemon/protocol/attach.h"
#include "lib/base/args.h"
#include "lib/base/io.h"
#include "lib/base/keyfile.h"
#include "lib/base/parse.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#define DEFAULT_FILE "/etc/profd/profd.conf"
#define MAX_FILE_SIZE MIB
#define MAX_TRIGGER_NAME 32
#define MAX_HOST_NAME 253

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

const char *const syscall_counting_names[COUNTING_COUNT] = { "auto", "always", "sessions", "estimate" };

static const char *set_counting(void *field, const char *value)
{
	for (enum syscall_counting when = 0; when < COUNTING_COUNT; when++) {
		if (strcasecmp(value, syscall_counting_names[when]) == 0) {
			*(enum syscall_counting *)field = when;
			return NULL;
		}
	}
	return "auto, always, sessions or estimate";
}

static const char *set_push_format(void *field, const char *value)
{
	static const char *const names[PUSH_FORMAT_COUNT] = { PUSH_FORMAT_NAMES };

	for (enum push_format format = 0; format < PUSH_FORMAT_COUNT; format++) {
		if (strcasecmp(value, names[format]) == 0) {
			*(enum push_format *)field = format;
			return NULL;
		}
	}
	return "pyroscope or otlp";
}

static const char *set_interval(void *field, const char *value)
{
	return set_duration(field, value) || *(uint64_t *)field > 10 * MINUTE ? "a time from 1s to 10m"
									      : NULL;
}

/* Whoever writes 30 for days, or 6M for months as systemd does, must not have history deleted for it. */
static const char *set_age(void *field, const char *value)
{
	const char *capital = strrchr(value, 'M');

	if (!value[strspn(value, "0123456789. ")] || (capital && !isalpha((unsigned char)capital[1])))
		return "a time with a plain unit, such as 90min, 12h or 30d";
	return set_duration(field, value);
}

static const char *set_readers(void *field, const char *value)
{
	_Static_assert(MAX_RINGS == 16, "the message below names it");
	return parse_uint(value, 1, MAX_RINGS, field) ? "a whole number from 1 to 16" : NULL;
}

static const char *set_host_name(void *field, const char *value)
{
	size_t length = 0;

	while (isalnum((unsigned char)value[length]) || (value[length] && strchr(".-_", value[length])))
		length++;
	return value[length] || length > MAX_HOST_NAME
		       ? "up to 253 letters, digits, dots, hyphens and underscores"
		       : set_text(field, value);
}

#define FIELD(name) offsetof(struct config, name)

static const struct setting settings[] = {
	{ "socket", "PATH", "Where profctl reaches the daemon (/run/profd/profd.sock)", set_path,
	  FIELD(socket) },
	{ "user-socket", "PATH", "Where the group profd-users reaches it (/run/profd/user.sock)", set_path,
	  FIELD(user_socket) },
	{ "state-dir", "DIR", "Where history and sessions are kept (/var/lib/profd)", set_path,
	  FIELD(state_dir) },
	{ "host-name", "NAME", "The machine's name in recordings and pushes (its host name)", set_host_name,
	  FIELD(host_name) },
	{ "frequency", "HZ", "Always-on sampling; 0 keeps only the counts (49)", set_frequency,
	  FIELD(frequency) },
	{ "cgroup", "DIR", "Limit always-on collection to a cgroup; repeatable", add_path, FIELD(cgroups) },
	{ "count-syscalls", "WHEN", "auto, always, sessions, or estimate from short windows (auto)",
	  set_counting, FIELD(count_syscalls) },
	{ "cpu-budget", "PERCENT", "Of one core; above it, sample less often (50%)", set_percent,
	  FIELD(cpu_budget) },
	{ "history-size", "SIZE", "The most that history may take (1G)", set_size, FIELD(history_size) },
	{ "history-age", "TIME", "How long history is kept (7d)", set_age, FIELD(history_age_ns) },
	{ "history-waits", "YES|NO", "Whether history records where threads wait (yes)", set_switch,
	  FIELD(history_waits) },
	{ "labels", "YES|NO", "Whether samples get the labels that programs set (yes)", set_switch,
	  FIELD(labels) },
	{ "sessions-size", "SIZE", "Refuse a new session once they take this much (4G)", set_size,
	  FIELD(sessions_size) },
	{ "user-sessions-size", "SIZE", "The most that an ordinary user's sessions may take (256M)", set_size,
	  FIELD(user_sessions_size) },
	{ "listen", "ADDR:PORT", "Remote control over TCP; needs --token-file", set_text, FIELD(listen) },
	{ "token-file", "FILE", "The secret that remote clients must present", set_text, FIELD(token_file) },
	{ "read-token-file", "FILE", "A second secret, which may look but not control", set_text,
	  FIELD(read_token_file) },
	{ "tls-cert", "FILE", "Certificate in PEM; needed off loopback", set_text, FIELD(tls_cert) },
	{ "tls-key", "FILE", "Its private key", set_text, FIELD(tls_key) },
	{ "push", "URL", "Send always-on profiles to a server", set_text, FIELD(push) },
	{ "push-format", "FORMAT", "pyroscope, or otlp for OpenTelemetry (pyroscope)", set_push_format,
	  FIELD(push_format) },
	{ "push-token-file", "FILE", "Its bearer token, or the password of --push-user", set_text,
	  FIELD(push_token_file) },
	{ "push-user", "NAME", "The user for basic authentication", set_text, FIELD(push_user) },
	{ "push-tenant", "ID", "The tenant, sent as X-Scope-OrgID", set_text, FIELD(push_tenant) },
	{ "push-ca-file", "FILE", "The certificate to trust for it", set_text, FIELD(push_ca_file) },
	{ "push-label", "NAME=VALUE", "A label for every profile; repeatable", add_word, FIELD(push_labels) },
	{ "push-interval", "TIME", "How much time each profile covers (15s)", set_interval,
	  FIELD(push_interval_ns) },
	{ "symbol-path", "DIR", "Another folder of debug files; repeatable", add_path, FIELD(symbol_path) },
	{ "readers", "N", "Rings of samples, and threads that read them (one for 16 CPUs)", set_readers,
	  FIELD(readers) },
	{ "ring-size", "SIZE", "The size of each ring (4M a CPU, from 8M to 32M)", set_ring_size,
	  FIELD(ring_size) },
	{ "copy-stacks", "WHEN", "yes, no, or auto: unless it can freeze this kernel", set_copy_stacks,
	  FIELD(copy_stacks) },
	{ "verbose", NULL, "Show libbpf's messages", set_switch, FIELD(verbose) },
	{ 0 },
};

#define TRIGGER(name) offsetof(struct trigger, name)
#define THRESHOLD(name) TRIGGER(thresholds[CONDITION_##name])

static const struct setting trigger_settings[] = {
	{ .name = "comm", .parse = add_list, .offset = TRIGGER(comms) },
	{ .name = "unit", .parse = add_list, .offset = TRIGGER(units) },
	{ .name = "cgroup", .parse = add_list, .offset = TRIGGER(cgroups) },
	{ .name = "container", .parse = add_list, .offset = TRIGGER(containers) },
	{ .name = "pod", .parse = add_list, .offset = TRIGGER(pods) },
	{ .name = "namespace", .parse = add_list, .offset = TRIGGER(namespaces) },
	{ .name = "cpu", .parse = set_percent, .offset = THRESHOLD(CPU) },
	{ .name = "faults", .parse = set_rate, .offset = THRESHOLD(FAULTS) },
	{ .name = "syscalls", .parse = set_rate, .offset = THRESHOLD(SYSCALLS) },
	{ .name = "run-queue", .parse = set_percent, .offset = THRESHOLD(RUN_QUEUE) },
	{ .name = "disk-read", .parse = set_byte_rate, .offset = THRESHOLD(DISK_READ) },
	{ .name = "disk-write", .parse = set_byte_rate, .offset = THRESHOLD(DISK_WRITE) },
	{ .name = "memory", .parse = set_memory, .offset = THRESHOLD(MEMORY) },
	{ .name = "memory-growth", .parse = set_byte_rate, .offset = THRESHOLD(MEMORY_GROWTH) },
	{ .name = "throttled", .parse = set_percent, .offset = THRESHOLD(THROTTLED) },
	{ .name = "cpu-pressure", .parse = set_share, .offset = THRESHOLD(CPU_PRESSURE) },
	{ .name = "memory-pressure", .parse = set_share, .offset = THRESHOLD(MEMORY_PRESSURE) },
	{ .name = "io-pressure", .parse = set_share, .offset = THRESHOLD(IO_PRESSURE) },
	{ .name = "oom-kill", .parse = set_flag, .offset = THRESHOLD(OOM_KILL) },
	{ .name = "cpu-drop", .parse = set_share, .offset = THRESHOLD(CPU_DROP) },
	{ .name = "syscalls-drop", .parse = set_share, .offset = THRESHOLD(SYSCALLS_DROP) },
	{ .name = "for", .parse = set_pause, .offset = TRIGGER(hold_ns) },
	{ .name = "duration", .parse = set_duration, .offset = TRIGGER(duration_ns) },
	{ .name = "lead-up", .parse = set_pause, .offset = TRIGGER(lead_up_ns) },
	{ .name = "cool-down", .parse = set_pause, .offset = TRIGGER(cool_down_ns) },
	{ .name = "frequency", .parse = set_frequency, .offset = TRIGGER(frequency) },
	{ .name = "events", .parse = set_text, .offset = TRIGGER(events) },
	{ 0 },
};

void config_done(struct config *config)
{
	VEC_EACH(trigger, &config->triggers) {
		settings_free(trigger_settings, trigger);
		free(trigger->name);
	}
	vec_done(&config->triggers);
	free(take(config->host_name));
	settings_free(settings, config);
}

static void note_change(struct buf *changed, const char *name)
{
	buf_printf(changed, "%s%s", changed->len ? ", " : "", name);
}

static void keep_text(const char *name, char **next, const char *present, struct buf *changed)
{
	if (!str_equal(*next ?: "", present))
		note_change(changed, name);
	set_text(next, present);
}

void config_keep_fixed(struct config *next, const struct config *present, struct buf *changed)
{
	keep_text("socket", &next->socket, present->socket, changed);
	/* Only the start opens it, so the setting need not be kept. */
	if (!str_equal(next->user_socket ?: "", present->user_socket ?: ""))
		note_change(changed, "user-socket");
	keep_text("state-dir", &next->state_dir, present->state_dir, changed);
	keep_text("host-name", &next->host_name, present->host_name ?: "", changed);
	if (!string_lists_equal(&next->symbol_path, &present->symbol_path))
		note_change(changed, "symbol-path");
	if (next->readers != present->readers)
		note_change(changed, "readers");
	if (next->ring_size != present->ring_size)
		note_change(changed, "ring-size");
	if (next->copy_stacks != present->copy_stacks)
		note_change(changed, "copy-stacks");
	next->readers = present->readers;
	next->ring_size = present->ring_size;
	next->copy_stacks = present->copy_stacks;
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
	for (size_t i = 0; settings[i].name; i++) {
		AUTO(free) char *flag = str_format("%s %s", settings[i].name, settings[i].value_name ?: "");

		printf("  --%-22s  %s\n", flag, settings[i].help);
	}
	printf("  --%-24s%s\n", "version", "Print the version");
}

/* Flags are applied first, and the file then leaves alone what they set. */
struct reading {
	struct config *config;
	bool by_flag[ARRAY_LEN(settings)];
	char *file; /* NULL for the default */
	const char *path;
	struct error *error;
};

static int apply_flag(struct reading *r, const char *name, const char *value, struct error *error)
{
	const struct setting *setting = settings_find(settings, name);
	const char *expected = setting ? setting->parse((char *)r->config + setting->offset, value)
				       : set_path(&r->file, value);

	if (expected)
		return error_set(error, -EINVAL, "--%s cannot be '%s'; give %s", name, value, expected);
	if (setting)
		r->by_flag[setting - settings] = true;
	return 0;
}

/* A second section of the same name adds to the first. */
static int find_trigger(struct reading *r, const char *name, struct trigger **ret, struct error *error)
{
	VEC_EACH(trigger, &r->config->triggers) {
		*ret = trigger;
		if (str_equal(trigger->name, name))
			return 0;
	}
	if (!*name || strlen(name) > MAX_TRIGGER_NAME || r->config->triggers.len == MAX_TRIGGERS)
		return error_set(
			error, -EINVAL,
			"there may be %d triggers, each with a name of 1 to %d bytes, as in [trigger busy]",
			MAX_TRIGGERS, MAX_TRIGGER_NAME);
	*ret = vec_push(&r->config->triggers, (struct trigger){ .name = str_dup(name),
								.duration_ns = 30 * SECOND,
								.lead_up_ns = MINUTE,
								.cool_down_ns = 10 * MINUTE });
	return 0;
}

static int store(const struct setting *setting, void *object, const char *typed, struct error *error)
{
	AUTO(free) char *value = str_dup(typed);
	const char *expected = setting->parse((char *)object + setting->offset, keyfile_unquote(value));

	if (expected)
		return error_set(error, -EINVAL, "%s cannot be '%s'; give %s", setting->name, typed,
				 expected);
	return 0;
}

static int apply_trigger_key(struct reading *r, const char *trigger_name, const char *key, const char *typed,
			     struct error *error)
{
	const struct setting *setting =
		settings_find(trigger_settings, str_equal(key, "cooldown") ? "cool-down" : key);
	AUTO_DONE(buf_done) struct buf keys = { 0 };
	struct trigger *trigger;

	if (setting)
		return find_trigger(r, trigger_name, &trigger, error)
			       ?: store(setting, trigger, typed, error);
	for (setting = trigger_settings; setting->name; setting++)
		buf_printf(&keys, "%s%s", keys.len ? ", " : "", setting->name);
	return error_set(
		error, -EINVAL,
		"a trigger has no key '%s'; profd's own go above it or under [profd], and a trigger's are %s",
		key, buf_str(&keys));
}

static int apply_key(char *heading, const char *key, char *typed, void *context, struct error *error)
{
	static const char trigger[] = "trigger";
	struct reading *r = context;
	AUTO_DONE(config_done) struct config overruled = { 0 };

	if (strncasecmp(heading, trigger, strlen(trigger)) == 0 && strchr(" \t", heading[strlen(trigger)]))
		return apply_trigger_key(r, keyfile_unquote(str_trim(heading + strlen(trigger))), key, typed,
					 error);

	const struct setting *setting = settings_find(settings, key);

	if (*heading && strcasecmp(heading, "profd") != 0)
		return error_set(error, -EINVAL, "unknown section [%s]; use [profd], [trigger NAME], or none",
				 heading);
	if (!setting)
		return error_set(error, -EINVAL, "unknown key '%s'; the keys are the flags of 'profd --help'",
				 key);
	return store(setting, r->by_flag[setting - settings] ? &overruled : r->config, typed, error);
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
	return keyfile_parse(&(struct keyfile){ r->path, apply_key, r }, text.data, text.len, r->error);
}

static int check_triggers(const struct reading *r)
{
	VEC_EACH(trigger, &r->config->triggers) {
		static const uint64_t none[CONDITION_COUNT];

		if (memcmp(trigger->thresholds, none, sizeof(none)) == 0)
			return error_set(
				r->error, -EINVAL,
				"%s: [trigger %s] would never fire; give it a condition, such as 'cpu = 80%%', 'memory = 2G' or 'cpu-drop = 90%%'",
				r->path, trigger->name);
	}
	return 0;
}

static int parse_flags(struct args *args, char **words, struct error *error)
{
	/* Only profctl passes --private. */
	static const struct option_spec others[] = {
		{ .name = "config", .value = "FILE", .kind = OPTION_SETTING },
		{ .name = "help", .letter = 'h' },
		{ .name = "version" },
		{ .name = "private" },
		{ 0 },
	};
	AUTO_DONE(vec_done) option_vec options = { 0 };

	for (const struct setting *setting = settings; setting->name; setting++)
		vec_push(&options, (struct option_spec){ setting->name, 0, setting->value_name, setting->help,
							 OPTION_SETTING });
	options_add(&options, others);

	int err = args_parse(args, words, &options, false, error);

	if (!err && args->operands.len)
		return error_set(error, -EINVAL,
				 "unknown argument '%s'; see 'profd --help', or did you mean profctl?",
				 args->operands.at[0]);
	return err;
}

static int read_all(struct reading *r, char **words)
{
	AUTO_DONE(args_done) struct args args = { .help = "profd --help" };
	int err = parse_flags(&args, words, r->error);

	if (args_has(&args, "help")) {
		print_help();
		return 1;
	}
	if (args_has(&args, "version")) {
		puts("profd " PROFD_VERSION);
		return 1;
	}
	VEC_EACH(flag, &args.options) {
		if (str_equal(flag->name, "private"))
			r->config->private = true;
		else if (!err)
			err = apply_flag(r, flag->name, flag->value ?: "yes", r->error);
	}
	return err ?: read_file(r) ?: check_triggers(r);
}

int config_read(struct config *config, int argc, char **argv, struct error *error)
{
	struct reading reading = { .config = config, .error = error };

	*config = (struct config){
		.socket = str_dup("/run/profd/profd.sock"),
		.state_dir = str_dup("/var/lib/profd"),
		.frequency = 49,
		.cpu_budget = 50,
		.history_waits = true,
		.labels = true,
		.history_size = 1024 * MIB,
		.history_age_ns = 7 * (24 * HOUR),
		.push_interval_ns = 15 * SECOND,
		.sessions_size = 4096 * MIB,
		.user_sessions_size = 256 * MIB,
	};

	int result = read_all(&reading, argv + MIN(argc, 1));

	free(reading.file);
	return result;
}
