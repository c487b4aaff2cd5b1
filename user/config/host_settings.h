// What an administrator sets for the daemon: the log's limits, where alerts go, and its fleet.
#pragma once

#include "base/json.h"
#include "log/archive.h"

enum sink_format {
    SINK_JSON,
    SINK_SLACK,
    SINK_ALERTMANAGER,
    SINK_SYSLOG,
};

struct sink_settings {
    enum sink_format format;
    const char *url;
    const char *secret; // May be NULL.
    const cJSON *ops;   // The kinds of alert that it takes, or NULL for all.
};

#define MAX_HEARTBEAT_SECONDS 60

struct fleet_settings {
    const char *credentials; // NULL if the host is in no fleet.
    const char *trusted_keys;
    const cJSON *labels; // May be NULL.
    long long heartbeat_seconds;
};

struct host_settings {
    cJSON *document; // The strings point into it.
    struct log_limits log;
    VECTOR(struct sink_settings) sinks;
    struct fleet_settings fleet;
};

// With no such file, gives the defaults.
int host_settings_load(const char *path, struct host_settings *settings);
void host_settings_free(struct host_settings *settings);
