# Programs that system tests drive. They sit beside profd-worker, so that they find it.
$(BUILD)/ask-worker: $(BUILD)/obj/tests/tools/ask_worker.o $(BUILD)/obj/lib.a | $(BUILD)/profd-worker
	$(CC) $(ALL_LDFLAGS) -o $@ $^ $(lib_LIBS)

$(BUILD)/make-profile: $(BUILD)/obj/tests/tools/make_profile.o $(BUILD)/obj/lib.a
	$(CC) $(ALL_LDFLAGS) -o $@ $^ $(lib_LIBS)

# speedscope's own importer checks our export. Its bundle needs none of the package's dependencies.
SPEEDSCOPE := speedscope-1.25.0.tgz
SPEEDSCOPE_SHA256 := 2831f1e0d26df914b477e522d78b8485511495a6af81a0b88158f8b48f9e0d03
$(BUILD)/speedscope/package.json:
	@mkdir -p $(@D)
	cd $(@D) && npm pack --silent --ignore-scripts $(subst -,@,$(basename $(SPEEDSCOPE))) && \
		echo '$(SPEEDSCOPE_SHA256)  $(SPEEDSCOPE)' | sha256sum --check --quiet && \
		tar --extract --touch --no-same-owner --strip-components=1 --file $(SPEEDSCOPE)

test-tools: $(BUILD)/make-profile $(BUILD)/speedscope/package.json
