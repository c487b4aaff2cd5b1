# The NATS server's configuration, which picket-fleet embeds and which is also installed for reading.
SERVER_FILES := $(wildcard packaging/nats/*.conf)

$(BUILD)/host/user/fleet/server_files.o $(BUILD)/host/user/fleet/deployment.o: $(SERVER_FILES)

.PHONY: install-server-files
install: install-server-files
install-server-files:
	install -D -m 644 -t '$(SHARE)/picket/fleet' $(SERVER_FILES)
