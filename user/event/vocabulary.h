// The words that the log uses for the kernel's numbers.
#pragma once

#include <stddef.h>

#include "shared/event.h"

const char *class_name(unsigned class);
// The class with this name, or PK_ALLOWED if there is none.
enum pk_class class_named(const char *name);
const char *response_name(unsigned response);
// PK_RESPONSE_NONE if there is none of this name.
enum pk_response response_named(const char *name);
// A pk_naming. Exact matching has the empty name, and is the default for an unknown one.
const char *naming_name(unsigned naming);
unsigned naming_named(const char *name);
const char *op_name(unsigned op);
// PK_OP_COUNT if there is none of this name.
enum pk_op op_named(const char *name);
// "file", "exec", "net" or "process".
const char *op_type(unsigned op);
const char *builtin_rule_name(unsigned rule);
// The event's rule, given the name that its tables have for it. Returns a string to free.
char *rule_name(const struct pk_event *event, const char *listed_name, size_t length);
// The entry that follows that name, or NULL.
const char *rule_entry(const char *listed_name, size_t length);
// NULL for one this version does not know.
const char *capability_name(unsigned capability);
// The privileged system calls, by this architecture's numbers. NULL for the rest.
const char *system_call_name(unsigned number);
