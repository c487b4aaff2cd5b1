// An alert's record in the forms that people and other programs take.
#pragma once

#include "config/host_settings.h"

// To stderr: the summary, and unless it is brief a line for the process chain and one for each preceding
// event.
void alert_print(const cJSON *alert, bool is_brief);

// Both return a string to free, which is safe on a terminal.

// One line on an action: "read /etc/shadow", "exec git push".
char *alert_describe_action(const cJSON *event);
// The body of a webhook's request, or a syslog datagram.
char *alert_payload(const cJSON *alert, enum sink_format format);
