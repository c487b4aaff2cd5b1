#pragma once

#include "cli/command.h"

// Prints the dashboard's page, holding the records that report's operands and filters choose.
int report_html(const struct invocation *invocation);
