// What an administrator sets for the daemon: the log's limits, and where alerts go.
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

struct host_settings {
    cJSON *document; // The strings point into it.
    struct log_limits log;
    VECTOR(struct sink_settings) sinks;
};

// With no such file, gives the defaults.
int host_settings_load(const char *path, struct host_settings *settings);
void host_settings_free(struct host_settings *settings);
