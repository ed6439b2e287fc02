.PHONY: example
example: library
	$(CC) -O2 $(WARNINGS) examples/resnet50.c $(USE_LIBRARY) -o $(OUT)/resnet50
	@$(RUNNER) $(OUT)/resnet50
