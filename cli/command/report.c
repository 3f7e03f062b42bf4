#include "lib/report/report.h"
#include "cli/client/source.h"
#include "cli/command/command.h"
#include "cli/command/reporting.h"
#include "lib/view/view.h"

#include <stdio.h>

static const struct option_spec options[] = {
	{ "source-dir", 0, "DIR", "Read source files only under here (default: .)", OPTION_ONCE },
	{ "symbol-path", 0, "DIR", "Also look here for the binaries that disassembly needs",
	  OPTION_REPEATED },
	{ 0 },
};

static void add_options(option_vec *all)
{
	reporting_add_options(all, FOR_REPORT);
	options_add(all, options);
}

static void print_views(void)
{
	puts("\nViews:");
	for (const struct view *const *view = views; *view; view++)
		printf("  %-16s  %s\n", (*view)->name, (*view)->help);
	fputs("\nFormats:", stdout);
	for (const struct format *format = formats; format->name; format++)
		printf("%s %s", format == formats ? "" : ",", format->name);
	putchar('\n');
}

static int run_report(const struct args *args, struct error *error)
{
	const char *source = args_operand(args, 0), *folder = args_value(args, "source-dir");
	AUTO_DONE(query_done) struct query query = { .source_dir = folder ?: "." };
	AUTO_DONE(answer_done) struct answer answer = { 0 };
	AUTO(profile_free) struct profile *profile = NULL;
	AUTO(free) const char **symbol_path = reporting_symbol_path(args);
	int err = folder ? reporting_check_source_dir(folder, error) : 0;

	query.symbol_path = symbol_path;
	err = err ?: reporting_read_query(args, FOR_REPORT, source, &query, error);
	err = err ?: report_check(&query, error);
	if (!err && !folder && report_is_page(&query))
		query.source_dir = NULL;
	err = err ?: source_open_to_report(args, source, &query, &profile, error);
	err = err ?: report_answer(profile, &query, &answer, error);
	return err ?: reporting_deliver(args, &answer, error);
}

const struct command report_command = {
	.name = "report",
	.operands = "[SOURCE]",
	.max_operands = 1,
	.summary = "Show where a recording spent its time",
	.examples = "profctl report app.profd\n"
		    "profctl report app.profd -v call-tree --phase load\n"
		    "profctl report app.profd -v function-details --focus parse\n"
		    "profctl report build.profd -v processes --group-by comm -o build.csv\n",
	.details =
		"SOURCE is a .profd file, or a session's id or name. The default is your latest session.\n",
	.add_options = add_options,
	.print_more_help = print_views,
	.run = run_report,
};
