// Which settings are credentials, and which others are no use without them. A setting is a variable, an
// option or one of git's keys.
#pragma once

#include "base/memory.h"

// Whether the whole value is one, by its name or its form. With a NULL value, whether it could be.
bool setting_is_credential(const char *name, const char *value);
// Appends the names of those with which, once `removed` has gone, a tool fails, prompts, or logs in by
// halves.
void setting_list_dependents(const char *removed, strings *names);
// In any case, as npm takes them.
bool setting_is_among(const char *name, const strings *names);
// Indexes and forges take a token for the user of an HTTP address. `authority` is just after a "://" in the
// text.
bool address_takes_token(const char *text, const char *authority);
// For the user of such an address. A short token looks like any name.
bool address_user_may_be_token(const char *user, size_t length);
// Oracle's user/password@host. `name` is the setting's, and tells it from owner/repository@version.
bool text_holds_oracle_login(const char *name, const char *text);
