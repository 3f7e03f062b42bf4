/*
 * --trace and --only-within. Every hit of a probe comes here in time order, and drives the call stack of its
 * thread or goroutine. A stack's clocks advance by the time between hits, less the measured cost of the hit
 * before. So a call's time excludes the cost of its own probes, and of every probe that fired within it.
 */
#include "daemon/profd/method/trace/trace.h"

#include "bpf/method/trace.h"
#include "bpf/method/uprobe.h"
#include "daemon/profd/method/counting.h"
#include "daemon/profd/method/gated_counts.h"
#include "daemon/profd/method/marked_requests.h"
#include "daemon/profd/method/target_runtimes.h"
#include "daemon/profd/method/trace/call_totals.h"
#include "daemon/profd/method/trace/patterns.h"
#include "daemon/profd/uprobe/probe_calibration.h"
#include "daemon/profd/uprobe/uprobe_manager.h"
#include "lib/base/clock.h"
#include "lib/render/human.h"

#include "trace.skel.h"

/*
 * Probes are hot once they have taken this long, and this share of the CPU time of the threads that hit them.
 */
#define HOT_TIME (20 * MILLISECOND)
#define HOT_PERCENT 10

/* One meaning of a probed instruction. */
struct action {
	uint32_t function;
	uint16_t roles;
	uint8_t purposes, class;
	int32_t frame;
	bool is_last; /* of the actions of its instruction */
};

/* A thread or a goroutine: whatever has a call stack of its own. */
struct flow {
	struct call_stack stack;
	uint64_t time; /* of its last hit */
	uint64_t owed; /* the cost of that hit and of holds, still to be taken off its clocks */
	uint32_t pid;
	uint64_t gated_thread; /* the key of the thread whose gate it has opened, or 0 */
};

struct traced_thread {
	struct flow flow;
	struct account account;
	unsigned version; /* of the task_info that the account is for */
	uint64_t off_cpu, copying;
};

struct tracer {
	struct method method;
	struct trace_bpf *bpf;
	struct patterns patterns;
	uint64_t matched;     /* a bit for each pattern */
	bool knows_its_code;  /* the targets are running, so a pattern that matches nothing is an error */
	const char *language; /* of a target, if probes cannot see its functions */
	struct error unread;  /* names the first file that could not be searched, and why */
	struct uprobe_manager *uprobe_manager;
	struct probe_calibration *calibration;
	struct probe_costs costs;
	uint8_t calls_event;

	VEC(struct action) actions;	  /* a probe's number is the index of its first action */
	VEC(struct action) probe_targets; /* of the file that was found last */
	struct call_totals call_totals;
	struct map threads;	 /* by key */
	struct map goroutines;	 /* flows, while they are inside a call */
	struct account *current; /* while a hit is handled: its thread's, unless that is paused */
	uint64_t hit_time;
	uint64_t probe_ns, busy_ns;
	bool has_warned, wants_requests;
};

static int get_program(struct method *method, struct error *error)
{
	(void)error;
	return bpf_program__fd(((struct tracer *)method)->bpf->progs.profd_hit);
}

static void on_found(struct method *method, struct file *file, const struct probe_sites *sites)
{
	struct tracer *tracer = (struct tracer *)method;
	const struct probe_target *troubled = NULL;
	size_t troubles = 0;

	tracer->probe_targets.len = 0;
	VEC_EACH(probe_target, &sites->probe_targets) {
		unsigned purposes = patterns_purposes(&tracer->patterns, probe_target->specs);
		uint32_t function = call_totals_add(&tracer->call_totals,
						    &(struct code_location){ file, probe_target->offset },
						    probe_target->name, purposes & TO_TIME);

		vec_push(&tracer->probe_targets, (struct action){ function, .purposes = purposes });
		tracer->matched |= probe_target->specs;
		if (*probe_target->problem && purposes & (TO_TIME | TO_GATE) && !troubles++)
			troubled = probe_target;
	}
	if (troubled)
		recorder_add_notice(method->recorder, "cannot fully trace '%.150s' in '%.100s': %s%s",
				    troubled->name, path_base(file->source.path), troubled->problem,
				    troubles > 1 ? "; and likewise others there" : "");
}

