# Programs that system tests drive. They sit beside profd-worker, so that they find it.
$(BUILD)/ask-worker: $(BUILD)/obj/tests/tools/ask_worker.o $(BUILD)/obj/lib.a | $(BUILD)/profd-worker
	$(CC) $(ALL_LDFLAGS) -o $@ $^ $(lib_LIBS)
