/*
 * Turns the events and options of a request into methods. A new method is one file, and one row in methods.c.
 */
#pragma once

#include "daemon/collect/collector.h"
#include "daemon/control.h"

/* What a method is started with. */
struct method_order {
	struct collector *collector;
	unsigned consumer;
	const struct control_request *request;
	const char *event; /* its name, which lasts for ever */
	uint64_t period;   /* as typed, or the event's default */
};

/* -EINVAL, with the choices, for an event that does not exist. */
int methods_check(const struct attach_request *attach, struct error *error);
/* Whether cpu is among the events. */
bool methods_use_timer(const struct attach_request *attach);
/* The consumer has its recorder, and is about to be opened. After a failure the caller releases it. */
int methods_start(struct collector *collector, unsigned consumer, const struct control_request *request,
		  struct error *error);

int faults_start(const struct method_order *order, struct error *error);
int syscalls_start(const struct method_order *order, struct error *error);
int waits_start(const struct method_order *order, struct error *error);
int perf_sampling_start(const struct method_order *order, struct error *error);
int counting_start(const struct method_order *order, struct error *error);
int alloc_start(const struct method_order *order, struct error *error);