static void on_unread(struct method *method, const struct file *file, const char *cause)
{
	struct tracer *tracer = (struct tracer *)method;

	if (!*tracer->unread.text)
		error_format(&tracer->unread, "'%.100s' could not be searched: %.200s", file->source.path,
			     cause);
}

static uint64_t make_cookie(struct method *method, const struct probe_site *sites, size_t count)
{
	struct tracer *tracer = (struct tracer *)method;
	uint32_t number = tracer->actions.len, roles = 0;

	for (const struct probe_site *site = sites; site < sites + count; site++) {
		struct action *action =
			vec_push(&tracer->actions, tracer->probe_targets.at[site->probe_target]);

		action->roles = site->roles;
		action->class = site->class;
		action->frame = site->frame;
		action->is_last = site == sites + count - 1;
		tracer->call_totals.traced.at[action->function].is_go |= (site->roles & PLACE_GO) != 0;
		roles |= site->roles;
		if (action->purposes & TO_TIME && site->roles & (PLACE_ENTRY | PLACE_BLOCK_BEGIN))
			roles |= HIT_WANTS_STACK;
		/* A throw or a longjmp can close a gate too. */
		if (method_is_gated(&tracer->method) && action->purposes != TO_TIME)
			roles |= HIT_AT_GATE;
	}
	return COOKIE(number, roles);
}

static void on_call_ended(void *context, const struct ended_call *ended)
{
	struct tracer *tracer = context;

	if (!tracer->current)
		return;
	account_time(&tracer->call_totals, tracer->current, ended);
	if (!ended->call->request_time || ended->call->outer)
		return;

	const struct traced *traced = &tracer->call_totals.traced.at[ended->call->function];

	/* A goroutine may run on any thread meanwhile. */
	marked_request_end(
		&tracer->method,
		(struct request_start){ ended->call->request_time, ended->call->request_task },
		(struct request){ .name = recorder_request_name(tracer->method.recorder, traced->name),
				  .source = REQUEST_OF_CALL,
				  .duration_ns = ended->inclusive.elapsed + ended->inclusive.probes,
				  .is_unfollowed = traced->is_go });
}

static struct flow flow_new(struct tracer *tracer, const struct thread *thread)
{
	return (struct flow){ .stack = { .ended = on_call_ended, .context = tracer },
			      .pid = thread->process->identity.pid };
}

static struct traced_thread *thread_of(struct tracer *tracer, struct thread *thread, uint64_t time)
{
	struct traced_thread *traced = map_get_ptr(&tracer->threads, thread->key);

	if (traced && traced->version == thread_version(thread))
		return traced;
	if (!traced) {
		map_put_ptr(&tracer->threads, thread->key, traced = NEW(struct traced_thread));
		traced->flow = flow_new(tracer, thread);
	}
	account_flush(&tracer->call_totals, &traced->account, time);
	traced->version = thread_version(thread);
	traced->account.task = NO_TASK;
	return traced;
}

static void advance_clocks(struct tracer *tracer, struct traced_thread *traced, struct flow *flow,
			   const struct method_record *record)
{
	const __u64 *values = record->note.values;
	uint64_t gap = flow->time ? record->header.time - MIN(record->header.time, flow->time) : 0;
	uint64_t busy = gap - MIN(gap, flow == &traced->flow ? values[HIT_OFF_CPU] - traced->off_cpu : 0);
	uint64_t cost = MIN(busy, flow->owed + values[HIT_COPYING] - traced->copying);

	flow->stack.now.elapsed += gap - cost;
	flow->stack.now.application += busy - cost;
	flow->stack.now.probes += cost;
	flow->time = record->header.time;
	tracer->busy_ns +=
		flow == &traced->flow ? busy : MIN(gap, record->header.time - traced->account.latest);
	traced->off_cpu = values[HIT_OFF_CPU];
	traced->copying = values[HIT_COPYING];
	traced->account.earliest = traced->account.earliest ?: record->header.time;
	traced->account.latest = record->header.time;
}

