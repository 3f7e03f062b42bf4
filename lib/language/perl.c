#include "lib/language/language.h"
#include "lib/profile/runtime_names.h"

static const char *const runtime_files[] = { "perl", "perl5*", "libperl.so*", NULL };

static const char *const library_paths[] = { "\\[perl]",	  "*/share/perl/*",	    "*/perl5/*",
					     "/usr/lib/*/perl/*", "/usr/lib/*/perl-base/*", NULL };

static const char *const script_paths[] = { "*.pl", "*.pm", "\\[perl]", NULL };

static const struct interpreter_advice advice = {
	.loop = PERL_LOOP,
	.unread = PERL_UNREAD,
	.unknown_problem = PERL_UNKNOWN,
	.versions = "threaded builds of 5.36 and 5.40",
};

const struct language perl_language = {
	.name = "Perl",
	.runtime_files = runtime_files,
	.library_paths = library_paths,
	.frame_type = "perl",
	.script_paths = script_paths,
	.advice_rule = "perl_frames",
	.interpreter_advice = &advice,
};
