# picket-fleet, the only program that links libnats.
FLEET_LIBRARIES := -lnats -lssl -lcrypto -pthread
PROGRAMS += $(BUILD)/bin/picket-fleet

$(BUILD)/bin/picket-fleet: $(call objects,host,$(call sources,fleet))
$(BUILD)/bin/picket-fleet: private LIBRARIES := $(FLEET_LIBRARIES)