/* Returns whether a call or a block began that is counted. */
static bool begin(struct tracer *tracer, struct call_stack *stack, const struct action *action,
		  uint64_t position, uint64_t return_address)
{
	bool is_block = action->roles & PLACE_BLOCK_BEGIN;
	struct open_call new = { position, return_address, action->function, action->roles,
				 .is_gate = action->purposes & TO_GATE };
	struct open_call *call =
		is_block ? call_stack_begin_block(stack, &new) : call_stack_enter(stack, &new);

	if (!call)
		return false;
	call->path = call == stack->calls.at ? NO_PATH : call[-1].path;
	call->is_counted = action->purposes & TO_TIME && tracer->current &&
			   (!method_is_gated(&tracer->method) || stack->gates);
	if (call->is_counted && !is_block)
		call->path = call_totals_path(&tracer->call_totals, call->path, action->function);
	if (call->is_counted)
		account_count(tracer->current, action->function);
	if (call->is_counted && tracer->wants_requests) {
		call->request_task = tracer->current->task;
		call->request_time = tracer->hit_time;
	}
	return call->is_counted;
}

static bool act(struct tracer *tracer, struct call_stack *stack, const struct action *action,
		const __u64 *values)
{
	uint64_t position =
		values[action->roles & PLACE_BY_FRAME_POINTER ? HIT_FRAME : HIT_SP] + action->frame;
	bool is_entry = action->roles & PLACE_ENTRY, began = false;

	if (is_entry && action->purposes & TO_SEE_CATCHES)
		call_stack_throw(stack);
	if (action->roles & PLACE_EXIT)
		call_stack_exit(stack, position, action->function);
	else if (action->roles & PLACE_BLOCK_END)
		call_stack_end_block(stack, position, action->function);
	else if (action->purposes & (TO_TIME | TO_GATE))
		began = begin(tracer, stack, action, position, values[HIT_FRAME]);
	else
		call_stack_unwind(stack, position);
	if (is_entry && action->purposes & TO_SEE_THROWS)
		call_stack_throw(stack);
	return began;
}

/* A goroutine may leave its call on another thread than it entered it on. */
static void move_gate(struct tracer *tracer, struct flow *flow, struct thread *thread)
{
	uint64_t bit = method_bit(&tracer->method), wanted = flow->stack.gates ? thread->key : 0;

	if (flow->gated_thread == wanted)
		return;

	struct thread *before = method_find_thread(&tracer->method, flow->gated_thread);

	if (before)
		before->within &= ~bit;
	thread->within |= wanted ? bit : 0;
	flow->gated_thread = wanted;
}

static void flow_free(struct flow *flow)
{
	call_stack_done(&flow->stack);
	free(flow);
}

static void on_record(struct method *method, struct thread *thread, const struct method_record *record)
{
	struct tracer *tracer = (struct tracer *)method;
	const struct note *note = &record->note;

	if (note->kind >= tracer->actions.len)
		return;

	const struct action *action = &tracer->actions.at[note->kind];
	struct traced_thread *traced = thread_of(tracer, thread, record->header.time);
	uint64_t goroutine = note->values[HIT_GOROUTINE] + ((uint64_t)traced->flow.pid << 42);
	struct flow *flow =
		action->roles & PLACE_GO ? map_get_ptr(&tracer->goroutines, goroutine) : &traced->flow;
	bool began = false;

	if (!flow) {
		flow = NEW(struct flow);
		*flow = flow_new(tracer, thread);
		map_put_ptr(&tracer->goroutines, goroutine, flow);
	}
	tracer->current = method_records(method, thread) ? &traced->account : NULL;
	if (tracer->current && traced->account.task == NO_TASK)
		traced->account.task = recorder_task(method->recorder, thread_info_of(thread));
	tracer->hit_time = record->header.time;
	advance_clocks(tracer, traced, flow, record);
	flow->owed = tracer->costs.ns[action->class];
	tracer->probe_ns += flow->owed;
	account_charge(&tracer->call_totals, tracer->current, action->function, flow->owed);
	do
		began |= act(tracer, &flow->stack, action, note->values);
	while (!action++->is_last);
	move_gate(tracer, flow, thread);
	if (flow != &traced->flow && !flow->stack.calls.len) {
		map_remove(&tracer->goroutines, goroutine);
		flow_free(flow);
	}
	if (began && record->header.type == RECORD_SAMPLE)
		method_unwind(method, thread, record, NULL);
}

static void on_walked(struct method *method, const struct walk *walk)
{
	struct sample sample = recorder_draft(method->recorder, walk, 0);

	sample.event = ((struct tracer *)method)->calls_event;
	sample.weight = walk->note.weight;
	recorder_add(method->recorder, sample, &(struct detail){ .kind = "" }, 0);
}

