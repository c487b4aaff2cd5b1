// Recognises a credential by its name or by the format of its value.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// For a variable, an option, a header or a parameter, in any case and with any punctuation.
bool token_is_named_by(const char *name, size_t length);
// The length of the token of a well-known form that starts here, or 0.
size_t token_length(const char *text);
bool token_holds_private_key(const char *text);
// How many letters, digits, "_", "-" and `also` the text starts with. `also` may be 0.
size_t token_name_length(const char *text, char also);