static void on_held(struct method *method, struct thread *thread, uint64_t duration_ns)
{
	struct traced_thread *traced = map_get_ptr(&((struct tracer *)method)->threads, thread->key);

	if (traced)
		traced->flow.owed += duration_ns;
}

static bool drop_goroutine(void *pointer, void *pid)
{
	struct flow *flow = pointer;
	bool goes = !pid || flow->pid == *(uint32_t *)pid;

	if (goes)
		flow_free(flow);
	return goes;
}

static void on_task(struct method *method, struct thread *thread, const struct task_record *record)
{
	struct tracer *tracer = (struct tracer *)method;
	struct traced_thread *traced = map_get_ptr(&tracer->threads, thread->key);
	bool is_exec = record->header.type == RECORD_EXEC;

	if (is_exec || !thread->process->live_threads)
		map_remove_if(&tracer->goroutines, drop_goroutine, &thread->process->identity.pid);
	if (!traced || (!is_exec && thread->state == THREAD_LIVE))
		return;
	account_flush(&tracer->call_totals, &traced->account, record->header.time);
	thread->within &= ~method_bit(method);
	map_remove(&tracer->threads, thread->key);
	call_stack_done(&traced->flow.stack);
	free(traced);
}

static void warn_if_hot(struct tracer *tracer)
{
	const struct traced *hottest = NULL;

	if (tracer->has_warned || tracer->probe_ns < HOT_TIME ||
	    100 * tracer->probe_ns < HOT_PERCENT * tracer->busy_ns)
		return;
	VEC_EACH(traced, &tracer->call_totals.traced)
		hottest = !hottest || traced->probe_ns > hottest->probe_ns ? traced : hottest;
	tracer->has_warned = true;
	recorder_add_notice(
		tracer->method.recorder,
		"probes are hot enough to distort the program: they took %s of its traced threads' CPU time, most in '%.150s'; trace a function that is called less often",
		human_percent(100.0 * tracer->probe_ns / MAX(tracer->busy_ns, tracer->probe_ns)).text,
		hottest ? hottest->name : "");
}

static void flush(struct tracer *tracer, uint64_t time)
{
	MAP_EACH(entry, &tracer->threads) {
		struct account *account = &((struct traced_thread *)entry->pointer)->account;

		account_flush(&tracer->call_totals, account, time);
		account->task = NO_TASK;
	}
}

static void after_drain(struct method *method, bool is_sync, uint64_t time)
{
	struct tracer *tracer = (struct tracer *)method;

	if (!is_sync || !method->object)
		return;
	flush(tracer, time);
	warn_if_hot(tracer);
	if (tracer->bpf->bss->lost_hits)
		recorder_add_notice(
			method->recorder,
			"some traced calls were lost while the ring was full, so their counts are too low; trace less, or raise profd's ring-size");
}

static int on_ready(struct method *method, struct error *error)
{
	struct tracer *tracer = (struct tracer *)method;

	if (!uprobe_manager_is_ready(tracer->uprobe_manager))
		return METHOD_NOT_YET;
	if (!tracer->knows_its_code || uprobe_manager_is_busy(tracer->uprobe_manager))
		return 0;
	for (size_t i = 0; i < tracer->patterns.count; i++) {
		struct error cause;

		if (!tracer->patterns.typed[i] || tracer->patterns.specs[i].module ||
		    tracer->matched >> i & 1)
			continue;
		if (*tracer->unread.text)
			return error_set(error, -EINVAL, "'%.100s' was not found, and %.350s",
					 tracer->patterns.typed[i], tracer->unread.text);
		patterns_explain(&tracer->patterns, i, tracer->language, &cause);
		return error_set(error, -EINVAL, "%.400s%s", cause.text,
				 tracer->language
					 ? ""
					 : ". For code that is loaded later, put MODULE: or *: before it");
	}
	return 0;
}

static void on_stop(struct method *method)
{
	struct tracer *tracer = (struct tracer *)method;
	uint64_t others = ~method_bit(method);
	bool has_searched = tracer->uprobe_manager && uprobe_manager_is_ready(tracer->uprobe_manager);
	struct error cause;

	if (tracer->uprobe_manager && !has_searched)
		recorder_add_notice(
			method->recorder,
			"the session ended before all of its probes were placed, so calls are missing; record for longer");
	for (size_t i = 0; has_searched && i < tracer->patterns.count; i++) {
		patterns_explain(&tracer->patterns, i, tracer->language, &cause);
		if (tracer->patterns.typed[i] && !(tracer->matched >> i & 1))
			recorder_add_notice(method->recorder, "%s", cause.text);
	}
	MAP_EACH(entry, &method_tasks(method)->threads)
		((struct thread *)entry->pointer)->within &= others;
	if (tracer->calibration && !tracer->costs.is_known)
		probe_calibration_cancel(tracer->calibration);
}

static void on_done(struct method *method)
{
	struct tracer *tracer = (struct tracer *)method;

	flush(tracer, clock_now());
	MAP_EACH(entry, &tracer->threads) {
		call_stack_done(&((struct traced_thread *)entry->pointer)->flow.stack);
		free(entry->pointer);
	}
	map_done(&tracer->threads);
	map_remove_if(&tracer->goroutines, drop_goroutine, NULL);
	map_done(&tracer->goroutines);
	call_totals_done(&tracer->call_totals);
	vec_done(&tracer->actions);
	vec_done(&tracer->probe_targets);
	patterns_done(&tracer->patterns);
	trace_bpf__destroy(tracer->bpf);
}

static void on_runtime(struct method *method, enum runtime_id runtime, const char *file)
{
	const struct runtime_traits *traits = &runtime_get(runtime)->traits;

	(void)file;
	if (!traits->has_native_functions)
		((struct tracer *)method)->language = traits->language;
}

static const struct method_hooks hooks = {
	.ready = on_ready,
	.record = on_record,
	.task = on_task,
	.walked = on_walked,
	.after_drain = after_drain,
	.stop = on_stop,
	.done = on_done,
};

void trace_cut(struct collector *collector, unsigned consumer, uint64_t time)
{
	struct method *method = method_with_hooks(collector, consumer, &hooks);

	if (method)
		flush((struct tracer *)method, time);
}

static int trace_start(const struct method_args *args, struct error *error)
{
	const struct attach_request *attach = args->attach;

	if (!*attach->traced[0] && !*attach->within[0])
		return 0;
	if (*attach->within[0])
		gated_counts_start(args);

	struct tracer *tracer = method_new(args->collector, args->consumer, &hooks, sizeof(*tracer));
	struct recorder *recorder = tracer->call_totals.recorder = tracer->method.recorder;
	int err = patterns_init(&tracer->patterns, attach, error);

	if (err)
		return err;

	struct trace_bpf *bpf = tracer->bpf = trace_bpf__open();

	if (bpf)
		links_prepare(bpf->progs.profd_hit);

	bool is_open = bpf && counting_share(args, bpf->obj) == 0;

	err = method_load(&tracer->method, is_open ? bpf->skeleton : NULL, "tracing", error)
		      ?: method_attach(bpf->skeleton, "tracing", error);
	if (err)
		return err;
	if (*attach->traced[0]) {
		tracer->call_totals.event =
			recorder_add_event(recorder, &(struct event){ "traced", "ns", 1 });
		tracer->calls_event = recorder_add_event(recorder, &(struct event){ "calls", "count", 1 });
	}
	target_runtimes_watch(&tracer->method, on_runtime);
	tracer->wants_requests = marked_requests_are_wanted(attach);
	tracer->knows_its_code = attach->kind == TARGET_PROCESSES;
	tracer->calibration = probe_calibration_start(get_program(&tracer->method, error),
						      COOKIE(HIT_CALIBRATION, 0), &tracer->costs);
	tracer->uprobe_manager = uprobe_manager_start(
		&tracer->method, &(struct uprobe_manager_options){
					 .what = *attach->traced[0] ? "--trace" : "--only-within",
					 .specs = tracer->patterns.specs,
					 .spec_count = tracer->patterns.count,
					 .is_exact = true,
					 .may_begin = &tracer->costs.is_known,
					 .program = get_program,
					 .found = on_found,
					 .cookie = make_cookie,
					 .unread = on_unread,
					 .held = on_held,
				 });
	return 0;
}

/* --trace and --only-within. It does nothing for a request that has neither. */
const struct method_type trace_method = {
	.start = trace_start,
};
